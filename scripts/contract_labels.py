"""Print a ContractNLI file as documents, each labelled with the statements that it entails.

python scripts/contract_labels.py $HIER_HF_DATA/documents/contract_nli/test.json.gz > test.jsonl
"""

import gzip
import json
import sys
from pathlib import Path

if __name__ == "__main__":
    for contract in json.loads(gzip.decompress(Path(sys.argv[1]).read_bytes()))["documents"]:
        judged = contract["annotation_sets"][0]["annotations"]
        entailed = [name for name, one in judged.items() if one["choice"] == "Entailment"]
        print(json.dumps({"id": contract["id"], "text": contract["text"], "label": entailed}))
