"""E-mail: one message in an .eml file, or many in an mbox."""

import email
import email.policy
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from ...models.common.errors import InputError
from .blocks import text_of
from .reading import LocatedRecord, converted
from .source import Source
from .web import html_blocks

_MBOX_LINE = re.compile(rb"(?m)^From \S+ +\w{3} \w{3} [^\n]{5,60}\n")
_HEADERS = re.compile(r"(?:[\w-]{1,80}:[^\n]*\n(?:[ \t][^\n]*\n)*)+")
_OF_MAIL = re.compile(r"(?im)^(mime-version|received|message-id|content-type):")


class Mail(NamedTuple):
    """`key` is its Message-ID, and `parent` that of the one it answers."""

    subject: str
    body: str
    sender: str | None
    time: str | None
    key: str
    parent: str | None


def is_mail(source: Source) -> bool:
    if source.suffix in (".eml", ".mbox") or _MBOX_LINE.match(source.head_bytes):
        return True
    headers = _HEADERS.match(source.head)
    return bool(headers and _OF_MAIL.search(headers[0]) and re.search(r"(?im)^from:", headers[0]))


def read_mail(source: Source) -> Iterator[LocatedRecord]:
    """Each `Mail`. That of an .eml file has no place."""
    content = source.whole_bytes().removeprefix(b"\xef\xbb\xbf").lstrip()
    starts = [match.start() for match in _MBOX_LINE.finditer(content)] if _MBOX_LINE.match(content) else [0]
    parts = (content[start:end] for start, end in pairwise([*starts, len(content)]))
    placed = ((f"e-mail {number}" if starts[1:] else "", part) for number, part in enumerate(parts, 1))
    return converted(placed, lambda part: _mail(part, source))


def _mail(content: bytes, source: Source) -> Mail:
    source.check_markup(len(content), tags=content.count(b"\n") + 100 * content.count(b"\n--"))
    try:
        message = email.message_from_bytes(content, policy=email.policy.default)
        part = message.get_body(("plain", "html"))
        if part is not None and part.get_content_charset() is None:
            part.set_param("charset", source.encoding.removesuffix("-sig"))
        if part is not None and (transfer := part["content-transfer-encoding"]):
            # With a space after its name, the library would leave the body undecoded.
            part.replace_header("content-transfer-encoding", transfer.strip())
        body = "" if part is None else part.get_content(errors="strict")
        attached = sum(one.is_attachment() for one in message.walk())
        sender = next((one.display_name or one.addr_spec for one in getattr(message["from"], "addresses", [])), None)
        moment = getattr(message["date"], "datetime", None)
        subject, key, parent = (str(message[name] or "").strip() for name in ("subject", "message-id", "in-reply-to"))
    except (UnicodeError, LookupError, ValueError, AttributeError, TypeError, RecursionError) as error:
        raise InputError(
            f"the e-mail cannot be decoded ({type(error).__name__}). Save it again from your mail program, or as text."
        ) from None
    if attached:
        source.counts["attachments of e-mails, not read"] += attached
    if part is not None and part.get_content_subtype() == "html":
        body = text_of(html_blocks(source, body))
    return Mail(subject, body.replace("\r\n", "\n").strip(), sender, moment and str(moment), key, parent or None)
