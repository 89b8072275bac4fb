"""Training questions as the reader will meet them: a few passages, some of them beside the point, or all of them."""

from collections.abc import Iterable, Iterator, Sequence
from random import Random

from ..models.common.records import Record
from ..models.hier_document.passages import excerpt
from ..models.hier_document.questions import answer_type
from ..models.hier_document.retrieval import PassageMemory, Retrieval

_NEIGHBOURS = 12


def as_read(questions: Sequence[Record], most: int, unanswerable_share: float, generator: Random) -> Iterator[Record]:
    """Each question with its evidence among at most `most` passages, and for that share once more without it.

    The other passages are those that retrieval by words ranks best. A question with few of its own borrows some from
    the questions around it, which in most files are about the same things.
    """
    memory = PassageMemory()
    for place, question in enumerate(questions):
        if "answerable" in question or not (found := Retrieval(question, memory)).passages:
            yield question
            continue
        own, question = len(found.passages), _with_facts(question)
        if unanswerable_share and own < most:
            first = max(0, place - _NEIGHBOURS)
            question = _with_others(question, questions[first : first + 2 * _NEIGHBOURS])
            found = Retrieval(question, memory)
        needed = evidence_among(question, found, range(own))
        answer = question.get("answer", "").casefold()
        ranked = found.chances().argsort(descending=True, stable=True).tolist()
        others = [index for index in ranked if index not in needed]
        unrelated = [index for index in others if not answer or answer not in found.passages[index].text.casefold()]

        if len(found.passages) == own <= most and not unanswerable_share:
            yield question
        elif needed:
            chosen = needed + others[: generator.randint(0, max(0, most - len(needed)))]
            yield excerpt(question, found.sentences_of(generator.sample(chosen, len(chosen))))
        if needed and unrelated and generator.random() < unanswerable_share:
            contexts = excerpt(question, found.sentences_of(unrelated[: generator.randint(1, most)]))["context"]
            yield {"question": question["question"], "context": contexts, "answerable": False}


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
