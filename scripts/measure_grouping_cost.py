"""What does grouping cost in time and memory, beside finding the opinions?

    HIER_HF_DATA=path/to/data python scripts/measure_grouping_cost.py 10000 100000

The model reads the 524 test reviews of `app_reviews`. Their quotes stand for those of more reviews, with the words of
each copy shuffled so that none is a repeat, which is the worst case. Times are those of the processor.
"""

import argparse
import resource
import time
from collections import Counter
from itertools import cycle, islice
from random import Random

import hier_hf
from hier_hf.data.public_data import locate
from hier_hf.models.common.reviews import findings_in
from hier_hf.reports.topics import Remark, find_topics


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("reviews", type=int, nargs="+")
    pipe, generator = hier_hf.load("hag-moe"), Random(0)
    texts = list(hier_hf.read_records("hier-document", locate("documents/app_reviews/test.jsonl.gz"))["text"])
    start, results = time.process_time(), pipe(texts)
    finding, before = (time.process_time() - start) / len(texts), peak_megabytes()
    for size in parser.parse_args().reviews:
        counts = Counter(
            Remark(" ".join(generator.sample(words, len(words))), one.get("term", ""), one.get("kind", ""))
            for result in islice(cycle(results), size)
            for one in findings_in(result)
            for words in [one["quote"]["text"].split()]
        )
        start = time.process_time()
        find_topics(counts, pipe.theme_space)
        seconds = time.process_time() - start
        print(
            f"{size:,} reviews, {len(counts):,} distinct quotes: {seconds:.0f} s, which is "
            f"{seconds / (size * finding):.0%} of the finding; {peak_megabytes() - before:.0f} MB more at the peak",
            flush=True,
        )


if __name__ == "__main__":
    main()
