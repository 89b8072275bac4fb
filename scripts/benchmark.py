"""Time each model beside its peer, in one run, interleaved, from records to results.

    HIER_HF_DATA=path/to/data python scripts/benchmark.py [NAME ...]

Heads have random weights, which cost what trained ones do. Run it with nothing else running.
"""

import argparse
import copy
import multiprocessing
import os
import resource
import statistics
import tempfile
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification, AutoTokenizer

import hier_hf

MINILM, BERT = "sentence-transformers/all-MiniLM-L6-v2", "google-bert/bert-base-uncased"
BART = "facebook/bart-base"
ROUNDS = 3


def records(architecture: str, path: str) -> list[dict[str, Any]]:
    return hier_hf.read_records(architecture, Path(os.environ["HIER_HF_DATA"], path)).to_list()


def start(model_class: Any, backbone: str, **config: Any) -> Any:
    model = model_class.from_backbone(backbone, **config).eval()
    return model.pipeline_class(model, model.processor_class.from_backbone(backbone, model.config), device="cpu")


def race(contenders: Mapping[str, Callable[[], object]], inference: bool = True) -> list[float]:
    """Print and give the median seconds of each contender."""
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(ROUNDS):
        for name, run in contenders.items():
            began = time.perf_counter()
            with torch.inference_mode(inference):
                run()
            seconds[name].append(time.perf_counter() - began)
    for name, times in seconds.items():
        print(f"  {name}: {statistics.median(times):.2f} s ({min(times):.2f} to {max(times):.2f})")
    return [statistics.median(times) for times in seconds.values()]


def aspect_head() -> None:
    """HAG-MoE on BERT-base, restaurants test: the share of prediction time that is not the encoder's."""
    pipe, inside = start(hier_hf.HAGMoEModel, BERT), [0.0]
    reviews = [
        review for review in records("hag-moe", "absa/semeval14_xml/Restaurants_Test_Gold.xml") if review["aspects"]
    ]
    pipe.model.backbone.register_forward_pre_hook(lambda *_: inside.append(-time.perf_counter()))
    pipe.model.backbone.register_forward_hook(lambda *_: inside.append(inside.pop() + time.perf_counter()))
    began = time.perf_counter()
    pipe(reviews)
    whole = time.perf_counter() - began
    print(f"  {whole:.2f} s, of which outside the encoder: {1 - sum(inside) / whole:.1%}")


def aspect_training() -> None:
    """HAG-MoE on MiniLM-L6, restaurants: 40 steps in float32 with nothing frozen, for the peak memory."""
    pipe, reviews = (
        start(hier_hf.HAGMoEModel, MINILM),
        records("hag-moe", "absa/semeval14_xml/Restaurants_Train_v2.xml"),
    )
    with tempfile.TemporaryDirectory() as folder:
        arguments = hier_hf.HierTrainingArguments(
            folder, max_steps=40, per_device_train_batch_size=16, use_cpu=True, disable_tqdm=True
        )
        hier_hf.HierTrainer(pipe.model, arguments, train_dataset=reviews, processing_class=pipe.processor).train()


def utterances() -> None:
    """The utterance transformer on MiniLM-L6, MELD test, against padding 8 dialogues' utterances to the longest."""
    dialogues = records("hier-utterance", "dialogue/meld/test_sent_emo.csv")
    pipe = start(hier_hf.HierUtteranceModel, MINILM, layout="utterance", labels=list("abcdefg"))
    peer = start(hier_hf.HierUtteranceModel, MINILM, layout="utterance", labels=list("abcdefg"))

    def encode_padded(input_ids: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        rows = zip(input_ids, lengths, strict=True)
        texts = [text for ids, sizes in rows for text in ids[: sizes.sum()].split(sizes[sizes > 0].tolist())]
        padded = torch.nn.utils.rnn.pad_sequence(texts, batch_first=True)
        return peer.model.utterance_norm(peer.model.backbone(padded, padded > 0).last_hidden_state[:, 0])

    def in_file_order() -> None:
        for first in range(0, len(dialogues), 8):
            examples = peer.processor.encode(peer.processor.check_all(dialogues[first : first + 8]))
            peer.postprocess({"examples": examples, "outputs": peer.model(**peer.processor.collate(examples))})

    peer.model.encode_utterances = encode_padded
    ours, theirs = race({"ours": lambda: pipe(dialogues), "padded": in_file_order})
    print(f"  ratio: {theirs / ours:.2f}")


def streaming() -> None:
    """One more utterance in a live conversation, on MiniLM-L6: round the 1,000th against round the 100th."""
    pipe = start(hier_hf.HierUtteranceModel, MINILM, layout="utterance", causal=True, labels=list("abcdefg"))
    messages = [message for record in records("hier-utterance", "dialogue/swda/test") for message in record["messages"]]
    early, late = pipe.stream(), pipe.stream()
    for index, message in enumerate(messages[:952]):
        late.add(message)
        if index >= 900:
            early.add(message)
    # Each round adds the same 32 utterances to both, which is one cycle of the context window.
    turns = [iter(messages[952:]), iter(messages[952:])]
    first, second = race(
        {
            "32 utterances, between the 53rd and the 148th": lambda: [early.add(next(turns[0])) for _ in range(32)],
            "32 utterances, between the 953rd and the 1,048th": lambda: [late.add(next(turns[1])) for _ in range(32)],
        }
    )
    print(f"  ratio: {second / first:.2f}")


def link_pipeline() -> tuple[Any, list[list[dict[str, Any]]]]:
    """The model of `conversation-gnn/irc`, and the messages of the IRC test logs."""
    edges = ["temporal", "topic", "continuation", "clarification", "addressed"]
    pipe = start(hier_hf.ConversationGNNModel, MINILM, head_width=32, message_tokens=48, edge_types=edges)
    pipe.model.head_was_trained[0] = True
    return pipe, [
        [message | {"links": None} for message in log["messages"]]
        for log in records("conversation-gnn", "links/irc/test")
    ]


def links() -> None:
    """The GNN with narrow heads on two IRC test logs, against embedding their messages with MiniLM-L6."""
    pipe, logs = link_pipeline()
    encoder, tokenizer = AutoModel.from_pretrained(MINILM), AutoTokenizer.from_pretrained(MINILM)

    def embed() -> None:
        """As sentence-transformers does: sorted by length, 32 at a time. It is cut where ours is."""
        texts = sorted((message["text"] for log in logs[:2] for message in log), key=len)
        for first in range(0, len(texts), 32):
            batch = tokenizer(
                texts[first : first + 32], padding=True, truncation=True, max_length=48, return_tensors="pt"
            )
            mask = batch["attention_mask"][..., None]
            (encoder(**batch).last_hidden_state * mask).sum(1) / mask.sum(1)

    ours, theirs = race({"ours, 3,000 messages": lambda: pipe(logs[:2]), "MiniLM-L6": embed})
    print(f"  ratio: {theirs / ours:.2f}")


def long_log() -> None:
    """The GNN with narrow heads on one log of 10,000 messages, against the same messages as ten logs of 1,000."""
    pipe, logs = link_pipeline()
    parts = [log[:1000] for log in logs]
    whole = [message for part in parts for message in part]
    short, long = race({"ten of 1,000": lambda: list(map(pipe, parts)), "one of 10,000": lambda: pipe(whole)})
    print(f"  10,000 messages take {10 * long / short:.1f} times as long as 1,000")


def long_text(tokenizer: Any, tokens: int) -> str:
    """Film reviews end to end, a paragraph each, to about `tokens`."""
    text = "\n\n".join(review["text"] for review in records("hier-document", "documents/polarity_v2/test.jsonl.gz"))
    text = text[: 6 * tokens]
    return text[: tokenizer(text, return_offsets_mapping=True, verbose=False)["offset_mapping"][tokens - 2][1]]


def documents() -> None:
    """A document of 4,096 tokens at base size, in windows of 128, against two encoders for long text."""
    tokenizer = AutoTokenizer.from_pretrained(BERT)
    config = hier_hf.HierDocumentConfig(text_config=AutoConfig.from_pretrained(BERT), window_tokens=128)
    model = hier_hf.HierDocumentModel(config).eval()
    pipe = model.pipeline_class(model, model.processor_class.from_backbone(BERT, config), device="cpu")
    text = long_text(tokenizer, 4096)
    longformer, modernbert = (
        AutoModelForSequenceClassification.from_config(AutoConfig.for_model(kind, **sizes)).eval()
        for kind, sizes in [("longformer", {"max_position_embeddings": 4098}), ("modernbert", {})]
    )

    def read_with(peer: Any) -> Any:
        return peer(tokenizer(text, truncation=True, max_length=4096, return_tensors="pt")["input_ids"])

    peers = {"Longformer-base": lambda: read_with(longformer), "ModernBERT-base": lambda: read_with(modernbert)}
    ours, *theirs = race({"ours": lambda: pipe(text), **peers})
    print(f"  ratios: {theirs[0] / ours:.2f} and {theirs[1] / ours:.2f}")


def long_document() -> None:
    """The document transformer on MiniLM-L6, in windows of 128: 100,000 tokens against 10,000."""
    pipe = start(hier_hf.HierDocumentModel, MINILM, window_tokens=128)
    short, long = (long_text(pipe.processor.tokenizer, tokens) for tokens in (10_000, 100_000))
    first, second = race({"10,000": lambda: pipe(short), "100,000": lambda: pipe(long)})
    print(f"  ratio: {second / first:.2f}")


def long_paper(tokens: int) -> dict[str, Any]:
    """Five sections, filled with the text of real papers to more than `tokens`."""
    papers = records("section-led", "papers/pmc_trials/test.jsonl.gz")[:10]
    text = " ".join(section["text"] for paper in papers for section in paper["sections"])
    headings, size = ["Introduction", "Methods", "Results", "Discussion", "Conclusion"], 2 * tokens
    return {"sections": [{"heading": name, "text": text[n * size :][:size]} for n, name in enumerate(headings)]}


def led_encoder() -> None:
    """The encoder at 4,096 tokens, base size, window 1,024, against stock LED with peft's LoRA on the same layers."""
    pipe, single = (start(hier_hf.SectionLEDModel, BART, input_tokens=4096, routing=on) for on in (True, False))
    model, ids = pipe.model, pipe.processor(long_paper(4096))["input_ids"]
    lora = LoraConfig(r=8, lora_alpha=16, target_modules=model.config.encoder_targets)
    stock = get_peft_model(copy.deepcopy(model.backbone.led.encoder), lora).eval()
    is_marker = model.roles_of(ids)[1]
    inputs = {"input_ids": ids.masked_fill(is_marker, 0), "global_attention_mask": (is_marker | (ids == 0)).long()}
    passes = {"ours": lambda: model.encode(ids), "stock LED": lambda: stock(**inputs).last_hidden_state}

    ours, theirs, one = race({**passes, "ours, one expert": lambda: single.model.encode(ids)})
    print(f"  ratio: {theirs / ours:.2f}; six experts against one: {ours / one:.3f}")
    both = {f"{name}, with backward": lambda run=run: run().square().mean().backward() for name, run in passes.items()}
    ours, theirs = race(both, inference=False)
    print(f"  ratio: {theirs / ours:.2f}")


def long_summary() -> None:
    """Summarising 16,384 tokens on BART-base, with four beams and 64 tokens written, for the peak memory."""
    pipe = start(hier_hf.SectionLEDModel, BART)
    sections = pipe(long_paper(16_384), min_new_tokens=64, max_new_tokens=64)["sections"]
    print(f"  tokens of sections read: {sum(section['tokens_read'] for section in sections):,}")


BENCHMARKS = {
    run.__name__: run
    for run in (
        aspect_head,
        aspect_training,
        utterances,
        streaming,
        links,
        long_log,
        documents,
        long_document,
        led_encoder,
        long_summary,
    )
}


def measure(name: str) -> None:
    print(f"{name}: {BENCHMARKS[name].__doc__}")
    BENCHMARKS[name]()
    print(
        f"  peak memory of the process: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(BENCHMARKS)}; all by default")
    names = parser.parse_args().names or list(BENCHMARKS)
    if "HIER_HF_DATA" not in os.environ or not set(names) <= set(BENCHMARKS):
        parser.error(f"set HIER_HF_DATA to the data folder, and choose names from: {', '.join(BENCHMARKS)}")
    print(f"torch {torch.__version__}, {torch.get_num_threads()} threads, float32", flush=True)
    for name in names:
        # A process each, so that the peak memory is that benchmark's own.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            pool.submit(measure, name).result()


if __name__ == "__main__":
    main()
