"""Class names as further documents, and questions as the reader will meet them: among a few retrieved passages."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

from ...models.common.errors import check_range
from ...models.common.questions import answer_type
from ...models.common.records import Record
from ...models.hier_document.configuration_hier_document import HierDocumentConfig
from ...models.hier_document.retrieval import PassageIndex, Retrieval, excerpt
from ..base import Augmentation

_NEIGHBOURS = 12
_USUAL_UNANSWERABLE_SHARE = 0.3


@dataclass(frozen=True)
class ClassNameExamples(Augmentation):
    """`name_examples` is how many times each class's name is added, as a document of that class."""

    name_examples: int = 0

    def apply(
        self, task: Any, records: Sequence[Record], config: HierDocumentConfig, generator: Random
    ) -> list[Record]:
        # A name such as "0" or "B" says nothing of its class.
        names = [name for name in task.class_names(config) if re.search(r"[^\W\d_]{3}", name)]
        named = [{"text": name.replace("_", " "), "label": [name] if config.is_multi_label else name} for name in names]
        return [*records, *named * self.name_examples]


@dataclass(frozen=True)
class QuestionAugmentation(Augmentation):
    """`unanswerable_share` is the share of the questions that are asked again without their evidence.

    It teaches a model to abstain. One that can do so already gets 0.3 unless it is set, so that it does not forget.
    """

    unanswerable_share: float | None = None

    def __post_init__(self) -> None:
        check_range(self, "unanswerable_share", low=0, high=1)

    def apply(
        self, task: Any, records: Sequence[Record], config: HierDocumentConfig, generator: Random
    ) -> list[Record]:
        if config.passages_read is None:
            return list(records)
        share = self.unanswerable_share
        if share is None:
            share = _USUAL_UNANSWERABLE_SHARE if config.can_abstain else 0.0
        return list(as_read(records, config.passages_read, share, generator))

    def model_settings(self) -> dict[str, Any]:
        return {} if self.unanswerable_share is None else {"can_abstain": self.unanswerable_share > 0}


def as_read(questions: Sequence[Record], most: int, unanswerable_share: float, generator: Random) -> Iterator[Record]:
    """Each question with its evidence among at most `most` passages, and for that share once more without it.

    The other passages are those that retrieval by words ranks best. A question with few of its own borrows some from
    the questions around it, which in most files are about the same things.
    """
    memory = PassageIndex()
    for place, question in enumerate(questions):
        if not (found := Retrieval(question, memory)).passages:
            yield question
            continue
        if question.get("answer") == "":
            nearest = found.passage_probabilities().argsort(descending=True, stable=True)[:most].tolist()
            yield excerpt(question, found.sentences_of(nearest))
            continue
        own, question = len(found.passages), _with_facts(question)
        if unanswerable_share and own < most:
            first = max(0, place - _NEIGHBOURS)
            question = _with_others(question, questions[first : first + 2 * _NEIGHBOURS])
            found = Retrieval(question, memory)
        needed = evidence_among(question, found, range(own))
        answer = question.get("answer", "").casefold()
        ranked = found.passage_probabilities().argsort(descending=True, stable=True).tolist()
        others = [index for index in ranked if index not in needed]
        unrelated = [index for index in others if not answer or answer not in found.passages[index].text.casefold()]

        if len(found.passages) == own <= most and not unanswerable_share:
            yield question
        elif needed:
            chosen = needed + others[: generator.randint(0, max(0, most - len(needed)))]
            yield excerpt(question, found.sentences_of(generator.sample(chosen, len(chosen))))
        if needed and unrelated and generator.random() < unanswerable_share:
            contexts = excerpt(question, found.sentences_of(unrelated[: generator.randint(1, most)]))["context"]
            yield {"question": question["question"], "context": contexts, "answer": ""}


def evidence_among(question: Record, found: Retrieval, indices: Iterable[int]) -> list[int]:
    """By the supporting facts; without any, by the answer; and for a yes or no without any, every passage is."""
    facts, answer = question.get("supporting_facts"), question.get("answer", "").casefold()

    def is_evidence(index: int) -> bool:
        passage, title = found.passages[index], question["context"][found.owners[index]]["title"]
        if facts:
            return any([title, sentence] in facts for sentence in passage.sentences)
        return answer in ("yes", "no") or answer in passage.text.casefold()

    return list(filter(is_evidence, indices))


def _with_facts(question: Record) -> Record:
    """Where no facts are marked and one sentence alone holds the answer, that sentence is the support."""
    answer, contexts = question.get("answer", ""), question["context"]
    holders = [[one["title"], at] for one in contexts for at, text in enumerate(one["sentences"]) if answer in text]
    has_own_titles = len({one["title"] for one in contexts}) == len(contexts)
    is_plain = has_own_titles and len(holders) == 1 and answer_type(answer) == "span"
    return {"supporting_facts": holders, **question} if answer and is_plain else question


def _with_others(question: Record, around: Sequence[Record]) -> Record:
    """A borrowed context has a number for its title, which is not read, and which no supporting fact names."""
    contexts, titles = list(question["context"]), {context["title"] for context in question["context"]}
    for context in (context for other in around for context in other["context"]):
        if all(context["sentences"] != known["sentences"] for known in contexts) and str(len(contexts)) not in titles:
            contexts.append({**context, "title": str(len(contexts))})
    return {**question, "context": contexts}
