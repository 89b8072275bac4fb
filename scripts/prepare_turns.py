"""Write the record files that the recipe `hier-utterance/pretrained` reads.

    HIER_HF_DATA=FOLDER python scripts/prepare_turns.py

Each data set's acts become our labels. A turn `marks` the labels of which its act says yes or no, and no others.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from random import Random

from prepare_reviews import REVIEWS, rows

from hier_hf.models.common.records import Record
from hier_hf.reports.json_files import write_json_lines

CHATS, OUT = Path(__file__).parent / "data" / "chats", Path("runs", "turns")
LEFT_OUT_DOMAIN = "insurance"
SGD = {
    **{"INFORM_INTENT": "states_goal", "REQUEST": "asks", "INFORM": "informs", "INFORM_COUNT": "counts_options"},
    **{"OFFER": "offers", "SELECT": "accepts_offer", "REQUEST_ALTS": "asks_for_alternative"},
    **{"OFFER_INTENT": "proposes_action", "AFFIRM_INTENT": "accepts_action", "NEGATE_INTENT": "declines_action"},
    **{"CONFIRM": "checks_details", "AFFIRM": "confirms", "NEGATE": "says_no", "NOTIFY_SUCCESS": "reports_success"},
    **{"NOTIFY_FAILURE": "reports_failure", "REQ_MORE": "offers_more_help", "THANK_YOU": "thanks"},
    "GOODBYE": "ends_chat",
}
LABELS = {*SGD.values(), "greets", "apologises", "acknowledges", "suggests", "reports_problem", "upset"}
# Where a set has no act for one of these, a turn without its words is taken not to have it.
CUES = {
    "greets": r"\b(hi+|hai|hello|hey|howdy|morning|afternoon|evening|welcome|how are you)\b",
    "thanks": r"thank|thx|\bty\b|appreciat|grateful|cheers",
    "apologises": r"sorry|apolog|afraid|my bad|excuse|regret|forgive",
    "ends_chat": r"bye|see you|take care|(good|great|nice|wonderful) (day|night|one|trip)|nothing|that'?s (all|it)",
    "acknowledges": r"^\W*(ok|alright|right|oh|ah|i see|got it|m+\b|mm|hmm|yeah|yep|sure|great|good|fine|i understand)",
    "confirms": r"\b(yes|yeah|yep|yup|sure|right|true|exactly|agree|correct|absolutely|definitely|course)\b",
    "says_no": r"^\W*(\w+\W+){0,2}(no|nope|nah|not|nothing)\b",
    "asks": r"\?",
}
YES = r"(?i)^\W*(yes|yeah|yep|yup|exactly|that's (right|true)|true|i agree|absolutely|definitely)\b"
NO = r"(?i)^\W*(no|nope|nah)\b"
FILLER = r"(ok(ay)?|k|yes|no|sure|hi|hello|sir|thanks|thank you|\W)*"
# For each act: the labels that it gives, and after a bar those that it leaves open.
AMI = {
    "inform": "informs | reports_problem",
    "assess": "| informs",
    "backchannel": "acknowledges",
    "comment_about_understanding": "| acknowledges asks",
    "suggest": "suggests | offers proposes_action",
    "offer": "| offers suggests informs proposes_action",
    **dict.fromkeys(["elicit_inform", "elicit_assessment", "elicit_offer_or_suggestion"], "asks"),
    **dict.fromkeys(["fragment", "stall"], ""),
    "be_positive": "| informs",
}
PERSUASION = {
    **{"greeting": "greets", "closing": "ends_chat", "thank": "thanks", "you-are-welcome": ""},
    "acknowledgement": "acknowledges | informs",
    **dict.fromkeys(
        ["task-related-inquiry", "source-related-inquiry", "personal-related-inquiry", "ask-org-info"], "asks"
    ),
    **dict.fromkeys(["ask-donation-procedure", "ask-donation-amount", "ask-persuader-donation-intention"], "asks"),
    **dict.fromkeys(["credibility-appeal", "donation-information", "logical-appeal", "emotion-appeal"], "informs"),
    **dict.fromkeys(["personal-story", "self-modeling", "neutral-to-inquiry"], "informs"),
    **dict.fromkeys(["positive-reaction-to-donation", "negative-reaction-to-donation"], "informs"),
    **dict.fromkeys(["positive-to-inquiry", "negative-to-inquiry"], "| informs"),
}
CASINO = {
    "elicit-pref": "asks | informs",
    **dict.fromkeys(["self-need", "other-need", "no-need"], "informs | states_goal offers suggests"),
    "promote-coordination": "suggests | informs states_goal offers proposes_action",
    **dict.fromkeys(["small-talk", "showing-empathy"], "| informs"),
}
MULTIDOGO = {
    **{"openinggreeting": "greets", "closinggreeting": "ends_chat", "thankyou": "thanks", "contentonly": "informs"},
    "confirmation": "| confirms acknowledges accepts_action accepts_offer informs",
    "rejection": "says_no | declines_action",
    **dict.fromkeys(
        ["reportbrokenphone", "reportbrokensoftware", "reportlostcard", "disputecharge"],
        "reports_problem | states_goal informs asks",
    ),
}
GOAL = "states_goal | informs asks reports_problem"
EMOTIONS = {"gratitude": "thanks", "anger": "upset", "annoyance": "upset"}
MAYBE_UPSET = {"disgust", "disappointment", "disapproval", "sadness", "fear", "grief", "nervousness", "confusion"}


def turn(message: Record, meanings: Sequence[str | None]) -> Record:
    """A message with what its acts mean. An act without a meaning leaves it unlabelled, as context."""
    plain = {"speaker": message.get("speaker"), "text": message["text"]}
    if None in meanings or not meanings:
        return plain
    parts = [str(meaning).partition("|") for meaning in meanings]
    given, open_ones = ({label for part in parts for label in part[side].split()} for side in (0, 2))
    open_ones |= {label for label, cue in CUES.items() if re.search(cue, message["text"], flags=re.IGNORECASE)}
    return plain | {"label": sorted(given), "marks": sorted(LABELS - open_ones | given)}


def ami_turn(message: Record) -> Record:
    """AMI has no act for yes or no, or for thanks or apologies alone. The words tell them apart within an act."""
    text, [act] = message["text"], message["acts"][:1]
    meaning, is_short = AMI.get(act), len(text.split()) <= 3
    if act in ("inform", "assess") and re.match(NO, text):
        meaning = "says_no | informs"
    elif (act == "inform" and re.match(YES, text)) or (
        act == "assess" and re.match(YES, text) and not re.match(r"(?i)ye(ah|p)", text)
    ):
        meaning = "confirms | informs"
    elif act == "assess" and not is_short:
        meaning = "informs"
    elif act in ("assess", "comment_about_understanding") and re.fullmatch(
        r"(?i)((oh|okay|alright|right)[., ]*)+", text
    ):
        meaning = "acknowledges"
    elif act == "be_positive":
        meaning = " ".join(one for one in ("thanks", "apologises") if re.search(CUES[one], text.lower())) + meaning
    labelled = turn(message, [meaning])
    if act == "backchannel":
        labelled["marks"] = sorted(LABELS)
    return labelled


def multidogo_turn(message: Record) -> Record:
    """The workers also gave a goal's name to a bare "ok" or a dish, so only a sentence counts as one."""
    text, is_sentence = message["text"], len(message["text"].split()) > 3 and not re.fullmatch(FILLER, message["text"])
    meanings = [None if act == "outofdomain" else MULTIDOGO.get(act, GOAL) for act in message["acts"]]
    if any(one and ("goal" in one or "problem" in one) for one in meanings) and not is_sentence:
        return turn(message, [])
    if message["acts"] == ["confirmation"] and re.match(YES, text):
        meanings = ["confirms | accepts_action accepts_offer informs"]
    if message["acts"] == ["contentonly"] and re.fullmatch(FILLER, text):
        return turn(message, [])
    return turn(message, meanings)


def sgd_chat(row: Record, with_ticket: bool) -> Record:
    """The simulator's last report of success or failure is the outcome, and the first goal is the reason."""
    messages = []
    for one in row["messages"]:
        absent = [label for label in ("greets", "apologises") if not re.search(CUES[label], one["text"].lower())]
        labels = [SGD[act] for act in one["acts"]]
        marks = [*SGD.values(), *([*absent, "upset", "reports_problem"] if with_ticket else [])]
        messages.append({"speaker": one["speaker"], "text": one["text"], "label": labels, "marks": marks})
    ends = [at for at, one in enumerate(messages) if {"reports_success", "reports_failure"} & set(one["label"])]
    if not (with_ticket and ends and "states_goal" in messages[0]["label"]):
        return {"messages": messages}
    outcome = "resolved" if "reports_success" in messages[ends[-1]]["label"] else "unresolved"
    if outcome == "resolved" and len(ends) > 1:
        return {"messages": messages}
    return ticket({"messages": messages, "outcome": outcome, "reason_turn": 0, "evidence_turns": ends[-1:]})


def ticket(row: Record) -> Record:
    """Where the outcome is unknown, the last turn shows that."""
    evidence = row["evidence_turns"] or [len(row["messages"]) - 1]
    messages = [
        one | {"is_reason": at == row["reason_turn"], "is_evidence": at in evidence}
        for at, one in enumerate(row["messages"])
    ]
    return {"id": row.get("id"), "outcome": row["outcome"], "messages": messages}


def comments(split: str) -> Iterator[Record]:
    """GoEmotions' comments: all that thank, apologise or are angry, and as many others."""
    generator = Random(0)
    for row in rows(f"documents/goemotions/{split}.jsonl.gz"):
        given = {EMOTIONS[name] for name in row["label"] if name in EMOTIONS}
        given |= {"apologises"} if "remorse" in row["label"] and "sorry" in row["text"].lower() else set()
        marks = {"thanks", "apologises"} - {one for one in CUES if re.search(CUES[one], row["text"].lower())}
        marks |= set() if MAYBE_UPSET.intersection(row["label"]) or "neutral" in row["label"] else {"upset"}
        if "upset" in marks | given and generator.random() < (0.25 if given != {"upset"} else 1):
            yield {"text": row["text"], "label": sorted(given), "marks": sorted(marks | given)}


def bank_questions() -> Iterator[Record]:
    """Banking77's questions, as far as they are model-labelled for problems."""
    texts = {str(row["id"]): row["text"] for row in rows("documents/banking77/train.jsonl.gz")}
    for row in rows(REVIEWS / "banking77.jsonl"):
        has_problem = any(sign == "-" for sign, *_ in row["clauses"])
        yield {"text": texts[row["id"]], "label": ["reports_problem"] * has_problem, "marks": ["reports_problem"]}


def moods() -> list[Record]:
    """Model-written messages of customers, upset or calm about the same kinds of fault."""
    found = (row for name in ("goods", "services") for row in rows(CHATS / f"moods-{name}.jsonl"))
    return [{"text": row["text"], "label": ["upset"] * row["upset"], "marks": ["upset"]} for row in found]


def everyday_talk() -> list[Record]:
    """Model-written talk and calls, in which the labels of bookings and faults were not looked for."""
    marks = sorted({*CUES, "informs", "suggests"})
    return [
        {"messages": [one | {"marks": sorted({*marks, *one["label"]})} for one in row["messages"]]}
        for name in ("everyday", "calls")
        for row in rows(CHATS / f"{name}.jsonl")
    ]


def strung_together(messages: Iterable[Record], size: int = 12) -> list[Record]:
    """Single messages in runs, so that a step learns from many. Each has a speaker of its own."""
    messages = list(messages)
    Random(0).shuffle(messages)
    runs = (messages[start : start + size] for start in range(0, len(messages), size))
    return [{"messages": [one | {"speaker": "AB"[at % 2]} for at, one in enumerate(run)]} for run in runs]


def chats(name: str, split: str, labelled: Callable[[Record], Record]) -> list[Record]:
    found = rows(f"dialogue/{name}/{split}.jsonl.gz")
    found = [
        row for row in found if (row.get("domain") == LEFT_OUT_DOMAIN) == (name == "multidogo" and split == "test")
    ]
    return [{"messages": list(map(labelled, row["messages"]))} for row in found]


def by_table(meanings: dict[str, str]) -> Callable[[Record], Record]:
    return lambda message: turn(message, list(map(meanings.get, message["acts"])))


def main() -> None:
    for split in ("train", "validation", "test"):
        written = ("retail", "software", "services") if split == "train" else (split,)
        multidogo = chats("multidogo", split, multidogo_turn)
        sources = {
            "written": [ticket(row) for name in written for row in rows(CHATS / f"{name}.jsonl")],
            "sgd": [sgd_chat(row, split == "train") for row in rows(f"dialogue/sgd/{split}.jsonl.gz")][
                :: 6 if split == "validation" else 1
            ],
            "multidogo": multidogo[:: 8 if split == "validation" else 1],
            "ami": chats("ami", split, ami_turn)[:: 10 if split == "validation" else 1],
            "persuasion": chats("persuasion", split, by_table(PERSUASION)),
            "casino": chats("casino", split, by_table(CASINO)),
        }
        if split == "train":
            sources["comments"] = strung_together([*comments(split), *list(bank_questions()) * 2])
            sources |= {"moods": strung_together(moods(), size=5), "everyday": everyday_talk()}
        for name, records in sources.items():
            write_json_lines(OUT / f"{name}-{split}.jsonl", records)


if __name__ == "__main__":
    main()
