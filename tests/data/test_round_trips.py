"""What is written in a program's layout reads back as it was written."""

import csv
import html
import io
import json
from datetime import datetime, timedelta
from email.message import EmailMessage
from itertools import accumulate

import docx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hier_hf.models.common.times import read_time

from ..support import reader

FEW = settings(max_examples=20)
WORDS = st.sampled_from(["tea", "Café", "😀", "10", "so,", "why?", '"x"', "a&b", "1<2", "a;b", "李", "it's", "\\n"])
TEXTS = st.lists(WORDS, min_size=1, max_size=6).map(" ".join)
START = datetime(2024, 3, 14, 9)


@st.composite
def chats(draw):
    """Messages as (speaker, seconds after the start, text, index of the parent or None)."""
    gaps = draw(st.lists(st.integers(1, 200), min_size=2, max_size=5))
    speakers = st.sampled_from(["ana", "bo_1", "Zoë"])
    return [
        (draw(speakers), 60 * minutes, draw(TEXTS), draw(st.none() | st.integers(0, index - 1)) if index else None)
        for index, minutes in enumerate(accumulate(gaps))
    ]


def at(seconds):
    return START + timedelta(seconds=seconds)


def unix(seconds):
    return read_time(str(at(seconds)))[0]


def lines(pattern):
    return lambda chat: "".join(
        pattern.format(who=who, at=at(time), text=text, escaped=html.escape(text), number=number)
        for number, (who, time, text, _) in enumerate(chat, 1)
    )


def telegram(chat):
    messages = [
        {"id": index + 1, "type": "message", "date": at(time).isoformat(), "from": who}
        | {"text": [text[:1], {"type": "bold", "text": text[1:]}]}
        | ({} if parent is None else {"reply_to_message_id": parent + 1})
        for index, (who, time, text, parent) in enumerate(chat)
    ]
    return json.dumps({"name": "a", "messages": messages}, indent=1)


def messenger(chat):
    def escaped(text):
        return text.encode().decode("latin-1")

    messages = [
        {"sender_name": escaped(who), "timestamp_ms": int(unix(time)) * 1000, "content": escaped(text)}
        for who, time, text, _ in reversed(chat)
    ]
    return json.dumps({"participants": [], "messages": messages})


def slack(chat):
    return json.dumps(
        [
            {"type": "message", "user": who, "text": html.escape(text, quote=False), "ts": f"{unix(time):.6f}"}
            | ({} if parent is None else {"thread_ts": f"{unix(chat[parent][1]):.6f}"})
            for who, time, text, parent in chat
        ]
    )


def discord(chat):
    messages = [
        {"id": str(index), "timestamp": at(time).isoformat(), "content": text, "author": {"username": who}}
        | {"message_reference": None if parent is None else {"message_id": str(parent)}}
        for index, (who, time, text, parent) in enumerate(chat)
    ]
    return json.dumps(messages[::-1])


def chatgpt(chat):
    nodes = {
        str(index): {"parent": str(index - 1)}
        | {"message": {"author": {"role": who}, "create_time": unix(time), "content": {"parts": [text]}}}
        for index, (who, time, text, _) in enumerate(chat)
    }
    return json.dumps([{"mapping": dict(reversed(nodes.items())), "current_node": str(len(chat) - 1)}])


def mbox(chat):
    mails = []
    for index, (who, time, text, parent) in enumerate(chat):
        mail = EmailMessage()
        mail["From"], mail["Date"], mail["Message-ID"] = f"{who} <a@example.org>", at(time), f"<{index}@x>"
        if parent is not None:
            mail["In-Reply-To"] = f"<{parent}@x>"
        mail.set_content(text)
        mails.append(b"From a@example.org Thu Mar 14 09:00:00 2024\n" + mail.as_bytes())
    return b"\n".join(mails)


def table(chat):
    rows = [[1, who, at(time), text] for who, time, text, _ in chat]
    csv.writer(file := io.StringIO(), delimiter=";").writerows([["Chat ID", "Sender", "Timestamp", "Message"], *rows])
    return file.getvalue()


def webvtt(chat):
    return "WEBVTT\n\n" + lines("{at:%X}.000 --> {at:%X}.500\n<v {who}>{escaped}</v>\n\n")(chat)


CHAT_LAYOUTS = {
    "android": lines("{at:%d/%m/%Y, %H:%M} - {who}: {text}\n"),
    "iphone": lines("[{at:%m/%d/%y, %I:%M:%S\u202f%p}] {who}: {text}\r\n"),
    "irc": lines("[{at:%Y-%m-%d %H:%M}] <{who}> {text}\n"),
    "weechat": lines("{at}\t@{who}\t{text}\n"),
    "srt": lines("{number}\n{at:%X},000 --> {at:%X},500\n{who}: {text}\n\n"),
    **{layout.__name__: layout for layout in (webvtt, telegram, messenger, slack, discord, chatgpt, mbox, table)},
}


@pytest.mark.parametrize("layout", CHAT_LAYOUTS)
@FEW
@given(chat=chats())
def test_chat_reads_back(write, layout, chat):
    [record], _ = reader("conversation-gnn")(write("chat", CHAT_LAYOUTS[layout](chat)))
    found = [
        (one.get("speaker", one.get("role")), (read_time(one["time"])[0] - unix(0)) % 86_400, one["text"])
        for one in record["messages"]
    ]
    assert found == [message[:3] for message in chat]
    has_replies = layout in ("telegram", "slack", "discord", "mbox")
    assert [one.get("links", [None])[0] for one in record["messages"]] == [
        one[3] if has_replies else None for one in chat
    ]


def utf16(text, offset):
    return len(text[:offset].encode("utf-16-le")) // 2


def label_studio(text, spans):
    values = [
        {"start": utf16(text, start), "end": utf16(text, end), "text": text[start:end], "labels": [label]}
        for start, end, label in spans
    ]
    return {"data": {"text": text}, "annotations": [{"result": [{"type": "labels", "value": one} for one in values]}]}


def named(spans, *keys):
    return [dict(zip(keys, span, strict=True)) for span in spans]


SPAN_LAYOUTS = {
    "label studio": label_studio,
    "doccano": lambda text, spans: {"text": text, "label": spans},
    "doccano entities": lambda text, spans: {
        "text": text,
        "entities": named(spans, "start_offset", "end_offset", "label"),
    },
    "prodigy": lambda text, spans: {"text": text, "spans": named(spans, "start", "end", "label"), "answer": "accept"},
    "spacy": lambda text, spans: [[text, {"entities": spans}]],
    "dict of lists": lambda text, spans: {
        "text": text,
        "aspects": {key: [span[index] for span in spans] for index, key in enumerate(["from", "to", "polarity"])},
    },
}


@pytest.mark.parametrize("layout", SPAN_LAYOUTS)
@FEW
@given(words=st.lists(st.tuples(WORDS, st.sampled_from([None, "negative", "positive"])), min_size=1, max_size=6))
def test_spans_read_back(write, layout, words):
    text, ends = " ".join(word for word, _ in words), accumulate(len(word) + 1 for word, _ in words)
    spans = [(end - len(word) - 1, end - 1, label) for (word, label), end in zip(words, ends, strict=True) if label]
    [record], _ = reader("hag-moe")(write("spans", json.dumps(SPAN_LAYOUTS[layout](text, spans))))
    assert record["text"] == text
    assert [(one["start"], one["end"], one["label"]) for one in record["aspects"]] == spans


def word(paragraphs):
    document = docx.Document()
    for text in paragraphs:
        document.add_paragraph(text[:1]).add_run(text[1:]).bold = True
    document.save(file := io.BytesIO())
    return file.getvalue()


def page(paragraphs):
    return "<html>" + "".join(f"<p>{html.escape(text)}</p>" for text in paragraphs)


def mail_in_html(paragraphs):
    mail = EmailMessage()
    mail["From"] = "ana@example.org"
    mail.set_content(page(paragraphs), subtype="html", cte="quoted-printable")
    return mail.as_bytes()


@pytest.mark.parametrize("layout", [word, page, mail_in_html])
@settings(max_examples=8)
@given(paragraphs=st.lists(TEXTS, min_size=1, max_size=4))
def test_paragraphs_read_back(write, layout, paragraphs):
    [record], _ = reader("hier-document")(write("letter", layout(paragraphs)))
    assert record["text"] == "\n\n".join(paragraphs)
