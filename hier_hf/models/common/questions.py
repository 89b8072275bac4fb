"""The question record, and its checks."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any

from typing_extensions import NotRequired, TypedDict

from .documents import Part
from .errors import EmptyRecord, InputError, did_you_mean, located, quoted
from .records import (
    Identity,
    Record,
    as_list,
    check_size,
    identity,
    index_field,
    list_field,
    present_fields,
    refuse_keys,
    text_field,
)
from .sentences import split_sentences

ANSWER_TYPES = ("span", "yes", "no")


class Place(TypedDict):
    """Where the sentences from `start` on stand in their file. The other keys are those of a document's `Part`."""

    start: int
    heading: str
    subject: str
    page: int


class Context(TypedDict):
    title: str
    sentences: list[str]
    places: NotRequired[list[Place]]


class Question(Identity):
    """A supporting fact is a pair: a context's title, and the index of one of its sentences.

    The `answer` is "" where the contexts hold none.
    """

    question: str
    context: list[Context]
    answer: NotRequired[str]
    supporting_facts: NotRequired[list[list[str | int]]]


def check_question(value: object, language: str, max_characters: int) -> Question:
    """A checked `Question`. A context may also be a string, `{"title", "text"}` or HotpotQA's `[title, sentences]`."""
    fields = present_fields(value, "a question")
    refuse_keys(fields, "a question", {"text_pair": 'Give "question" and "context".', "labels": 'Give "answer".'})
    question = text_field(fields, "question")
    given = [fields["context"]] if isinstance(fields.get("context"), str) else list_field(fields, "context")
    check_size(len(question) + _count_characters(given), max_characters, "characters")
    contexts = []
    for index, item in enumerate(given):
        with located(f"context {index}"):
            contexts.append(_check_context(item, index, language))
    if not question.strip():
        raise EmptyRecord("the question is empty. Give it text, or leave it out.")
    if not any(sentence.strip() for context in contexts for sentence in context["sentences"]):
        raise EmptyRecord("the context is empty. Give the texts that hold the answer.")

    record: Question = {**identity(fields), "question": question, "context": contexts}
    given_answer = fields.get("answer", fields.get("answers"))
    if fields.get("answerable") is False or (isinstance(given_answer, str) and not given_answer):
        return {**record, "answer": ""}
    if answer := first_answer(given_answer):
        record["answer"] = answer
    if "supporting_facts" in fields:
        facts = [_check_fact(fact, contexts) for fact in list_field(fields, "supporting_facts")]
        record["supporting_facts"] = [list(fact) for fact in dict.fromkeys(facts)]
    return record


def first_answer(given: Any) -> str:
    """One answer's text, where SQuAD and its like list several, perhaps with their offsets."""
    if isinstance(given := as_list(given), list | tuple):
        return first_answer(given[0]) if given else ""
    if isinstance(given, Mapping):
        if "text" not in given and "value" not in given:
            raise InputError(f'the answer {quoted(given)} has no "text". Give the answer as a string.')
        return first_answer(given.get("text", given.get("value")))
    return "" if given is None else text_field({"answer": str(given)}, "answer").strip()


def answer_type(answer: str) -> str:
    return answer.casefold() if answer.casefold() in ANSWER_TYPES[1:] else "span"


def _count_characters(value: object, depth: int = 3) -> int:
    if depth and isinstance(value, Mapping | list | tuple):
        items = value.values() if isinstance(value, Mapping) else value
        return sum(_count_characters(item, depth - 1) for item in items)
    return len(value) if isinstance(value, str) else 0


def _check_context(item: object, index: int, language: str) -> Context:
    if getattr(item, "ndim", 0) or isinstance(item, tuple):
        item = list(item)  # type: ignore[call-overload]
    if isinstance(item, list) and len(item) == 2:
        item = {"title": item[0], "sentences": item[1]}
    fields = {"text": item} if isinstance(item, str) else present_fields(item, "it")
    context: Context = {"title": text_field({"title": str(fields.get("title", index))}, "title"), "sentences": []}
    if "sentences" in fields:
        context["sentences"] = [
            text_field({"a sentence": one}, "a sentence") for one in list_field(fields, "sentences")
        ]
    else:
        context["sentences"] = split_sentences(text_field(fields, "text"), language)
    if "places" in fields:
        context["places"] = [_check_place(present_fields(one, "a place")) for one in list_field(fields, "places")]
    return context


def _check_place(fields: Record) -> Place:
    heading, subject = (text_field({key: "", **fields}, key) for key in ("heading", "subject"))
    page = index_field({"page": 0, **fields}, "page")
    return {"start": index_field(fields, "start"), "heading": heading, "subject": subject, "page": page}


def context_of_parts(title: str, parts: Sequence[Part], language: str) -> Context:
    sentences, places = list[str](), list[Place]()
    for part in parts:
        places.append(
            {"start": len(sentences), "heading": part["heading"], "subject": part["subject"], "page": part["page"]}
        )
        sentences += split_sentences(part["text"], language)
    return {"title": title, "sentences": sentences, "places": places}


def place_of(context: Mapping[str, Any], sentence: int) -> Place | None:
    places = context.get("places", [])
    index = bisect_right(places, sentence, key=itemgetter("start"))
    return places[index - 1] if index else None


def _check_fact(fact: object, contexts: list[Context]) -> tuple[str, int]:
    if isinstance(fact, Mapping) and "sent_id" in fact:
        fact = [fact.get("title"), fact["sent_id"]]
    if not isinstance(fact := as_list(fact), list | tuple) or len(fact) != 2:
        raise InputError(f"the supporting fact {quoted(fact)} must be a pair: [title, sentence index].")
    title, index = str(fact[0]), index_field({"sentence index": fact[1]}, "sentence index")
    sizes = [len(context["sentences"]) for context in contexts if context["title"] == title]
    if not sizes:
        titles = [context["title"] for context in contexts]
        raise InputError(f"a supporting fact names {quoted(title)}, which is no title. {did_you_mean(title, titles)}")
    if len(sizes) > 1:
        raise InputError(f"a supporting fact names {quoted(title)}, and {len(sizes)} contexts have it. Rename them.")
    if index >= sizes[0]:
        raise InputError(f"a supporting fact names sentence {index} of {quoted(title)}, of {sizes[0]}. Count from 0.")
    return title, index
