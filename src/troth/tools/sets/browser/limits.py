"""The browser's limits. docs/browser.md lists them for users."""

from troth.base.limits import FETCH_SECONDS, MIB

PART_BYTES = 8_000  # of a page, in one result; less where the model's window is small
LINKS_SHOWN_WHOLE = 50  # with more, the text leaves out the references that words can stand for
MATCHES_SHOWN = 20
CANDIDATES_SHOWN = 8
OPTIONS_SHOWN = 12
VALUE_CHARS = 1_000  # shown of what a field holds
PREVIEW_CHARS = 4_000  # of one field, or of a request's body
TABS = 12
DOWNLOAD_BYTES = 256 * MIB

START_SECONDS = 60
LOAD_SECONDS: float = FETCH_SECONDS
SNAPSHOT_SECONDS: float = 20
CONTROL_SECONDS: float = 5  # for a control to be visible, enabled and uncovered
HUNG_SECONDS: float = 10
SETTLE_SECONDS = 3  # for a page's own requests and redrawing, after an action
LATE_CHANGE_SECONDS = 1  # more, where nothing has changed by then
DOWNLOAD_SECONDS = 60
CALL_SECONDS = 150
