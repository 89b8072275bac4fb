"""How often is the evidence among the three passages that are read, with the shortlist by words and without?

    HIER_HF_DATA=FOLDER python scripts/measure_retrieval.py validation

The model-written questions that have an answer are put to all the model-written folders and 1,000 pages of textbooks.
"""

import argparse
import sys

import torch
from benchmarks.documents import thousand_pages
from prepare_questions import TRAINING, context_of, folders

from hier_hf.models.common.questions import check_question
from hier_hf.models.common.sentence_encoder import CrossEncoder, SentenceEncoder, load_sentence_encoder
from hier_hf.models.hier_document import retrieval
from hier_hf.runs.recipe_files import load_recipe


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["validation", "test"])
    settings, cpu = load_recipe("hier-document-qa/pretrained").model, torch.device("cpu")
    encoder = SentenceEncoder(*load_sentence_encoder(settings["passage_encoder"], cpu))
    index, asked = (
        retrieval.PassageIndex(encoder, CrossEncoder(settings["reranker"], cpu)),
        folders(parser.parse_args().part),
    )
    written = [
        passage
        for folder in [*asked, *(one for name in TRAINING for one in folders(name))]
        for passage in folder["passages"]
    ]
    contexts = check_question(
        {"question": "?", "context": [*map(context_of, written), *thousand_pages()]}, "en", sys.maxsize
    )["context"]
    cases = [
        (one["question"], folder["passages"][one["passage"]])
        for folder in asked
        for one in folder["questions"]
        if one["answer"]
    ]
    for shortlist in (retrieval.SHORTLIST, sys.maxsize):
        retrieval.SHORTLIST, hits = shortlist, 0
        for question, passage in cases:
            found = retrieval.Retrieval({"question": question, "context": contexts}, index)
            hits += written.index(passage) in [found.owners[at] for at in found.best(settings["passages_read"])[0]]
        print(f"{len(found.passages):,} of {found.found:,} passages encoded: {hits} of {len(cases)}", flush=True)


if __name__ == "__main__":
    main()
