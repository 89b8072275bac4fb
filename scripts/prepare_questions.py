"""Write the record files that the recipe `hier-document-qa/pretrained` reads.

    HIER_HF_DATA=FOLDER python scripts/prepare_questions.py

They are made from the model-written folders in `data/folders`, and from ContractNLI.
"""

import gzip
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from random import Random

from prepare_reviews import rows

from hier_hf.data.public_data import locate
from hier_hf.models.common.records import Record
from hier_hf.models.common.terms import bm25_scores, text_stems
from hier_hf.reports.json_files import write_json_lines

FOLDERS = Path(__file__).parent / "data" / "folders"
OUT = Path("runs", "questions")
TRAINING = ("work", "manuals", "terms")
_WITHOUT_EVIDENCE, _WITHOUT_FILE_NAME = 0.08, 0.4
_LONGEST_EVIDENCE = 900
# ContractNLI's statements as questions: one to which "yes" means that the statement holds, and any to which "no" does.
CONTRACT_QUESTIONS = {
    "nda-1": ("Must confidential information be marked as such?", "Is unmarked information protected too?"),
    "nda-2": ("Is only technical information covered?", "Does it cover business information as well?"),
    "nda-3": ("Is information given orally covered?", "Does it apply to written information only?"),
    "nda-4": ("Is the use of the information limited to the agreed purpose?", "Can we use the information as we like?"),
    "nda-5": ("Can the information be shared with employees?", "Is it forbidden to tell our own staff?"),
    "nda-7": ("May the recipient pass information to advisers or other third parties?",),
    "nda-8": ("Must we notify them if a court orders disclosure?",),
    "nda-10": ("Is the existence of the agreement itself secret?", "Can we announce that talks are taking place?"),
    "nda-11": ("Is reverse engineering prohibited?", "May the recipient reverse engineer samples?"),
    "nda-12": ("Can the recipient develop similar information independently?",),
    "nda-13": ("Is information that came lawfully from a third party exempt?",),
    "nda-15": ("Does the discloser keep all rights in the information?", "Does the recipient get a licence?"),
    "nda-16": ("Must the information be returned or destroyed when the agreement ends?",),
    "nda-17": ("Is the recipient allowed to make copies?", "Is all copying forbidden?"),
    "nda-18": ("Is there a ban on soliciting staff?", "Are we free to poach their employees?"),
    "nda-19": ("Do any obligations survive termination?", "Do all duties end when the agreement ends?"),
    "nda-20": ("Can the recipient keep a copy after returning the rest?", "Must every last copy be given up?"),
}


def folders(name: str) -> list[Record]:
    return rows(FOLDERS / f"{name}.jsonl")


def context_of(passage: Record, with_file: bool = True) -> Record:
    title = f"{Path(passage['file']).stem}: {passage['heading']}" if with_file else passage["heading"]
    return {"title": title, "sentences": passage["sentences"]}


def labelled(asked: Record, contexts: list[Record], own: Record) -> Record:
    facts = {"supporting_facts": [[own["title"], index] for index in asked["facts"]]} if asked["answer"] else {}
    return {"question": asked["question"], "context": contexts, "answer": asked["answer"], **facts}


def of_whole_folders(name: str) -> Iterator[Record]:
    for folder in folders(name):
        contexts = list(map(context_of, folder["passages"]))
        yield from (labelled(asked, contexts, contexts[asked["passage"]]) for asked in folder["questions"])


def nearest(question: str, contexts: list[Record]) -> list[Record]:
    stems = [text_stems(" ".join([one["title"], *one["sentences"]])) for one in contexts]
    return [contexts[at] for at in bm25_scores(stems, text_stems(question)).argsort(descending=True, stable=True)]


def among_neighbours(folder: Record, generator: Random) -> Iterator[Record]:
    """Each question with its passage and up to two that tempt; and a few with those alone."""
    has_own_headings = len({passage["heading"] for passage in folder["passages"]}) == len(folder["passages"])
    for asked in folder["questions"]:
        # A question that names its file needs the file's name.
        named = text_stems(asked["question"]) & text_stems(Path(folder["passages"][asked["passage"]]["file"]).stem)
        with_file = bool(named) or not has_own_headings or generator.random() > _WITHOUT_FILE_NAME
        contexts = [context_of(passage, with_file) for passage in folder["passages"]]
        own = contexts.pop(asked["passage"])
        others = nearest(asked["question"], contexts)
        read = [own, *others[: generator.choice([0, 0, 1, 1, 2])]]
        yield labelled(asked, generator.sample(read, len(read)), own)
        if asked["answer"] and generator.random() < _WITHOUT_EVIDENCE:
            yield {"question": asked["question"], "context": others[: generator.randint(1, 2)], "answer": ""}


def contracts(part: str, generator: Random) -> Iterator[Record]:
    """Each statement with its evidence, or where the contract is silent, with the sentences nearest to it."""
    path = Path(locate(f"documents/contract_nli/{part}.json.gz"))
    for contract in json.loads(gzip.decompress(path.read_bytes()))["documents"]:
        sentences = [" ".join(contract["text"][start:end].split()) for start, end in contract["spans"]]
        for name, judged in contract["annotation_sets"][0]["annotations"].items():
            wording = generator.randrange(len(CONTRACT_QUESTIONS[name]))
            question, evidence = CONTRACT_QUESTIONS[name][wording], judged["spans"]
            alone = [{"title": "", "sentences": [text], "at": at} for at, text in enumerate(sentences)]
            shown = sorted({*evidence, *(one["at"] for one in nearest(question, alone)[: 1 if evidence else 3])})
            if sum(len(sentences[at]) for at in shown) <= _LONGEST_EVIDENCE:
                answer = ("yes" if (judged["choice"] == "Entailment") != wording else "no") if evidence else ""
                own = {"title": "", "sentences": [sentences[at] for at in shown]}
                yield labelled(
                    {"question": question, "answer": answer, "facts": map(shown.index, evidence)}, [own], own
                )


def write(name: str, records: Iterable[Record]) -> None:
    questions = list(records)
    write_json_lines(OUT / f"{name}.jsonl", questions)
    print(f"{name}: {len(questions):,} questions")


def main() -> None:
    generator, taught = Random(0), [folder for name in TRAINING for folder in folders(name)]
    write("folders-train", (record for folder in taught for record in among_neighbours(folder, generator)))
    write("folders-validation", of_whole_folders("validation"))
    write("folders-test", of_whole_folders("test"))
    write("contracts", contracts("train_first50", Random(0)))


if __name__ == "__main__":
    main()
