"""A draft is marked before its text leaves, so a crash or a second sender cannot send it again."""

import smtplib
import ssl
import time
from contextlib import closing, suppress
from typing import NamedTuple

from troth.base import limits
from troth.base.errors import TrothError, UsageError
from troth.base.settings import Settings
from troth.base.text import one_line
from troth.base.times import time_text
from troth.canvases.canvas import Canvas, Collision, Editor, Parts
from troth.canvases.kinds.email import DELIVERY, require_draft
from troth.canvases.mail.account import Account, account_in, password_for
from troth.canvases.mail.message import addresses, message_of, recipients_of
from troth.canvases.shelf import Shelf

_SECONDS = 30


class Outgoing(NamedTuple):
    canvas: Canvas
    account: Account
    mailboxes: list[str]
    preview: str  # all that a person approves


def outgoing(canvas: Canvas, settings: Settings) -> Outgoing:
    if canvas.row.kind != "email":
        raise UsageError(f"Only an email can be sent, and this is a canvas of kind {canvas.row.kind}.")
    require_draft(parts := canvas.parts)
    account, recipients = account_in(settings), recipients_of(parts)
    mailboxes = list(dict.fromkeys(each.mailbox for people in recipients.values() for each in people))
    if not 0 < len(mailboxes) <= limits.MAIL_RECIPIENTS:
        raise UsageError(f"A mail needs 1 to {limits.MAIL_RECIPIENTS} recipients. Fill in To.")
    if len(senders := addresses(account.sender, "the setting smtp_from")) != 1:
        raise UsageError("smtp_from must be one address.")
    lines = [
        f"Version {canvas.version} of {canvas.id}, through {account.server}",
        f"From: {senders[0]}",
        *(f"{field}: {', '.join(map(str, people))}" for field, people in recipients.items()),
        f"Subject: {parts.get('subject', '')}\n",
        parts.get("body", ""),
    ]
    return Outgoing(canvas, account, mailboxes, "\n".join(lines))


def send(shelf: Shelf, id: str, approved: str, editor: Editor, settings: Settings) -> Canvas:
    """`approved` is the preview that a person said yes to. It blocks."""
    mail = outgoing(shelf.get(id), settings)
    if mail.preview != approved:
        raise Collision(mail.canvas, ["the draft"])
    message = message_of(mail.canvas.parts, mail.account.sender)
    del message["Bcc"]
    text = message.as_bytes()

    def mark(status: str | None, summary: str) -> Canvas:
        def change(now: Canvas) -> Parts:
            if status == "sending" and now.version != mail.canvas.version:
                require_draft(now.parts)
                raise Collision(now, ["the draft"])
            return {DELIVERY: status and {"status": status, "at": time_text(time.time())}}

        with shelf.database.transaction(durable=True):
            return shelf.update(id, editor, summary, change)

    with closing(_ready_for_text(mail, settings)) as server:
        mark("sending", "Began to send")
        try:
            code, answer = server.data(text)
        except smtplib.SMTPDataError as error:
            code, answer = error.smtp_code, str(error.smtp_error).encode()
        except OSError as error:
            code, answer = 0, str(error).encode()
        if 400 <= code < 600:
            mark(None, "The server refused it")
            raise TrothError(f"Not sent: the mail server refused it ({code} {_said(answer)}).")
        if code != 250:
            raise TrothError(
                f"The mail server did not confirm it ({_said(answer)}). It may have gone out, so troth will "
                "not send it again. Ask a recipient before you make a new draft."
            )
        sent = mark("sent", "Sent")
        with suppress(OSError):
            server.quit()
    return sent


def _ready_for_text(mail: Outgoing, settings: Settings) -> smtplib.SMTP:
    """Every recipient is accepted, or none gets it."""
    account = mail.account
    scheme, host, port = account.server
    password = account.user and password_for(account, settings)
    if not (account.user + password).isascii():
        raise UsageError("The mail user and password must be in ASCII. Use an app password.")
    server: smtplib.SMTP | None = None
    try:
        if scheme == "smtps":
            server = smtplib.SMTP_SSL(
                host, port, "localhost", timeout=_SECONDS, context=ssl.create_default_context()
            )
        else:
            server = smtplib.SMTP(host, port, "localhost", _SECONDS)
            if not account.server.is_loopback:
                server.starttls(context=ssl.create_default_context())  # raises where it is not on offer
        server.ehlo_or_helo_if_needed()
        if account.user:
            server.login(account.user, password)
        sender = addresses(account.sender, "")[0].mailbox
        for step, mailbox in [(server.mail, sender), *((server.rcpt, each) for each in mail.mailboxes)]:
            code, answer = step(mailbox)
            if code not in (250, 251):
                raise smtplib.SMTPException(f"it refused {mailbox}: {code} {_said(answer)}")
    except (OSError, UnicodeError) as error:
        if server:
            server.close()
        is_login = isinstance(error, smtplib.SMTPAuthenticationError)
        cause = "it refused the user or the password" if is_login else one_line(str(error), 300).rstrip(".")
        raise TrothError(
            f"Not sent through {account.server}: {cause}. Check the addresses and the smtp_ settings."
        ) from error
    return server


def _said(answer: bytes) -> str:
    return one_line(answer.decode(errors="replace"), 200)
