"""Papers to tensors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from torch import Tensor
from transformers import PreTrainedTokenizerBase

from ..common.base_processor import HierProcessor
from ..common.losses import NO_TARGET
from ..common.padding import pad_lists
from ..common.records import MAX_CHARACTERS, Record
from ..common.sentences import collapse
from .budget import share_budget
from .configuration_section_led import SectionLEDConfig
from .papers import check_paper, without_abstract
from .roles import BOILERPLATE_PATTERN, ROLE_PATTERNS, ROLE_SHARES, ROLES, is_boilerplate, role_of

_TITLE_SHARE_OF_INPUT = 4


@dataclass
class PaperExample:
    """A tokenised paper. `sections` are as in the pipeline's result, and `spans` are their places in `input_ids`."""

    record: Record
    input_ids: list[int]
    sections: list[Record]
    spans: list[tuple[int, int]]
    title_truncated: Record | None
    summary_ids: list[int] | None

    @property
    def num_tokens(self) -> int:
        return len(self.input_ids)


class SectionLEDProcessor(HierProcessor):
    """Turns papers into the inputs of `SectionLEDModel`. The settings are those of `SectionLEDConfig`.

    A row is the title, and then each section: its marker, its heading and its text.
    """

    config_class = SectionLEDConfig
    model_input_names = ["input_ids", "attention_mask"]

    def __init__(
        self,
        tokenizer: PreTrainedTokenizerBase,
        roles: Sequence[str] = ROLES,
        role_patterns: Sequence[Sequence[str]] = ROLE_PATTERNS,
        boilerplate_pattern: str = BOILERPLATE_PATTERN,
        role_shares: Mapping[str, float] | None = None,
        markers: bool = True,
        first_marker_id: int | None = None,
        input_tokens: int = 16_384,
        summary_tokens: int = 512,
        max_characters: int = MAX_CHARACTERS,
    ) -> None:
        super().__init__(tokenizer, ())
        self.roles = list(roles)
        self.role_patterns = [list(pair) for pair in role_patterns]
        self.boilerplate_pattern = boilerplate_pattern
        self.role_shares = dict(ROLE_SHARES if role_shares is None else role_shares)
        self.markers = markers
        self.first_marker_id = len(tokenizer) if first_marker_id is None else first_marker_id
        self.input_tokens = input_tokens
        self.summary_tokens = summary_tokens
        self.max_characters = max_characters
        if markers:
            tokenizer.add_tokens([f"<sec:{role}>" for role in roles], special_tokens=True)

    @property
    def pad_token_id(self) -> int:
        """`Seq2SeqTrainer` pads what is generated with it."""
        return self.tokenizer.pad_token_id

    def check(self, record: object) -> Record:
        return without_abstract(check_paper(record, self.max_characters))

    def role_of(self, heading: str) -> str:
        return role_of(heading, self.role_patterns, self.boilerplate_pattern, self.roles[-1])

    def encode(self, records: Sequence[Record]) -> list[PaperExample]:
        texts = [text for record in records for text in _texts(record)]
        tokens = (encoding.ids for encoding in self._tokenize(texts))
        return [self._encode_one(record, *islice(tokens, 2 + len(record["sections"]))) for record in records]

    def _encode_one(self, paper: Record, summary: list[int], title: list[int], *bodies: list[int]) -> PaperExample:
        title_room = self.input_tokens // _TITLE_SHARE_OF_INPUT
        input_ids = self._opening + title[:title_room]
        headings = [section["heading"] for section in paper["sections"]]
        roles = [self.role_of(heading) for heading in headings]
        allowed = share_budget(
            [len(body) + self.markers for body in bodies],
            [self.role_shares.get(role, 1.0) for role in roles],
            [is_boilerplate(heading, self.boilerplate_pattern) for heading in headings],
            self.input_tokens - len(input_ids) - len(self._closing),
        )
        sections, spans = [], []
        for heading, role, body, room in zip(headings, roles, bodies, allowed, strict=True):
            start, read = len(input_ids), body[: max(0, room - self.markers)]
            input_ids += [self.first_marker_id + self.roles.index(role)] * (self.markers and bool(read)) + read
            sections.append({"heading": heading, "role": role, "tokens": len(body), "tokens_read": len(read)})
            spans.append((start, len(input_ids)))
        return PaperExample(
            paper,
            input_ids + self._closing,
            sections,
            spans,
            {"tokens": len(title), "tokens_read": title_room} if len(title) > title_room else None,
            self._opening + summary + self._closing if "summary" in paper else None,
        )

    def cuts(self, example: PaperExample) -> list[str]:
        is_cut = {
            "papers cut to input_tokens": any(part["tokens_read"] < part["tokens"] for part in example.sections),
            "summaries cut to summary_tokens": len(example.summary_ids or []) > self.summary_tokens,
        }
        return [what for what, happened in is_cut.items() if happened]

    def collate(self, examples: Sequence[PaperExample]) -> dict[str, Tensor]:
        return {
            "input_ids": pad_lists([example.input_ids for example in examples], self.pad_token_id),
            "attention_mask": pad_lists([[1] * example.num_tokens for example in examples], 0),
        }

    def collate_targets(self, examples: Sequence[PaperExample]) -> dict[str, Tensor]:
        """A summary that is cut loses its end token too, so that the model does not learn to stop in mid-sentence."""
        rows = [(example.summary_ids or [])[: self.summary_tokens] for example in examples]
        return {"labels": pad_lists(rows, NO_TARGET)} if any(rows) else {}


def _texts(paper: Record) -> list[str]:
    sections = [
        collapse(f"{part['heading']}: {part['text']}" if part["heading"] else part["text"])
        for part in paper["sections"]
    ]
    return [
        collapse(paper.get("summary", "")),
        collapse(paper.get("title", "")),
        *(text and f" {text}" for text in sections),
    ]
