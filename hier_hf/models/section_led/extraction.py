"""A summary in the paper's own sentences: its aim, its method and size, its results and its conclusion."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from typing_extensions import TypedDict

from ..common.papers import Paper, Section
from ..common.sentences import collapse
from ..common.terms import content_stems
from .key_sentences import Coverage, ScoredSentence, describe_sentences

PARTS = ("aim", "method", "result", "conclusion")
_PART_OF_ROLE = {
    "intro": "aim",
    "methods": "method",
    "results": "result",
    "discussion": "conclusion",
    "conclusion": "conclusion",
}
_LARGEST_SHARE, _FEWEST_WORDS, _LONGEST_OPENING = 0.45, 6, 600
# A discussion opens and closes with the paper's own findings. In between, it tells of others' too, often unmarked.
_FIRST_OWN, _LAST_OWN = 2, 3

_OWN = re.compile(
    r"(?i)\b(we|our|here|in (conclusion|summary)|to conclude|(these|the) (results|findings|data)"
    r"|(this|present|current) (\w+ ){0,3}(study|paper|trial|work|article|review|report))\b"
)
_AIM = re.compile(
    r"(?i)\b(aim|purpose|objective|goal|sought|set out|hypothes|propos|present |investigat|describ|introduc|examin"
    r"|evaluat|assess|explor|test|compar|determin|conducted|undert[oa]|designed)"
)
_EARLIER_WORK = re.compile(
    r"(?i)\bet al\b|\b(and|&) (colleagues|co-?workers)\b|\b(the|these|other) (authors|investigators|researchers)\b"
    r"|\b(previous|earlier|prior|past|other|recent|several|many|some|another|most|their|that) (\w+ ){0,2}"
    r"(stud(y|ies)|trials?|work|research|reports?|papers?|reviews?|meta-analys[ie]s)\b|\b(previously|elsewhere)\b"
    r"|\b(has|have) (also |\w+ly )?been (\w+ly )?(shown|reported|found|demonstrated|suggested)\b"
    r"|\bstudies (have|show|suggest|report|found|of)\b"
    r"|\b(a|one) (\w+ ){0,3}(study|trial|review|meta-analysis)\b.*\b(found|showed|reported)"
)
# A sentence that only points to a table, or that names a convention of statistics, tells nothing.
_TELLS_NOTHING = re.compile(
    r"(?i)\b(table|fig(ure)?s?\.?) ?\d+\w? (show|compar|present|summari|list|illustrat|display|give|provide|report)"
    r"|^(table|fig(ure)?\.?) ?\d+\w?(:| describ)|\bin this section\b|^next, we"
    r"|\b(shown|presented|reported|summari[sz]ed|listed|given|found|provided|available) (in|as) (table|fig|supp)"
    r"|\b(considered|taken|set|accepted|regarded)\b.*\bsignifican|\bsignificance\b.*\b(taken|set|accepted|defined)\b"
    r"|\b(SPSS|SAS|Stata)\b"
)
_CITATION = re.compile(
    r"\[\d{1,3}([,;\u2013-] ?\d{1,3})*\]|[A-Za-z],? \(?(19|20)\d\d[a-z]?[);]|[a-z)][.,]\d{1,2}([,\u2013-]\d{1,2})*$"
)
# Out of its place, such a sentence would seem to speak of whatever stands before it.
_LEANS_BACK = re.compile(
    r"(?i)((hence|thus|however|finally), )?(they|it|its|their|he|she|such|those"
    r"|this(?! ([\w,-]+ ){0,7}(study|paper|trial|work|article|analysis|was an?)\b)"
    r"|these(?! (results|findings|data))|the (latter|former|same)|similarly|likewise|conversely|(in|by) contrast"
    r"|instead|secondly|thirdly|as (discussed|described|mentioned))\b"
)
# A step of a proof may suppose what the paper goes on to refute.
_IN_A_PROOF = re.compile(r"(?i)\W*(let|suppose|assume|then|proof|by (lemma|theorem|proposition|\w?\d))\b|.*\u25a1")
# A finding in these words alone does not say what it is of.
_BARE_FINDING = frozenset(content_stems("statistically significant difference between groups observed found similar"))
_SUBJECTS = (
    "participants|patients|subjects|volunteers|individuals|people|persons|adults|children|adolescents|infants|neonates"
    "|women|men|males|females|girls|boys|mothers|students|pupils|workers|employees|nurses|smokers|survivors|residents"
    "|athletes|players|respondents|couples|families|households|schools|cases|eyes|mice|rats|animals|samples|plots"
)
_NUMBER = r"(\d[\d,]*|((twen|thir|for|fif|six|seven|eigh|nine)ty|\w+teen|hundred|twelve|eleven|ten)([- ]\w+)?)"
_SIZE = re.compile(
    rf"(?i)(?<![\w.%-]){_NUMBER} (?!(years?|month\w*|weeks?|days?|minutes|percent|mg|of|summari\w+)\b)"
    rf"([\w-]+,? ){{0,3}}({_SUBJECTS})\b"
)
_TAKING_PART = re.compile(
    r"(?i)randomi[sz]ed|randomly|enrol|recruit|included|participated|took part|allocated|assigned"
)
_NOT_THE_SIZE = re.compile(
    r"(?i)sample size|\bpower|\bneeded|\brequired|\bwould\b|exclu|withdr[ae]w|dropped|declined|refused|lost to|died"
    r"|per (group|arm)|in each|blocks? of|\bwas missing|\bdid not\b|\bapproximately"
)
_POINTER = re.compile(r"(?i)\b(tables?|fig(ure)?s?\.?|sections?) ?\w?\d+\w?|\[[\d, \u2013-]+\]")
_COMPARISON = re.compile(
    r"(?i)\bp ?[<=>:]|\bCI\b|\b(than|versus|vs|compared|differen|increas|decreas|reduc|improv|higher|lower)"
)
_AT_THE_START = re.compile(r"(?i)baseline characteristics|characteristics of|demographic|at baseline")


class Source(TypedDict):
    """Words of the paper, under the heading of their section or the caption of their table."""

    section: str
    text: str


class SummarySentence(TypedDict):
    """`part` is one of `PARTS`."""

    text: str
    part: str
    sources: list[Source]


class PaperSentences:
    """The sentences of a paper's main sections, which have `roles`. The other sections have None for a role."""

    def __init__(self, paper: Paper, roles: Sequence[str | None]) -> None:
        self.paper, sections = paper, paper["sections"]
        texts = [by_paragraph(one["text"]) if role else "" for one, role in zip(sections, roles, strict=True)]
        self.described = describe_sentences(paper.get("title", ""), texts, [role or "" for role in roles])
        self.sources: list[Source] = [
            {"section": sections[one.section]["heading"], "text": texts[one.section][slice(*one.span)]}
            for one in self.described
        ]
        self.parts = _parts(self.described, [source["text"] for source in self.sources])

    def quoted(self, index: int) -> SummarySentence:
        return {"text": self.sources[index]["text"], "part": self.parts[index], "sources": [self.sources[index]]}

    def is_earlier_work(self, index: int) -> bool:
        """Whether a sentence tells of others' work. A citation within a method only names a tool."""
        text, sentence = self.sources[index]["text"], self.described[index]
        if _EARLIER_WORK.search(text):
            return True
        if self.parts[index] == "method" or _OWN.search(text):
            return False
        around = (index - _FIRST_OWN, index + _LAST_OWN)
        is_amid = all(0 <= at < len(self.described) and self.described[at].section == sentence.section for at in around)
        return bool(_CITATION.search(text)) or (sentence.role == "discussion" and is_amid)

    def stands_alone(self, index: int) -> bool:
        """Whether a sentence is whole, is of the paper's own work, and needs no other to be understood."""
        text, described = self.sources[index]["text"], self.described[index]
        is_whole = len(described.tokens) >= _FEWEST_WORDS and text.rstrip("\"')\u201d").endswith((".", "!"))
        is_empty = (_TELLS_NOTHING.search(text) and size_worth(text) < 1) or _BARE_FINDING.issuperset(
            content_stems(text)
        )
        leans = _LEANS_BACK.match(text) or _IN_A_PROOF.match(text)
        return bool(described.features and is_whole and not (is_empty or leans or self.is_earlier_work(index)))

    def summary(
        self, sentence_weights: Mapping[str, float], word_weights: Mapping[str, float], most_words: float
    ) -> list[SummarySentence]:
        """About as many words as the abstract is expected to have, and no more than `most_words` allows."""
        indices = range(len(self.sources))
        usable = list(filter(self.stands_alone, indices)) or [at for at in indices if self.described[at].features]
        if not usable:
            return [_opening(self.sources[0])] if self.sources else []
        coverage = Coverage(self.paper.get("title", ""), self.described, sentence_weights, word_weights)
        sizes = [len(one.tokens) for one in self.described]
        for index in self._essentials(usable, coverage):
            if not coverage.chosen or sum(sizes[at] for at in {*coverage.chosen, index}) <= most_words:
                coverage.add(index)
        coverage.fill(usable, sizes, min(most_words, 1.05 * coverage.expected_words, _LARGEST_SHARE * sum(sizes)))
        if not coverage.chosen:
            coverage.add(max(usable, key=coverage.gain))
        return self.completed(list(map(self.quoted, sorted(coverage.chosen))))

    def essentials(self, sentence_weights: Mapping[str, float], word_weights: Mapping[str, float]) -> list[int]:
        coverage = Coverage(self.paper.get("title", ""), self.described, sentence_weights, word_weights)
        return self._essentials(list(filter(self.stands_alone, range(len(self.sources)))), coverage)

    def completed(self, sentences: list[SummarySentence]) -> list[SummarySentence]:
        """In the order of `PARTS`, each once. Where no result has a figure, the nearest row of a table gives one."""
        if not any(one["part"] == "result" and states_a_result(one["text"]) for one in sentences):
            told = " ".join([self.paper.get("title", ""), *(one["text"] for one in sentences)])
            sentences = [*sentences, *_nearest_row(self.paper.get("tables", []), told)]
        return sorted({one["text"]: one for one in sentences}.values(), key=lambda one: PARTS.index(one["part"]))

    def _essentials(self, usable: Sequence[int], coverage: Coverage) -> list[int]:
        """The main result with its number, the conclusion, the size of the study and its aim, as far as it has them."""

        def best(parts: Iterable[str], worth: Callable[[str], float]) -> list[int]:
            values = {at: worth(self.sources[at]["text"]) for at in usable if self.parts[at] in parts}
            fitting = [at for at, value in values.items() if value]
            return [max(fitting, key=lambda at: coverage.gain(at) + values[at])] if fitting else []

        compared = best(["result"], _result_worth)
        return [
            *(compared or best(["result"], _has_figure)),
            *best(["conclusion"], lambda text: 1 + 0.05 * bool(_OWN.search(text))),
            *best(["method", "result"], size_worth),
            *best(["aim"], lambda text: bool(_OWN.search(text)) + bool(_AIM.search(text)) / 2),
        ]


def by_paragraph(text: str) -> str:
    """A line for each paragraph, so that a subheading or a caption is no part of the next sentence."""
    return "\n".join(map(collapse, re.split(r"\n\s*\n", text)))


def size_worth(text: str) -> float:
    """How plainly a sentence says how many took part; 0 where it does not."""
    if not _SIZE.search(text):
        return 0.0
    is_whole = 0.1 * ("random" in text) + 0.2 * ("total" in text) - 0.4 * bool(_NOT_THE_SIZE.search(text))
    return 1 + 0.3 * bool(_TAKING_PART.search(text)) + is_whole


def states_a_result(text: str) -> bool:
    """Whether a sentence compares things, and gives a figure that is no table's number."""
    return bool(_COMPARISON.search(text)) and _has_figure(text) and not _AT_THE_START.search(text)


def _has_figure(text: str) -> bool:
    return bool(re.search(r"\d", _POINTER.sub("", text)))


def _result_worth(text: str) -> float:
    if not states_a_result(text):
        return 0.0
    return 1.1 if "primary" in text.lower() else 1.0


def _parts(sentences: Sequence[ScoredSentence], texts: Sequence[str]) -> list[str]:
    """A section of no known role goes on as the one before, or is a method. Without roles, the place decides."""
    parts, current = [], "aim"
    has_roles = any(one.role in _PART_OF_ROLE for one in sentences)
    for index, (sentence, text) in enumerate(zip(sentences, texts, strict=True)):
        if sentence.role in _PART_OF_ROLE:
            part = current = _PART_OF_ROLE[sentence.role]
        elif has_roles:
            part = "aim" if not sentence.section else {"aim": "method"}.get(current, current)
        else:
            part = PARTS[len(PARTS) * index // len(sentences)]
        if part == "conclusion" and re.match(r"(?i)(the|our) (\w+ )?(aim|purpose|objective|goal)s?\b", text):
            part = "aim"
        elif part == "result" and size_worth(text) > 1 and not states_a_result(text):
            part = "method"
        parts.append(part)
    return parts


def _nearest_row(tables: Sequence[Section], told: str) -> list[SummarySentence]:
    """Of the rows with figures, the one that shares most words with what is `told`; of equals, the first."""
    rows: list[Source] = [
        {"section": table["heading"], "text": row}
        for table in tables
        if not _AT_THE_START.search(table["heading"])
        for row in table["text"].splitlines()
        if re.search(r"\d", row)
    ]
    known = set(content_stems(told))
    best = max(rows, key=lambda row: len(known.intersection(content_stems(row["text"]))), default=None)
    return [] if best is None else [{"text": best["text"].rstrip(".") + ".", "part": "result", "sources": [best]}]


def _opening(source: Source) -> SummarySentence:
    """Of a text that has no sentences."""
    text = source["text"][:_LONGEST_OPENING]
    return {"text": text, "part": PARTS[0], "sources": [{"section": source["section"], "text": text}]}
