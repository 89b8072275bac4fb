"""Measure the digest of a channel: its open questions on Slack, and the subjects of QMSum's meetings.

    python scripts/measure_digest.py conversation-gnn

The open questions are model-labelled. Those of the first 100 threads are for reporting, and the others for choosing.
"""

import argparse
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean, median

from history_data import meetings
from prepare_reviews import rows

import hier_hf
from hier_hf.evaluation.link_metrics import OneToOne
from hier_hf.models.common.records import Record
from hier_hf.tasks.conversation_gnn.digest import digest

LABELS = Path(__file__).parent / "data" / "threads" / "open_questions.jsonl"
SPLITS, REPORTED = ("test", "validation", "train"), 100


def labelled_threads(part: str) -> list[Record]:
    labels = sorted(rows(LABELS), key=lambda row: SPLITS.index(row["split"]))
    return labels[:REPORTED] if part == "test" else labels[REPORTED:]


def question_counts(labels: Sequence[Record], logs: dict[str, Record], threads: dict[str, list[int]]) -> Counter[str]:
    """A labelled thread is given an open question where one is found in any of its messages."""
    asked = {(name, one["asked"]) for name, log in logs.items() for one in digest(log["messages"], threads[name])}
    counts = Counter[str]()
    for label in labels:
        messages = enumerate(logs[label["id"]]["messages"])
        is_found = any((label["id"], at) in asked for at, one in messages if one["thread"] == label["thread"])
        is_true = label["open_question"] is not None
        counts.update(found=is_found, true=is_true, right=is_found and is_true)
    return counts


def subject_scores(pipe: object, split: str) -> Iterator[tuple[float, float, int, int]]:
    """For each meeting: one-to-one over the turns that have a topic; that of one thread; and both numbers of parts."""
    for messages, topics in meetings(split):
        found = [entry["thread"] for entry in pipe({"messages": messages})["messages"]]  # type: ignore[operator]
        true, ours = list(topics.values()), [found[at] for at in topics]
        scores = (OneToOne.value(OneToOne.count([one], [true], [0])[0]) for one in (ours, [0] * len(true)))
        yield *map(float, scores), len(set(found)), len(set(true))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--part", choices=["validation", "test"], default="test")
    options = parser.parse_args()
    pipe, labels = hier_hf.load(options.model), labelled_threads(options.part)
    logs = {log["id"]: log for split in SPLITS for log in rows(f"links/slack/{split}.jsonl.gz")}
    logs = {name: logs[name] for name in {label["id"] for label in labels}}
    for whose, entries in {
        "the labelled threads": logs,
        "our threads": dict(zip(logs, pipe(list(logs.values())), strict=True)),
    }.items():
        threads = {name: [one["thread"] for one in entry["messages"]] for name, entry in entries.items()}
        counts = question_counts(labels, logs, threads)
        print(
            f"open questions in {whose}: {counts['right']} right, of {counts['found']} found and {counts['true']} true"
        )
    ours, whole, parts, topics = zip(*subject_scores(pipe, "test" if options.part == "test" else "val"), strict=True)
    print(f"meetings: one-to-one {fmean(ours):.1%}, and {fmean(whole):.1%} as one thread")
    print(f"the median meeting has {median(parts)} threads and {median(topics)} topics")


if __name__ == "__main__":
    main()
