"""The public data sets that packaged recipes name: fetching those that may be, and saying where the others are."""

import logging
import os
import tempfile
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

import pooch

from ..models.common.errors import InputError
from .io.hub_data import is_hub_id
from .io.locations import paths_at

logger = logging.getLogger("hier_hf")

GITHUB = "https://raw.githubusercontent.com"
_SAMPLES = Path(__file__).parents[1] / "samples"
_CHECKSUMS = Path(__file__).with_name("checksums")


@dataclass(frozen=True)
class PublicData:
    """One of four says how it is got.

    Args:
        on_github: Its folder there, at a commit. Its files are those of `checksums/NAME.txt`.
        on_hub: The Hub data set that stands in for each of its paths.
        in_archive: The address of a zip file that holds its folder, and the file's SHA-256.
        by_hand: Where to get it, and what to make of it.
    """

    licence: str
    on_github: str | None = None
    on_hub: dict[str, str] = field(default_factory=dict)
    by_hand: str | None = None
    in_archive: tuple[str, str] | None = None


_NONE_STATED = "none stated, so treat it as research only"
_PAPER_LINES = "as {train,validation,test}.jsonl.gz, in any layout of papers that docs/data.md lists"
PUBLIC_DATA = {
    "absa/mams_atsa": PublicData(
        "Apache-2.0", "siat-nlp/MAMS-for-ABSA/cddcdb0f423b3fdb2c76b70744737abed3a00d17/data/MAMS-ATSA/raw"
    ),
    "dialogue/meld": PublicData("GPL-3.0", "declare-lab/MELD/2d2011b409d3ca2d7e94460cd007d434b1d0a102/data/MELD"),
    "links/irc": PublicData(
        "CC BY 4.0", "jkkummerfeld/irc-disentanglement/82ed04f9627a45d0d6f2ec3c8683c88eb408a0d5/data"
    ),
    "links/mudoco": PublicData(
        "CC BY-NC 4.0", "facebookresearch/mudoco/da9f4e798baeb9cc48c460a80384f97560779dcd/jsonlines_output"
    ),
    "documents/imdb": PublicData(
        _NONE_STATED, on_hub={"train.jsonl.gz": "stanfordnlp/imdb:train", "test.jsonl.gz": "stanfordnlp/imdb:test"}
    ),
    "documents/hotpotqa": PublicData(
        "CC BY-SA 4.0",
        on_hub={
            "train_*.json.gz": "hotpotqa/hotpot_qa:distractor:train",
            "train_resplit.json.gz": "hotpotqa/hotpot_qa:distractor:train[200:694]",
            "train_200.json.gz": "hotpotqa/hotpot_qa:distractor:train[:200]",
            "dev_distractor_1100.json.gz": "hotpotqa/hotpot_qa:distractor:validation",
        },
    ),
    "absa/semeval14_xml": PublicData(
        _NONE_STATED, by_hand="Get Restaurants_Train_v2.xml and the two Test_Gold files from SemEval-2014 Task 4"
    ),
    "absa/dmaste": PublicData(
        "MIT", by_hand="Get the folders electronics, beauty, fashion and home from dataset in github.com/NJUNLP/DMASTE"
    ),
    "absa/cebab": PublicData(
        "CC BY 4.0",
        by_hand="Get CEBaB-v1.1.zip from github.com/CEBaBing/CEBaB, and write train_inclusive, dev and test as "
        "{train,validation,test}.jsonl.gz, with id, text, overall (the stars) and categories (category and label)",
    ),
    "absa/sentfin": PublicData("MIT", by_hand="Get SEntFiN.csv from github.com/pyRis/SEntFiN, and gzip it"),
    "absa/newsmtsc": PublicData(
        "MIT",
        by_hand="Get the splits of newsmtsc-rw from github.com/fhamborg/NewsMTSC, as train.jsonl.gz, dev_rw.jsonl and "
        "test_rw.jsonl",
    ),
    "dialogue/sgd": PublicData(
        "CC BY-SA 4.0",
        by_hand="Get train, dev and test from github.com/google-research-datasets/dstc8-schema-guided-dialogue, and "
        "write them as {train,validation,test}.jsonl.gz, with services and messages (speaker, text and a list of acts)",
    ),
    "dialogue/swda": PublicData(
        "GPL-3.0 for this edition; the corpus is reported to be CC BY-NC-SA 3.0",
        by_hand="Get the folders train, val and test from swda_data in github.com/NathanDuran/Switchboard-Corpus",
    ),
    "dialogue/deal_or_no_deal": PublicData(
        "CC BY-NC 4.0",
        by_hand="Get src/data/negotiate/data.txt from github.com/facebookresearch/end-to-end-negotiator, and write its "
        "dialogues, labelled by their outcome and split by scenario, as {train,validation,test}.jsonl",
    ),
    "links/stac": PublicData(
        "research only",
        by_hand="Get train_data.json and test_data.json from data/stac_data in github.com/seq-to-mind/DDP_parsing",
    ),
    "documents/banking77": PublicData(
        "CC BY 4.0",
        by_hand="Get banking_data/train.csv from github.com/PolyAI-LDN/task-specific-datasets, and write it as "
        "train.jsonl.gz, with text and an id such as train/0",
    ),
    "documents/cfpb_complaints": PublicData(
        "free to use",
        by_hand="Get the sample at github.com/ZiyuYan9/consumer_complaints, and write it as train.jsonl.gz, with the "
        "complaint's number as id and its narrative as text",
    ),
    "documents/ag_news": PublicData(
        _NONE_STATED,
        by_hand="Get the test file of AG News (Zhang, Zhao and LeCun 2015), and write a part of it as test.jsonl.gz, "
        "with text and the class's name as label",
    ),
    **{
        f"documents/{name}": PublicData(
            licence,
            by_hand=f"Get {what}, and write it as {{train,validation,test}}.jsonl.gz, in our form of questions",
        )
        for name, licence, what in [
            ("squad2", "CC BY-SA 4.0", "data/dev-v2.0.json from github.com/chrischute/squad"),
            ("boolq", "CC BY-SA 3.0", "the development set of BoolQ (Clark et al. 2019)"),
            ("pubmedqa", "MIT", "the labelled questions of github.com/pubmedqa/pubmedqa"),
        ]
    },
    "documents/polarity_v2": PublicData(
        _NONE_STATED,
        by_hand="Get Pang and Lee's review_polarity.tar.gz (v2.0), and write folds 0 to 6, 7, and 8 to 9 as "
        "{train,validation,test}.jsonl.gz, with text and label (0 or 1)",
    ),
    "documents/hyperpartisan": PublicData(
        "CC BY 4.0",
        by_hand="Get the by-article training set from Zenodo record 1489920, and write a 3:1:1 split of it as "
        "{train,validation,test}.jsonl.gz, with text and label (0 or 1)",
    ),
    "documents/hotpotqa_extra": PublicData(
        "CC BY-SA 4.0",
        by_hand="Get easy.joblib and medium.joblib from hotpotqa_run/data in github.com/salesforce/BOLAA, and write "
        "their questions in HotpotQA's own JSON as train_easy_medium.json.gz",
    ),
    "documents/textbook_subjects": PublicData(
        "CC BY 3.0",
        by_hand="Get the OpenStax books at github.com/philschatz, and write their sections, split by chapter, as "
        "{train,validation,test}.jsonl.gz, with title, text and the book's subject as label",
    ),
    "papers/acl_scisummnet": PublicData(
        "CC BY 4.0; older papers are CC BY-NC-SA 3.0",
        by_hand=f"Get the ScisummNet papers from github.com/WING-NUS/scisumm-corpus, and write them {_PAPER_LINES}",
    ),
    "papers/pmc_trials": PublicData(
        "each paper's own",
        by_hand=f"Get annotations/xml_files from github.com/jayded/evidence-inference, and write them {_PAPER_LINES}",
    ),
    **{
        f"papers/{name}": PublicData("each paper's own", by_hand=f"Get {what}, and write them {_PAPER_LINES}")
        for name, what in [
            ("pmc_trials_more", "those papers of github.com/jayded/evidence-inference that pmc_trials lacks"),
            ("plos", "the papers of allofplos/starter_corpus in github.com/PLOS/allofplos"),
            ("ten_fields", "the papers of SourceXML in github.com/elsevierlabs/OA-STM-Corpus"),
        ]
    },
    **{
        f"links/{name}": PublicData(
            "reported to be CC BY 4.0",
            by_hand=f"Get {what}, and write them as {{train,validation,test}}.jsonl.gz, as conversations with links",
        )
        for name, what in [
            ("slack", "the labelled Slack logs of Chatterjee et al. 2020 from github.com/USIREVEAL/CODI"),
            (
                "ami_replies",
                "the meetings and their adjacency pairs from data/meeting/ami in github.com/bearblog/CoreRank",
            ),
        ]
    },
    "papers/arxiv-dataset": PublicData(
        "each paper's own",
        in_archive=(  # What the loading script of armanc/scientific_papers names, which datasets no longer runs.
            "https://s3.amazonaws.com/datasets.huggingface.co/scientific_papers/1.1.1/arxiv-dataset.zip",
            "82ed30dd7c66a6497eeb3d7c3090c274e9e32c012438f8e0bb3cce3e6c1fcada",
        ),
    ),
}


def locate(location: str) -> str:
    """Where a data path leads: to a bundled sample, to itself, into `HIER_HF_DATA`, to public data or the Hub."""
    if location.startswith("sample:"):
        return str(_SAMPLES / location.removeprefix("sample:"))
    path, root = Path(location).expanduser(), os.environ.get("HIER_HF_DATA")
    for candidate in [path, root / path] if root else [path]:
        if paths_at(candidate):
            return str(candidate)
    if (fetched := fetch(location)) is not None:
        return fetched
    if location == "-" or is_hub_id(location) or path.parent.is_dir():
        return location
    inside = f"nor in HIER_HF_DATA ({root})" if root else "and HIER_HF_DATA is not set"
    raise InputError(f"{location} is not here, {inside}. Give the data's path, or set HIER_HF_DATA to its folder.")


def fetch(location: str) -> str | None:
    """Where a path into one of `PUBLIC_DATA` leads once it is fetched. None for any other path."""
    folder = "/".join(location.split("/")[:2])
    if (data := PUBLIC_DATA.get(folder)) is None:
        return None
    inside = location.removeprefix(folder).strip("/")
    if data.by_hand:
        raise InputError(
            f"{location} is not here, and we cannot fetch it. {data.by_hand}. Put that in {folder}, under the folder "
            f"that HIER_HF_DATA names. Its licence: {data.licence}."
        )
    if inside in data.on_hub:
        logger.warning("%s is read from the Hub's %s. Its licence: %s.", location, data.on_hub[inside], data.licence)
        return data.on_hub[inside]
    if data.in_archive:
        return _from_archive(folder, inside, data.licence, *data.in_archive)
    return _from_github(folder, inside, data) if data.on_github else None


def _from_archive(folder: str, inside: str, licence: str, url: str, checksum: str) -> str:
    """The folder is there whole or not at all, and the archive is not kept."""
    if not (place := pooch.os_cache("hier_hf") / folder).is_dir():
        logger.warning("Fetching %s into %s. Its licence: %s.", url, place, licence)
        pooch.get_logger().setLevel(logging.WARNING)
        place.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=place.parent) as scratch:
            try:
                pooch.retrieve(url, checksum, path=scratch, processor=pooch.Unzip(extract_dir="."))
            except (OSError, ValueError) as error:
                raise _not_fetched(url, error, folder) from None
            if not place.is_dir():  # Another process may have been quicker.
                Path(scratch, place.name).rename(place)
    return str(place / inside)


def _not_fetched(url: str, error: Exception, folder: str) -> InputError:
    cause = "is not the file that we know" if type(error) is ValueError else "could not be fetched"
    return InputError(f"{url} {cause}. Try again, or put it in {folder}, under the folder HIER_HF_DATA names.")


def _from_github(folder: str, inside: str, data: PublicData) -> str | None:
    store = pooch.create(pooch.os_cache("hier_hf") / folder, f"{GITHUB}/{data.on_github}/", retry_if_failed=2)
    store.load_registry(_CHECKSUMS / f"{Path(folder).name}.txt")
    names = [name for name in store.registry if fnmatch(name, inside) or name.startswith(f"{inside}/".lstrip("/"))]
    if not names:
        return None
    if missing := sum(not (store.abspath / name).is_file() for name in names):
        logger.warning(
            "Fetching %s files of %s into %s. Its licence: %s.", missing, folder, store.abspath, data.licence
        )
    pooch.get_logger().setLevel(logging.WARNING)
    for name in names:
        try:
            store.fetch(name)
        except (OSError, ValueError) as error:
            raise _not_fetched(store.get_url(name), error, folder) from None
    return str(store.abspath / inside)
