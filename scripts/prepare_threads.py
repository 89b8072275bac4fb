"""Write the record files that the recipe `conversation-gnn/pretrained` reads.

    HIER_HF_DATA=FOLDER python scripts/prepare_threads.py

Model-written threads and support chats are interleaved into channels, in most of which nobody is named. Most speakers
take part in several threads, so that the words have to tell those apart.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path
from random import Random

from prepare_reviews import rows

from hier_hf.models.common.records import Record
from hier_hf.reports.json_files import write_json_lines

DATA, OUT = Path(__file__).parent / "data", Path("runs", "threads")
NAMES = ("Priya", "Tomasz", "Imani", "Lucia", "Kenji", "Odile", "Farid", "Wendeline", "Bastian")
# The usual seconds between two messages of a thread, and between the starts of two threads.
PACES = [(20, 50), (20, 50), (40, 200), (40, 900), (200, 3600), (200, 40_000), (900, 200_000)]
OFFICE_PACES = [(40, 600), (60, 3000), (60, 6000), (100, 30_000)]
THREADS_IN_A_CHAT = (1, 1, 1, 2, 2, 3, 3, 4, 6)
CHATS = 2400


def interleaved(threads: Sequence[Record], generator: Random, pace: tuple[int, int], has_times: bool) -> Record:
    """One chat of all `threads`. Each message has its `source`: the number of its thread, and its place there."""
    people = generator.sample(NAMES, generator.randint(5, len(NAMES)))
    timed, start = [], 0.0
    for number, thread in enumerate(threads):
        letters = sorted({message["speaker"] for message in thread["messages"]})
        names, moment, before = dict(zip(letters, generator.sample(people, len(letters)), strict=True)), start, None
        for place, message in enumerate(thread["messages"]):
            moment += pace[0] * generator.lognormvariate(0, 1.3) * (0.15 if message["speaker"] == before else 1)
            before = message["speaker"]
            timed.append((moment, number, place, message | {"speaker": names[before]}))
        start += generator.expovariate(1 / pace[1])
    timed.sort(key=lambda entry: entry[:3])
    indices = {(number, place): index for index, (_, number, place, _) in enumerate(timed)}
    messages = [
        {"speaker": one["speaker"], "text": one["text"], "links": [indices[number, one["links"][0]]]}
        | {"source": [number, place]}
        | ({"time": (datetime(2024, 3, 4, 9) + timedelta(seconds=int(moment))).isoformat()} if has_times else {})
        for moment, number, place, one in timed
    ]
    return {"messages": messages}


def channels(threads: Sequence[Record], count: int) -> list[Record]:
    generator, chats = Random(0), []
    for _ in range(count):
        drawn = generator.sample(threads, generator.choice(THREADS_IN_A_CHAT))
        chats.append(interleaved(drawn, generator, generator.choice(PACES), has_times=generator.random() < 0.55))
    return chats


def office_channels(threads: Sequence[Record], count: int) -> list[Record]:
    """Quick threads with hours of silence between some, in which a reply may name whom it answers."""
    generator, chats = Random(1), []
    for _ in range(count):
        drawn, pace = generator.sample(threads, generator.randint(3, 6)), generator.choice(OFFICE_PACES)
        messages, share = (
            interleaved(drawn, generator, pace, has_times=True)["messages"],
            generator.choice((0, 0.3, 0.8)),
        )
        for message in messages:
            if (name := messages[message["links"][0]]["speaker"]) != message["speaker"] and generator.random() < share:
                message["text"] = generator.choice(("{}: {}", "@{} {}", "{}, {}")).format(name, message["text"])
        chats.append({"messages": messages})
    return chats


def openings(threads: Sequence[Record], count: int) -> list[Record]:
    """The first messages of threads that start almost at once, with no times. Only the words show what is new."""
    generator = Random(2)
    drawn = (generator.sample(threads, generator.choice((1, 2, 2, 3))) for _ in range(count))
    return [{"messages": interleaved(some, generator, (20, 15), has_times=False)["messages"][:8]} for some in drawn]


def support_threads() -> list[Record]:
    """Between two people, a turn as a rule answers the one before."""
    chats = (row for name in ("retail", "software", "services") for row in rows(DATA / "chats" / f"{name}.jsonl"))
    return [
        {"messages": [one | {"links": [max(0, at - 1)]} for at, one in enumerate(row["messages"])]} for row in chats
    ]


def with_continuations(meeting: Record, has_times: bool) -> Record:
    """AMI marks only replies to others. Any other segment goes on from its speaker's last, if that was just before."""
    messages = meeting["messages"]
    for at, message in enumerate(messages):
        if not has_times:
            del message["time"]
        if at and "links" not in message and messages[at - 1]["speaker"] == message["speaker"]:
            message["links"] = [at - 1]
    return meeting


def main() -> None:
    written = {split: rows(DATA / "threads" / f"{split}.jsonl") for split in ("train", "validation", "test")}
    written["train"] += rows(DATA / "threads" / "train-lively.jsonl")
    for split, threads in written.items():
        write_json_lines(OUT / f"written-{split}.jsonl", channels(threads, CHATS if split == "train" else 100))
    write_json_lines(OUT / "office-train.jsonl", office_channels(written["train"], CHATS // 3))
    write_json_lines(OUT / "openings-train.jsonl", openings(written["train"], CHATS // 2))
    write_json_lines(OUT / "support-train.jsonl", channels(support_threads(), CHATS // 6))
    meetings = enumerate(rows("links/ami_replies/train.jsonl.gz"))
    write_json_lines(OUT / "ami-train.jsonl", [with_continuations(one, number % 2 == 0) for number, one in meetings])


if __name__ == "__main__":
    main()
