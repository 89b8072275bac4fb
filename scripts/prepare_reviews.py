"""Write the record files that the recipes `hag-moe/pretrained` and `hag-moe/pretrained-multilingual` read.

    HIER_HF_DATA=FOLDER python scripts/prepare_reviews.py

They are made from the model-written and model-labelled reviews in `data/reviews`, and from CEBaB.
"""

import gzip
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from review_markup import MENTION, Clause, Span, parse

from hier_hf.data.formats.reviews.corpora import as_typed
from hier_hf.data.public_data import locate
from hier_hf.models.common.records import Record
from hier_hf.reports.json_files import write_json_lines

REVIEWS = Path(__file__).parent / "data" / "reviews"
OUT = Path("runs", "reviews")
VERDICTS = {
    "+": {"label": "positive", "kind": "praise"},
    "-": {"label": "negative", "kind": "problem"},
    "?": {"label": "negative", "kind": "request"},
    "=": {"label": "neutral"},
}
LABELLED = {"banking77": "documents/banking77", "cfpb_complaints": "documents/cfpb_complaints", "cebab": "absa/cebab"}
CEBAB_TERMS = {
    "food": "food",
    "service": "service|staff|waiter|waitress|server",
    "ambiance": "ambiance|ambience|atmosphere|decor",
    "noise": "noise level|noise",
}


def rows(path: str | Path) -> list[Record]:
    with (gzip.open if str(path).endswith(".gz") else open)(locate(str(path)), "rt", encoding="utf-8") as lines:
        return list(map(json.loads, lines))


def review(text: str, clauses: Iterable[Clause]) -> Record:
    def words(span: Span, key: str = "text") -> Record:
        return {key: text[span[0] : span[1]], "start": span[0], "end": span[1]}

    aspects, implicit = [], []
    for sign, span, terms, opinions in clauses:
        verdict = {"label": "neutral"} if sign == MENTION else {**VERDICTS[sign], "quote": words(span)}
        aspects += [{**words(term, "term"), **verdict, "opinions": list(map(words, opinions))} for term in terms]
        implicit += [] if terms else [words(opinion) | verdict for opinion in opinions or [span]]
    return {"text": text, "aspects": aspects, "implicit": implicit}


def written(*names: str) -> list[Record]:
    return [review(*parse(row["marked"])) for name in names for row in rows(REVIEWS / f"{name}.jsonl")]


def labelled() -> Iterator[Record]:
    """Only ids and offsets are kept here, so the texts come from the data sets."""
    texts = {
        name: {str(row["id"]): row["text"] for row in rows(f"{folder}/train.jsonl.gz")}
        for name, folder in LABELLED.items()
    }
    texts["dmaste"] = {
        f"{path.parent.name}/{index}": as_typed(line.partition("####")[0].split())[0]
        for path in Path(locate("absa/dmaste")).glob("*/train.txt")
        for index, line in enumerate(path.read_text(encoding="utf-8").splitlines())
    }
    for name, by_id in texts.items():
        for row in rows(REVIEWS / f"{name}.jsonl"):
            yield review(by_id[str(row["id"])], (Clause(*clause) for clause in row["clauses"]))


def cebab_aspects() -> Iterator[Record]:
    """CEBaB's workers labelled topics. Where one word alone names a topic, that word gets the label."""
    for row in rows("absa/cebab/train.jsonl.gz"):
        aspects = []
        for topic in row["categories"]:
            found = list(re.finditer(rf"\b({CEBAB_TERMS[topic['category']]})\b", row["text"], flags=re.IGNORECASE))
            if len(found) == 1 and "label" in topic:
                aspects.append({"start": found[0].start(), "end": found[0].end(), "label": topic["label"]})
        if aspects:
            yield {"text": row["text"], "aspects": aspects, "partial": True}


def write(name: str, records: Iterable[Record]) -> None:
    write_json_lines(OUT / f"{name}.jsonl", records)


def main() -> None:
    languages = written("languages")
    other_language = [{"text": one["text"], "other_language": True} for one in languages[::2]]
    write("written", written("software", "services", "products") + other_language)
    write("written-validation", written("hard-validation"))
    write("labelled", labelled())
    write("cebab", cebab_aspects())
    write("languages", languages)


if __name__ == "__main__":
    main()
