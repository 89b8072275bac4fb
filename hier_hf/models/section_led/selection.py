"""What is read of a paper: each section's role, its share of the tokens, and the sentences that matter most.

A sentence's score is a weighted sum of a few features of its place and its words, none of which belongs to one field.
"""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..common.errors import InputError, quoted
from ..common.papers import plain_heading, sentence_spans

ROLES = ("intro", "methods", "results", "discussion", "conclusion", "other")
ROLE_SHARES = {"intro": 4.0, "conclusion": 4.0}

# The first that is found in a heading wins, so a combined heading goes by the order here. "Results and discussion" is
# results, "Discussion and conclusions" is a conclusion, and "Experimental setup" is methods before it can be results.
ROLE_PATTERNS = (
    ("other", r"\b(related|previous|prior) (work|research|approach)|^appendi"),
    ("conclusion", r"\bconclu|^summary$|\bfuture (work|direction|research)|\bfurther work|\bkey (message|point)"),
    ("results", r"\bresults?\b|\bfindings\b"),
    ("discussion", r"\bdiscus|\blimitations?\b|\berror analysis"),
    ("intro", r"\bintroduction|^backgrounds?\b|^(motivation|overview|objectives?|aims?)$"),
    (
        "methods",
        r"\bmethod|\bmaterials?\b|\bprocedures?\b|\bset-? ?up\b|\bdesign\b|\bprotocol\b|\bstatistical analys"
        r"|\bexperimental (section|setting)|\b(approach|algorithm|model|architecture|implementation)(e?s)?\b"
        r"|^(participants|patients|subjects|(the )?data(sets?)?|corpus|corpora|features|training|decoding)$",
    ),
    ("results", r"\bexperiment|\bevaluation|\bempirical|\banalys[ie]s$"),
)

_APPENDIX = re.compile(r"^(appendi(x|ces)|annex)\b|\b(paper|reproducibility) checklist")
_REFERENCES = re.compile(r"references|bibliography|(literature|works) cited")
# Some journals print the methods after the references.
_LATE_METHODS = re.compile(r"(online |materials and )?methods")
_LETTERED = re.compile(r"[A-Z](\.\d+)*\.? [A-Z]")

_NAME_WORD = re.compile(r"[^\W\d_]{3,}")
_STEM_LETTERS = 6
_FULL_LENGTH = 25
_LONGEST = 80
_CUES = {
    name: re.compile(pattern, re.IGNORECASE)
    for name, pattern in {
        "own_work": r"\b(this|present|current|our) (\w+ )?(study|paper|trial|work|article)\b",
        "aim": r"\b(aim(s|ed)?|purpose|objective|goal|we (\w+ )?(propos|present|investigat|describ|introduc|exami))",
        "we": r"\b(we|our)\b",
        "design": r"\b(randomi[sz]ed|randomly|enrolled|recruited|primary (outcome|end))",
        "finding": r"\b(significant|compared|than|versus|vs|improve|outperform|in conclusion)",
        "test": r"\bp ?[<=>]|\bCI\b",
        "citation": r"\[\d|\bet al\b|\b(19|20)\d\d[a-z]?[);]",
        "pointer": r"\b(table|fig(ure)?s?|section|equation)\b",
        "link_word": r"^(however|moreover|furthermore|also|in addition|for example|thus|these|this|they|it)\b",
    }.items()
}
# scripts/fit_sentence_weights.py fits them on the training papers of PubMed Central.
SENTENCE_WEIGHTS: dict[str, float] = {
    **{"intro": 0.148, "intro_start": 0.027, "intro_end": 0.081, "intro_depth": 0.007},
    **{"methods": 0.152, "methods_start": 0.015, "methods_end": -0.025, "methods_depth": -0.002},
    **{"results": 0.185, "results_start": 0.003, "results_end": 0.023, "results_depth": 0.004},
    **{"discussion": 0.175, "discussion_start": 0.065, "discussion_end": 0.044, "discussion_depth": -0.037},
    **{"conclusion": 0.203, "conclusion_start": 0.078, "conclusion_end": 0.032, "conclusion_depth": -0.044},
    **{"other": 0.131, "other_start": 0.025, "other_end": 0.027, "other_depth": -0.014},
    **{"like_title": 0.568, "like_paper": 0.247, "shortness": 0.023},
    **{"own_work": 0.022, "aim": 0.016, "we": -0.001, "design": 0.031, "finding": 0.026, "test": 0.036},
    **{"citation": -0.03, "pointer": 0.001, "link_word": -0.003},
}
# The share of its score that a sentence loses if all its words are in those already chosen.
_COST_OF_REPEATING = 0.25


def role_of(heading: str, patterns: Sequence[Sequence[str]], boilerplate: str, otherwise: str) -> str:
    plain = plain_heading(heading)
    found = (role for role, pattern in patterns if re.search(pattern, plain))
    return otherwise if is_boilerplate(heading, boilerplate) else next(found, otherwise)


def is_boilerplate(heading: str, pattern: str) -> bool:
    return bool(pattern and re.search(pattern, plain_heading(heading)))


def find_back_matter(headings: Sequence[str], roles: Sequence[str], boilerplate: str) -> list[bool]:
    """For each section, whether it is boilerplate, an appendix or a checklist, or stands after the references.

    An appendix may show only by its letter, as "B Proofs" does after a numbered conclusion.
    """
    found: list[bool] = []
    has_begun = has_concluded = in_appendix = in_references = False
    for heading, role in zip(headings, roles, strict=True):
        plain = plain_heading(heading)
        if plain == "introduction" and not has_begun:  # What came before was a table of contents.
            in_appendix = in_references = False
        in_appendix |= bool(_APPENDIX.search(plain) or (has_concluded and _LETTERED.match(heading)))
        in_references |= bool(_REFERENCES.fullmatch(plain))
        has_begun |= role == "intro"
        has_concluded |= role == "conclusion" and heading[:1].isdigit()
        is_late = in_appendix or (in_references and not _LATE_METHODS.fullmatch(plain))
        found.append(is_late or is_boilerplate(heading, boilerplate))
    return found


def check_pattern(pattern: str) -> None:
    try:
        re.compile(pattern)
    except re.error as error:
        raise InputError(f"{quoted(pattern)} is no regular expression ({error}). Correct it.") from None


def share_budget(
    sizes: Sequence[int], shares: Sequence[float], is_boilerplate: Sequence[bool], budget: int
) -> list[int]:
    """How many tokens of each section to read. Boilerplate gets only what the other sections leave."""
    allowed = [0] * len(sizes)
    for kind in (False, True):
        members = [index for index in range(len(sizes)) if is_boilerplate[index] == kind]
        total = sum(shares[index] for index in members)
        # The smallest for their share come first. What one does not need goes to those that follow.
        for index in sorted(members, key=lambda index: (sizes[index] / shares[index], -index)):
            allowed[index] = min(sizes[index], budget, round(budget * shares[index] / total))
            budget, total = budget - allowed[index], max(total - shares[index], 1e-9)
    return allowed


class ScoredSentence(NamedTuple):
    """`span` is its place in the text of the section with the index `section`."""

    section: int
    span: tuple[int, int]
    words: dict[str, float]
    features: dict[str, float]


def describe_sentences(title: str, texts: Sequence[str], roles: Sequence[str]) -> list[ScoredSentence]:
    """Every sentence of the sections `texts`, in order. `words` is its TF-IDF vector, of length 1."""
    spans = [sentence_spans(text) for text in texts]
    stems = [[_stems(text[start:end]) for start, end in its] for text, its in zip(texts, spans, strict=True)]
    holders = Counter(stem for section in stems for sentence in section for stem in sentence)
    rarity = {stem: math.log(1 + sum(map(len, spans)) / count) for stem, count in holders.items()}

    def vector(counts: Mapping[str, int]) -> dict[str, float]:
        weights = {stem: (1 + math.log(count)) * rarity[stem] for stem, count in counts.items() if stem in rarity}
        length = math.hypot(*weights.values())
        return {stem: weight / length for stem, weight in weights.items()}

    topics = {"like_title": vector(dict.fromkeys(_stems(title), 1)), "like_paper": vector(holders)}
    sentences = []
    for index, (text, role, its) in enumerate(zip(texts, roles, spans, strict=True)):
        for place, (start, end) in enumerate(its):
            words, length = vector(dict.fromkeys(stems[index][place], 1)), len(text[start:end].split())
            features = {
                role: 1.0,
                f"{role}_start": 1 / (1 + place),
                f"{role}_end": 1 / (len(its) - place),
                f"{role}_depth": place / len(its),
                "shortness": max(0.0, 1 - length / _FULL_LENGTH),
                **{name: sum(words[stem] * topic.get(stem, 0.0) for stem in words) for name, topic in topics.items()},
                **{name: 1.0 for name, cue in _CUES.items() if cue.search(text[start:end])},
            }
            # What is far longer than any sentence is mostly a table that has lost its lines.
            sentences.append(ScoredSentence(index, (start, end), words, features if length <= _LONGEST else {}))
    return sentences


def choose_sentences(
    sentences: Sequence[ScoredSentence],
    sizes: Sequence[int],
    overheads: Sequence[int],
    budget: int,
    weights: Mapping[str, float],
) -> list[int]:
    """The indices of the best that fit `budget`, best first. A section's first costs its entry of `overheads` more."""
    scores = [sum(weights.get(name, 0.0) * value for name, value in one.features.items()) for one in sentences]
    # Each has a token at least, so those further down could hardly be chosen.
    left = sorted(range(len(sentences)), key=lambda index: -scores[index])[:budget]
    holders: dict[str, list[int]] = {}
    for index in left:
        for stem in sentences[index].words:
            holders.setdefault(stem, []).append(index)
    chosen, repeated, extra = list[int](), [0.0] * len(sentences), list(overheads)
    while left := [index for index in left if sizes[index] + extra[sentences[index].section] <= budget]:
        best = max(left, key=lambda index: scores[index] - _COST_OF_REPEATING * abs(scores[index]) * repeated[index])
        chosen.append(best)
        left.remove(best)
        budget -= sizes[best] + extra[sentences[best].section]
        extra[sentences[best].section] = 0
        for stem in sentences[best].words:
            for index in holders.pop(stem, []):
                repeated[index] += sentences[index].words[stem] ** 2
    return chosen


def _stems(text: str) -> list[str]:
    return list(dict.fromkeys(word[:_STEM_LETTERS] for word in _NAME_WORD.findall(text.lower())))
