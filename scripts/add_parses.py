"""Add spaCy's dependency parse to every message of some conversations. It needs spaCy and en_core_web_sm only.

hier-hf convert conversation-gnn links/stac/test_data.json | python scripts/add_parses.py > test.jsonl
"""

import json
import sys

import spacy

if __name__ == "__main__":
    parser = spacy.load("en_core_web_sm", disable=["ner", "lemmatizer", "tagger", "attribute_ruler"])
    for conversation in map(json.loads, sys.stdin):
        messages = conversation["messages"]
        for message, parsed in zip(messages, parser.pipe(message["text"] for message in messages), strict=True):
            message["dependencies"] = [[word.idx, word.head.idx] for word in parsed]
        print(json.dumps(conversation))
