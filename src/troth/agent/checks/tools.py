"""Checks of what the tools need outside troth. Nothing is started or contacted."""

from collections.abc import Iterator

from troth.agent.checks.check import Check
from troth.base.errors import ToolError, UsageError
from troth.base.mcp_servers import McpServer, with_variables
from troth.base.settings import Settings, mcp_servers
from troth.tools.mcp.servers import located
from troth.tools.sets.browser.programs import find_browser
from troth.tools.sets.web.search import lacking_setting
from troth.trust.workspace import Workspace


def tool_checks(settings: Settings) -> Iterator[Check]:
    workspace = Workspace(".", [], settings)
    yield _browser(settings, workspace)
    yield _search(settings)
    for name, server in mcp_servers(settings).items():
        if problem := _problem_of(name, server, settings, workspace):
            yield Check("mcp", "failed", f"{name}: {problem.removesuffix('.')}.")
        else:
            yield Check("mcp", "ok", f"{name} is set up. `troth mcp tools {name}` tries it.")


def _browser(settings: Settings, workspace: Workspace) -> Check:
    if settings.browser_url:
        return Check("browser", "ok", f"set to attach to {settings.browser_url}")
    try:
        program = find_browser(settings, workspace)
    except ToolError:
        cause = f"The setting `browser` names {settings.browser}, which is no program outside this folder."
        return Check("browser", "failed", f"{cause} Give the full path of Chrome, Edge or Chromium.")
    absent = "no Chrome, Edge or Chromium. Browsing needs one, or Playwright's own"
    return Check("browser", "ok", program or absent)


def _search(settings: Settings) -> Check:
    if not (provider := settings.search_provider):
        return Check("search", "ok", "off. The setting search_provider turns it on")
    if lacking := lacking_setting(settings):
        return Check("search", "failed", f"{provider} needs the setting {lacking}. Set it.")
    return Check("search", "ok", f"{provider} is set up")


def _problem_of(name: str, server: McpServer, settings: Settings, workspace: Workspace) -> str | None:
    try:
        with_variables(server.env | server.headers, settings.home)
        if server.command:
            located(name, server, settings.home, workspace.program)
    except (ToolError, UsageError) as error:
        return str(error)
    return None
