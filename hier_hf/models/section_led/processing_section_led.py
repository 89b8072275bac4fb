"""Papers to tensors."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass
from itertools import accumulate, islice, pairwise
from typing import Any

from tokenizers import Encoding
from torch import Tensor
from transformers import PreTrainedTokenizerBase
from typing_extensions import NotRequired, TypedDict

from ..common.base_processor import HierProcessor
from ..common.classification import NO_TARGET
from ..common.papers import Paper, Section, check_paper, without_abstract
from ..common.records import Record
from ..common.sentences import collapse
from ..common.tensors import pad_lists
from .configuration_section_led import SectionLEDConfig
from .extraction import PaperSentences
from .key_sentences import Coverage, choose_sentences, describe_sentences
from .selection import (
    find_back_matter,
    is_boilerplate,
    role_of,
    share_budget,
)
from .unsupported import supported_sentences

_TITLE_SHARE_OF_INPUT = 4


class SectionResult(TypedDict):
    """What was read of a section. The last two keys come with `explain=True`."""

    heading: str
    role: str
    tokens: int
    tokens_read: int
    attention: NotRequired[float]
    predicted_role: NotRequired[str]


@dataclass
class PaperExample:
    """A tokenised paper. `sections` are as in the pipeline's result, and `spans` are their places in `input_ids`."""

    record: Paper
    input_ids: list[int]
    sections: list[SectionResult]
    spans: list[tuple[int, int]]
    title_truncated: Record | None
    summary_ids: list[int] | None
    is_cut: bool = False

    @property
    def num_tokens(self) -> int:
        return len(self.input_ids)


class SectionLEDProcessor(HierProcessor):
    """Turns papers into the inputs of `SectionLEDModel`. The settings are those of `SectionLEDConfig`.

    A row is the title, and then each section: its marker, its heading and its text.
    """

    config_class = SectionLEDConfig
    model_input_names = ["input_ids", "attention_mask"]

    writes: bool
    roles: list[str]
    role_patterns: list[list[str]]
    boilerplate_pattern: str
    role_shares: dict[str, float]
    markers: bool
    first_marker_id: int
    input_tokens: int
    summary_tokens: int
    read_back_matter: bool
    selection: str
    sentence_weights: dict[str, float]
    word_weights: dict[str, float] | None
    supported_targets: bool

    def __init__(self, tokenizer: PreTrainedTokenizerBase, settings: Mapping[str, Any] | None = None) -> None:
        super().__init__(tokenizer, {**(settings or {}), "labels": []})
        self.first_marker_id = self.first_marker_id or len(tokenizer)
        if self.markers:
            tokenizer.add_tokens([f"<sec:{role}>" for role in self.roles], special_tokens=True)

    @property
    def pad_token_id(self) -> int:
        """`Seq2SeqTrainer` pads what is generated with it."""
        return self.tokenizer.pad_token_id

    def check(self, record: object) -> Paper:
        return without_abstract(check_paper(record, self.max_characters))

    def role_of(self, heading: str) -> str:
        return role_of(heading, self.role_patterns, self.boilerplate_pattern, self.roles[-1])

    def sentences_of(self, paper: Paper) -> PaperSentences:
        headings = [section["heading"] for section in paper["sections"]]
        roles = list(map(self.role_of, headings))
        wanted = self._wanted(headings, roles, [section["text"] for section in paper["sections"]])
        return PaperSentences(paper, [role if index in wanted else None for index, role in enumerate(roles)])

    def encode(self, records: Sequence[Paper]) -> list[PaperExample]:
        texts = [text for record in records for text in _texts(record)]
        tokens = iter(self._tokenize(texts))
        return [self._encode_one(record, *islice(tokens, 2 + len(record["sections"]))) for record in records]

    def _encode_one(self, paper: Paper, summary: Encoding, title: Encoding, *bodies: Encoding) -> PaperExample:
        title_room = self.input_tokens // _TITLE_SHARE_OF_INPUT
        input_ids = self._opening + title.ids[:title_room]
        headings = [section["heading"] for section in paper["sections"]]
        roles = [self.role_of(heading) for heading in headings]
        wanted = self._wanted(headings, roles, bodies)
        room = self.input_tokens - len(input_ids) - len(self._closing)
        budget = room if self.writes else sum(map(len, bodies)) + len(bodies)  # Choosing reads the whole paper.
        parts = dict(zip(wanted, self._read(paper, wanted, roles, bodies, budget), strict=True))
        sections, spans = list[SectionResult](), []
        for index, (heading, role, body) in enumerate(zip(headings, roles, bodies, strict=True)):
            start, read = len(input_ids), parts.get(index, [])
            input_ids += [self.first_marker_id + self.roles.index(role)] * (self.markers and bool(read)) + read
            sections.append({"heading": heading, "role": role, "tokens": len(body), "tokens_read": len(read)})
            spans.append((start, len(input_ids)))
        return PaperExample(
            paper,
            input_ids + self._closing,
            sections,
            spans,
            {"tokens": len(title), "tokens_read": title_room} if len(title) > title_room else None,
            self._opening + summary.ids + self._closing if "summary" in paper else None,
            any(len(read) < len(bodies[index]) for index, read in parts.items()),
        )

    def _wanted(self, headings: list[str], roles: list[str], bodies: Sequence[Sized]) -> list[int]:
        """The indices of the sections to read from. A paper that has nothing but back matter is read all the same."""
        is_back = [] if self.read_back_matter else find_back_matter(headings, roles, self.boilerplate_pattern)
        main = [index for index, flag in enumerate(is_back) if not flag]
        return main if any(len(bodies[index]) for index in main) else list(range(len(bodies)))

    def _read(
        self, paper: Paper, wanted: list[int], roles: list[str], bodies: Sequence[Encoding], budget: int
    ) -> list[list[int]]:
        """The tokens to read of each `wanted` section. With their markers, they fit `budget`."""
        sections = [paper["sections"][index] for index in wanted]
        roles, bodies = [roles[index] for index in wanted], [bodies[index] for index in wanted]
        sizes = [len(body) + self.markers for body in bodies]
        is_sifted = self.selection == "key_sentences" and sum(sizes) > budget
        if is_sifted and any(parts := self._key_sentences(paper.get("title", ""), sections, roles, bodies, budget)):
            return parts
        if self.selection == "paper_start":
            allowed = [budget - before for before in accumulate(sizes[:-1], initial=0)]
        else:
            shares = [self.role_shares.get(role, 1.0) for role in roles]
            goes_first = [is_boilerplate(section["heading"], self.boilerplate_pattern) for section in sections]
            allowed = share_budget(sizes, shares, goes_first, budget)
        return [body.ids[: max(0, room - self.markers)] for body, room in zip(bodies, allowed, strict=True)]

    def _key_sentences(
        self, title: str, sections: list[Section], roles: list[str], bodies: Sequence[Encoding], budget: int
    ) -> list[list[int]]:
        """Of each section, its heading and its chosen sentences in their order, or nothing."""
        texts = [collapse(section["text"]) for section in sections]
        sentences = describe_sentences(title, texts, roles)
        starts: list[list[int]] = [[] for _ in sections]
        for sentence in sentences:
            starts[sentence.section].append(sentence.span[0])
        headings, pieces = [], []
        for section, text, body, its in zip(sections, texts, bodies, starts, strict=True):
            ids, places = body.ids, [place for place, _ in body.offsets]
            shift = len(_section_text(section)) - len(text) - 1  # A sentence takes the space before it along.
            edges = [*(bisect_left(places, shift + start) for start in its), len(ids)]
            headings.append(ids[: edges[0]])
            pieces += [ids[first:last] for first, last in pairwise(edges)]
        overheads = [len(heading) + self.markers for heading in headings]
        if self.word_weights is None:
            chosen = choose_sentences(sentences, list(map(len, pieces)), overheads, budget, self.sentence_weights)
        else:
            coverage = Coverage(title, sentences, self.sentence_weights, self.word_weights)
            usable = (index for index, sentence in enumerate(sentences) if sentence.features)
            coverage.fill(usable, list(map(len, pieces)), budget - sum(overheads))
            chosen = coverage.chosen
        parts: list[list[int]] = [[] for _ in sections]
        for index in sorted(chosen):
            section_index = sentences[index].section
            parts[section_index] = (parts[section_index] or headings[section_index]) + pieces[index]
        return parts

    def cuts(self, example: PaperExample) -> list[str]:
        is_cut = {
            "papers cut to input_tokens": example.is_cut,
            "summaries cut to summary_tokens": self.writes and len(example.summary_ids or []) > self.summary_tokens,
        }
        return [what for what, happened in is_cut.items() if happened]

    def collate(self, examples: Sequence[PaperExample]) -> dict[str, Tensor]:
        return {
            "input_ids": pad_lists([example.input_ids for example in examples], self.pad_token_id),
            "attention_mask": pad_lists([[1] * example.num_tokens for example in examples], 0),
        }

    def collate_targets(self, examples: Sequence[PaperExample]) -> dict[str, Tensor]:
        """A summary that is cut loses its end token too, so that the model does not learn to stop in mid-sentence."""
        rows = [self._target(example)[: self.summary_tokens] for example in examples]
        return {"labels": pad_lists(rows, NO_TARGET)} if any(rows) else {}

    def _target(self, example: PaperExample) -> list[int]:
        """An abstract of which no sentence is supported stays whole, or the model would learn to write nothing."""
        if self.supported_targets and example.summary_ids:
            read = self.tokenizer.decode(example.input_ids, skip_special_tokens=True)
            if kept := supported_sentences(collapse(example.record["summary"]), read):
                return self._opening + self._tokenize([kept])[0].ids + self._closing
        return example.summary_ids or []


def _texts(paper: Paper) -> list[str]:
    return [
        collapse(paper.get("summary", "")),
        collapse(paper.get("title", "")),
        *map(_section_text, paper["sections"]),
    ]


def _section_text(section: Section) -> str:
    text = collapse(f"{section['heading']}: {section['text']}" if section["heading"] else section["text"])
    return text and f" {text}"
