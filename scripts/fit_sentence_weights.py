"""Fit the weights by which `section-led` chooses a paper's key sentences, and print them.

    python scripts/fit_sentence_weights.py papers/pmc_trials/train.jsonl.gz

A sentence is worth the share of its words, and of its pairs of words, that the abstract has too. A ridge regression
predicts the mean of the two.
"""

import argparse
import re
from itertools import pairwise

from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import Ridge

from hier_hf import SectionLEDConfig, read_records
from hier_hf.models.common.sentences import collapse
from hier_hf.models.section_led.selection import describe_sentences, find_back_matter, role_of


def worth(sentence: str, summary: str) -> float:
    """A few words are added to its length, so that a scrap which the abstract happens to hold is worth little."""
    own, wanted = (re.findall(r"\w+", text.lower()) for text in (sentence, summary))
    shared = len(set(own) & set(wanted)) + len(set(pairwise(own)) & set(pairwise(wanted)))
    return shared / (2 * len(own) + 6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("papers", help="papers with their abstracts")
    parser.add_argument("--count", type=int, default=400, help="how many of them to learn from")
    options, config = parser.parse_args(), SectionLEDConfig()
    features, targets = [], []
    papers = read_records("section-led", options.papers)
    for paper in papers.select(range(min(options.count, len(papers)))):
        headings = [section["heading"] for section in paper["sections"]]
        roles = [role_of(one, config.role_patterns, config.boilerplate_pattern, config.roles[-1]) for one in headings]
        is_back = find_back_matter(headings, roles, config.boilerplate_pattern)
        texts = ["" if back else collapse(part["text"]) for part, back in zip(paper["sections"], is_back, strict=True)]
        for sentence in describe_sentences(paper.get("title") or "", texts, roles):
            features.append(sentence.features)
            targets.append(worth(texts[sentence.section][slice(*sentence.span)], paper["summary"]))
    names = DictVectorizer(sparse=False)
    fitted = Ridge(fit_intercept=False).fit(names.fit_transform(features), targets)
    print({name: round(float(weight), 3) for name, weight in zip(names.feature_names_, fitted.coef_, strict=True)})


if __name__ == "__main__":
    main()
