"""The e-mails of a folder or of an mbox, as one conversation in which a reply links to what it answers."""

from collections.abc import Iterator
from datetime import datetime

from ....models.common.records import Record
from ...io.mail import Mail, is_mail, read_mail
from ...io.reading import Format, Reading, WithPlace, converted
from ...io.source import Source
from .whole_file import linked_by_keys


def _message(mail: Mail, reading: Reading) -> Record:
    own = [line for line in mail.body.split("\n") if not line.startswith(">")]
    if quoted := mail.body.count("\n") + 1 - len(own):
        reading.counts["quoted lines of e-mails, left out"] += quoted
    text = "\n".join(own if mail.parent else [mail.subject, *own]).strip()
    return {"text": text, "speaker": mail.sender, "time": mail.time, "key": mail.key, "parent": mail.parent}


def _read_mails(source: Source, reading: Reading) -> Iterator[WithPlace]:
    return converted(read_mail(source), lambda mail: _message(mail, reading), Mail)


def _join_mails(folder: str, messages: list[Record], reading: Reading) -> Record:
    if all(message["time"] for message in messages):
        messages.sort(key=lambda message: datetime.fromisoformat(message["time"]).timestamp())
    return {"id": folder, "messages": linked_by_keys(messages, reading)}


FORMAT = Format("email", lambda source, reading: is_mail(source), _read_mails, order=-1, join=_join_mails)
