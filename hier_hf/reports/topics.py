"""Short texts grouped by meaning on two levels: issues ("arrived late"), and the topics that those make ("delivery").

The groups are found in a sample, which a hash picks, and then every text joins the group that it is nearest to. So
time is linear in the number of texts, memory is bounded, and their order does not matter.
"""

import heapq
import math
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import torch
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from torch import Tensor
from torch.nn.functional import normalize

from ..models.common.themes import THEMES, VERDICTS, WHOLE_THINGS, ThemeSpace, likeness_to

_SAMPLE, _AT_ONCE = 4000, 2000
# All of these were chosen on validation data, which the card of hag-moe names.
_SUBJECT_WEIGHT = 0.4
_NEIGHBOURS, _TEXTS_A_NEIGHBOUR, _LEAST_NEIGHBOUR = 5, 150, 0.5
_ISSUE_DISTANCE, _ISSUE_FIT = 0.33, 0.55
_TOPIC_DISTANCE, _TOPIC_FIT = 0.6, 0.55
_THEME_WEIGHT, _THEME_TEMPERATURE, _NO_THEME = 3.0, 0.025, 0.31
_PLAINLY_GENERAL = 0.27
_PRODUCT_SHARE, _OWN_THEME = 0.04, 0.7
_TITLE_WORDS, _TITLE_CANDIDATES = range(2, 7), 30
_WITHIN_THEME, _FEWEST_IN_THEME = 0.6, 5
_CONTINUES = re.compile(r"(?i)(and|because|but|so|then|until|which)\b")
_ANY_PRODUCT = ("app", "product", "item", "place", "restaurant", "shop")
# To a sentence encoder, "too big" is much the same as "too small".
_EXCESS = r"(?i)\b(too|runs?|ran|very|bit|little|super|somewhat|extremely) "
_OPPOSITES = [
    re.compile(rf"{_EXCESS}({words})\b") for words in ("big|large|wide|loose|hot", "small|short|narrow|tight|cold")
]
_THEME_NAMES = {name for names in THEMES for name in names}
_NO_TITLES = {*ENGLISH_STOP_WORDS, *" ".join([*WHOLE_THINGS, *VERDICTS]).split()}


class Remark(NamedTuple):
    """A short text. `subject` is the word for what it is about, if known. An issue's remarks are of one `kind`."""

    text: str
    subject: str = ""
    kind: str = ""


class Grouping(NamedTuple):
    """`typicality` is how near a remark is to the middle of its group. One that `is_general` has no group."""

    topic: str | None = None
    issue: str | None = None
    typicality: float = 0.0
    is_general: bool = False


def find_topics(counts: Mapping[Remark, int], space: ThemeSpace) -> dict[Remark, Grouping]:
    """The groups of remarks, from how often each was made. Titles are words of the remarks, or a theme's name."""
    remarks = sorted(counts)
    sample = heapq.nsmallest(_SAMPLE, remarks, key=lambda one: zlib.crc32(ascii(one).encode()) / counts[one])
    if sum(counts.values()) < 2:
        return dict.fromkeys(counts, Grouping())
    groups = _Groups(_Reader(space, _product_names(sample, counts, space)), sample, counts)
    found = dict(zip(sample, groups.place(sample, groups.vectors), strict=True))
    others = [remark for remark in remarks if remark not in found]
    for start in range(0, len(others), _AT_ONCE):
        batch = others[start : start + _AT_ONCE]
        found.update(zip(batch, groups.place(batch, groups.reader.embed(batch)), strict=True))
    return _without_groups_of_one(found, counts)


def topics_by_spelling(counts: Mapping[Remark, int]) -> dict[Remark, Grouping]:
    """Without a sentence encoder, the forms of one subject are a topic, and there are no issues."""
    titles = _spellings(_subjects(counts, counts))
    return {remark: Grouping(titles.get(_stem(remark.subject))) for remark in counts}


class _Reader:
    """Reads "it" for the product's name, which would otherwise be what most remarks have in common."""

    def __init__(self, space: ThemeSpace, names: Iterable[str]) -> None:
        self.space, self.names = space, {*names, *_ANY_PRODUCT, *WHOLE_THINGS}
        choices = "|".join(map(re.escape, sorted({*names, *_ANY_PRODUCT}, key=lambda one: (-len(one), one))))
        self._name = re.compile(rf"(?i)\b((the|this|these|my|your) )?({choices})s?\b")

    def is_name(self, words: str) -> bool:
        return _stem(words) in self.names

    def embed(self, remarks: Sequence[Remark]) -> Tensor:
        texts = self.space.encoder.embed([self._name.sub("it", one.text) for one in remarks])
        subjects = self.space.encoder.embed(["" if self.is_name(one.subject) else one.subject for one in remarks])
        return self.space.centred(texts + _SUBJECT_WEIGHT * subjects)

    def is_general(self, vectors: Tensor) -> Tensor:
        """Whether each is nearer to a verdict on the whole than to any theme."""
        themed = likeness_to(vectors, self.space.themes).amax(1)
        return self.space.generality(vectors) > themed.clamp(min=_PLAINLY_GENERAL)

    def theme_shares(self, vectors: Tensor) -> Tensor:
        """(vectors, themes). What a row lacks of 1 is the share of no theme."""
        likeness = torch.nn.functional.pad(likeness_to(vectors, self.space.themes), (0, 1), value=_NO_THEME)
        return (likeness / _THEME_TEMPERATURE).softmax(1)[:, :-1]


def _with_themes(vectors: Tensor, theme_shares: Tensor) -> Tensor:
    """Vectors that are also near where they share a theme, as "the courier was rude" and "it came late" do."""
    return normalize(torch.cat([vectors, _THEME_WEIGHT * theme_shares], dim=1))


class _Groups:
    """The issues and topics of a sample. A remark that is like no other is an issue of its own here."""

    def __init__(self, reader: _Reader, sample: Sequence[Remark], counts: Mapping[Remark, int]) -> None:
        self.reader, self.vectors = reader, reader.embed(sample)
        self._mean = self.vectors.sum(0) / (len(sample) + 100)  # A small file's mean is mostly its largest topic.
        particular, by_kind = self._particular(self.vectors), defaultdict(list)
        for index in (~reader.is_general(self.vectors)).nonzero()[:, 0].tolist():
            by_kind[_side_of(sample[index])].append(index)
        issues = [
            [own[at] for at in members]
            for _, own in sorted(by_kind.items())
            for members in _clusters(_smoothed(particular[own]), _ISSUE_DISTANCE)
        ]
        shares = reader.theme_shares(self.vectors)
        themed = _with_themes(self.vectors, shares)
        topics = _clusters(_middles(themed, issues), _TOPIC_DISTANCE)
        members = [[index for number in topic for index in issues[number]] for topic in topics]
        self._topics = _middles(themed, members)
        self._topic_titles = _topic_titles(
            [{sample[at]: counts[sample[at]] for at in own} for own in members],
            _middles(self.vectors, members),
            [shares[own].mean(0) for own in members],
            reader,
        )

        shared = [
            (issues[number], place)
            for place, topic in enumerate(topics)
            for number in topic
            if sum(counts[sample[index]] for index in issues[number]) > 1
        ]
        self._issues = _middles(particular, [own for own, _ in shared])
        self._sides = [_side_of(sample[own[0]]) for own, _ in shared]
        self._titles = [
            (self._topic_titles[place], _issue_title([sample[at] for at in own], particular[own] @ middle))
            for (own, place), middle in zip(shared, self._issues, strict=True)
        ]

    def place(self, remarks: Sequence[Remark], vectors: Tensor) -> Iterator[Grouping]:
        """Each joins the nearest issue of its kind, or failing that the nearest topic, if it is near enough."""
        sides = list(map(_side_of, remarks))
        of_side = {side: torch.tensor([side == own for own in self._sides]) for side in set(sides)}
        allowed = torch.stack([of_side[side] for side in sides])
        issues = _nearest(self._particular(vectors) @ self._issues.T * allowed)
        topics = _nearest(_with_themes(vectors, self.reader.theme_shares(vectors)) @ self._topics.T)
        for is_general, issue, topic in zip(self.reader.is_general(vectors), issues, topics, strict=True):
            if is_general:
                yield Grouping(is_general=True)
            elif issue[0] > _ISSUE_FIT:
                yield Grouping(*self._titles[issue[1]], issue[0])
            else:
                yield Grouping(self._topic_titles[topic[1]], None, topic[0]) if topic[0] > _TOPIC_FIT else Grouping()

    def _particular(self, vectors: Tensor) -> Tensor:
        """Less what all the remarks of this file share."""
        return normalize(vectors - self._mean)


def _topic_titles(
    topics: Sequence[Mapping[Remark, int]], middles: Tensor, theme_shares: Sequence[Tensor], reader: _Reader
) -> list[str | None]:
    """For each topic, the word that is common in it and near its middle."""
    candidates = [_title_words(own, shares, reader) for own, shares in zip(topics, theme_shares, strict=True)]
    if not (words := sorted({word for own in candidates for word in own})):
        return [None] * len(topics)
    vectors = dict(zip(words, reader.space.embed(words), strict=True))

    def best(own: Mapping[str, _TitleWord], middle: Tensor) -> str | None:
        return max(sorted(own), key=lambda word: own[word].worth(float(vectors[word] @ middle)), default=None)

    return list(map(best, candidates, middles))


class _TitleWord(NamedTuple):
    uses: int
    is_subject: bool
    names_theme: bool

    def worth(self, likeness: float) -> float:
        return likeness * (1 + 0.2 * self.is_subject + 0.4 * self.names_theme) + 0.08 * math.log(self.uses)


def _title_words(counts: Mapping[Remark, int], theme_shares: Tensor, reader: _Reader) -> dict[str, _TitleWord]:
    """The words that may name a topic. One that lies within a theme has that theme's names, unless most of its
    remarks share a word. A customer's word for a small part of it, such as "beep" for noise, would mislead.
    """
    if sum(counts.values()) < 2:
        return {}
    subjects = _subjects(counts, counts)
    words = Counter(word for one in counts for word in _words(one))
    uses = Counter[str]()
    for word, count in (words | subjects).items():
        if not (word in _NO_TITLES or reader.is_name(word)):
            uses[noun if (noun := word.removesuffix("able")) in _THEME_NAMES else word] += count
    of_stems = Counter(stem for one in counts for stem in {_stem(word) for word in _words(one) & uses.keys()})
    has_own_word = 2 * max(of_stems.values(), default=0) > len(counts)
    if len(counts) >= _FEWEST_IN_THEME and theme_shares.max() > _WITHIN_THEME and not has_own_word:
        names = list(THEMES)[theme_shares.argmax()]
        candidates = uses.keys() & names or {names[0]}
    else:
        common = sorted((word for word in uses if uses[word] > 1), key=lambda word: (-uses[word], word))
        candidates = {*(uses.keys() & _THEME_NAMES), *common[:_TITLE_CANDIDATES]} or uses.keys() & subjects.keys()
    return {word: _TitleWord(uses[word] or 1, word in subjects, word in _THEME_NAMES) for word in candidates}


def _words(remark: Remark) -> set[str]:
    return set(re.findall(r"[^\W\d_]{3,}(?!['\w])", remark.text.lower()))


def _issue_title(remarks: Sequence[Remark], typicality: Tensor) -> str:
    """The most typical remark, of those that are a few words long and stand on their own."""

    def worth(remark: Remark, typical: float) -> tuple[float, str]:
        words = remark.text.split()
        faults = 5 * max(_TITLE_WORDS.start - len(words), 0) + max(len(words) - _TITLE_WORDS[-1], 0)
        if _CONTINUES.match(remark.text):
            faults += 5
        return round(typical - 0.02 * faults, 4), " ".join(words)

    return max(map(worth, remarks, typicality.tolist()))[1]


def _side_of(remark: Remark) -> tuple[str, tuple[bool, ...]]:
    """What all the remarks of an issue have in common: their kind, and in which direction something is amiss."""
    return remark.kind, tuple(bool(words.search(remark.text)) for words in _OPPOSITES)


def _product_names(sample: Sequence[Remark], counts: Mapping[Remark, int], space: ThemeSpace) -> list[str]:
    """The subjects that no theme has, and that are either very common or always written as a name."""
    subjects, as_name, plain = Counter[str](), Counter[str](), Counter[str]()
    for remark in (one for one in sample if one.subject.strip()):
        subjects[stem := _stem(remark.subject)] += counts[remark]
        (as_name if remark.subject.istitle() else plain)[stem] += not remark.text.startswith(remark.subject)
    common = max(4, _PRODUCT_SHARE * subjects.total())
    names = sorted(stem for stem, count in subjects.items() if count >= common or as_name[stem] > max(1, plain[stem]))
    if not (names := [name for name in names if name not in map(_stem, _THEME_NAMES)]):
        return []
    themed = (space.embed(names) @ torch.cat(space.themes).T).amax(1).tolist()
    return [name for name, likeness in zip(names, themed, strict=True) if likeness < _OWN_THEME]


def _smoothed(vectors: Tensor) -> Tensor:
    """Each vector with its nearest neighbours added, which draws the members of a group together."""
    likeness, neighbours = (vectors @ vectors.T).topk(
        min(max(_NEIGHBOURS, len(vectors) // _TEXTS_A_NEIGHBOUR) + 1, len(vectors))
    )
    return normalize((vectors[neighbours] * (likeness * (likeness > _LEAST_NEIGHBOUR))[..., None]).sum(1))


def _clusters(vectors: Tensor, distance: float) -> list[list[int]]:
    """By average linkage on the cosine, of unit vectors."""
    if len(vectors) < 2:
        return [[0]] if len(vectors) else []
    members = defaultdict(list)
    for index, label in enumerate(fcluster(linkage(torch.pdist(vectors) ** 2 / 2, "average"), distance, "distance")):
        members[label].append(index)
    return list(members.values())


def _middles(vectors: Tensor, groups: Sequence[Sequence[int]]) -> Tensor:
    return normalize(torch.stack([vectors[own].mean(0) for own in groups])) if groups else vectors[:0]


def _nearest(likeness: Tensor) -> Iterable[tuple[float, int]]:
    best = torch.nn.functional.pad(likeness, (0, 1)).max(1)
    return zip(best.values.tolist(), best.indices.tolist(), strict=True)


def _without_groups_of_one(found: Mapping[Remark, Grouping], counts: Mapping[Remark, int]) -> dict[Remark, Grouping]:
    topics, issues = Counter[object](), Counter[object]()
    for remark, group in found.items():
        topics[group.topic] += counts[remark]
        issues[remark.kind, group.issue] += counts[remark]
    return {
        remark: group._replace(
            topic=group.topic if topics[group.topic] > 1 else None,
            issue=group.issue if issues[remark.kind, group.issue] > 1 else None,
        )
        for remark, group in found.items()
    }


def _subjects(remarks: Iterable[Remark], counts: Mapping[Remark, int]) -> Counter[str]:
    subjects = Counter[str]()
    for remark in (one for one in remarks if one.subject.strip()):
        subjects[" ".join(remark.subject.lower().split())] += counts[remark]
    return subjects


def _spellings(subjects: Counter[str]) -> dict[str, str]:
    """The commonest spelling of each stem."""
    return {_stem(one): one for one in sorted(subjects, key=lambda one: (subjects[one], -len(one), one))}


def _stem(term: str) -> str:
    """Without case, a leading article and English plural endings."""
    words = re.sub(r"^(the|a|an|my|this|its|their) ", "", " ".join(term.casefold().split())).split()
    return " ".join(re.sub(r"(?<=\w{2}[^s\W])s$", "", re.sub(r"(?<=\w{2})ies$", "y", word)) for word in words)
