import shutil

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModel, BartForConditionalGeneration, Seq2SeqTrainer, Seq2SeqTrainingArguments
from transformers.modeling_outputs import BaseModelOutput

from hier_hf import HierTrainer, HierTrainingArguments, InputError, SectionLEDModel, evaluate_model
from hier_hf.models.section_led.selection import share_budget

from ...support import assert_same, pipeline_of, run_without_package, start
from .papers import SETTINGS, paper, sharp_model

PAPERS = [paper("Introduction", "Methods", "Results"), paper("Results", "Introduction", repeats=3)]


def test_every_path_gives_the_encoder_the_same_roles_and_writes_the_same(bart, tmp_path):
    model, processor = sharp_model(bart)
    routes = []
    model.encoder_layers[0].register_forward_pre_hook(lambda _, given: routes.append(given[2][:2]))
    batch = processor(PAPERS[:1])
    model(**batch)
    generated = model.generate(**batch)
    arguments = Seq2SeqTrainingArguments(
        str(tmp_path), predict_with_generate=True, remove_unused_columns=False, use_cpu=True
    )
    predicted = Seq2SeqTrainer(model, arguments, processor, processing_class=processor).predict(PAPERS[:1]).predictions
    texts = [processor.tokenizer.decode(ids[0], skip_special_tokens=True).strip() for ids in (generated, predicted)]
    assert texts == [pipeline_of(model, processor)(PAPERS[0])["summary_text"]] * 2 != ["", ""]

    roles, global_places = routes[0]
    assert roles.unique_consecutive().tolist() == [5, 0, 1, 2]
    tokens = processor.tokenizer.convert_ids_to_tokens(batch["input_ids"][0, global_places])
    assert tokens == ["<s>", "<sec:intro>", "<sec:methods>", "<sec:results>"]
    torch.testing.assert_close(routes, [routes[0]] * 5)


def test_lengths_round_the_window_do_not_depend_on_their_batch(bart):
    model, processor = sharp_model(bart)
    rows = [processor(paper("Methods", "Results"))["input_ids"][0, 3 : 3 + length] for length in (15, 16, 17)]
    for side in ("right", "left"):
        padded = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=1, padding_side=side)
        torch.testing.assert_close(
            model(padded, padded != 1).logits, torch.cat([model(row[None]).logits for row in rows]), atol=1e-4, rtol=0
        )


@pytest.mark.parametrize("beams", [1, 3])
def test_papers_in_one_batch_get_the_summaries_of_stock_search_one_at_a_time(bart, beams):
    model, processor = sharp_model(bart, generation={"num_beams": beams})
    pipe, stock = pipeline_of(model, processor), []
    for one in PAPERS:
        states = BaseModelOutput(model.encode(**{k: v for k, v in processor(one).items() if k != "labels"}))
        ids = model.backbone.generate(encoder_outputs=states, generation_config=model.generation_config)
        stock.append(processor.tokenizer.decode(ids[0], skip_special_tokens=True).strip())
    assert [result["summary_text"] for result in pipe(PAPERS)] == stock
    assert stock[0] != stock[1]
    assert len(pipe(PAPERS[0], max_new_tokens=3)["summary_text"]) < len(stock[0])


def test_trained_model_loads_whole_or_as_adapters_in_a_new_process(bart, tmp_path):
    model, processor = start(SectionLEDModel, bart, **SETTINGS)
    markers = model.marker_embeddings.weight.clone()
    arguments = HierTrainingArguments(str(tmp_path), max_steps=3, learning_rate=0.05, save_strategy="no", use_cpu=True)
    HierTrainer(model, arguments, train_dataset=PAPERS, processing_class=processor).train()
    assert (model.marker_embeddings.weight - markers).abs().max() > 0.01
    model.eval().generation_config.num_beams = 2
    model.save_pretrained(tmp_path / "whole")
    model.save_adapters(tmp_path / "adapters")
    for name in ("whole", "adapters"):
        processor.save_pretrained(tmp_path / name)
        loaded = AutoModel.from_pretrained(tmp_path / name)
        assert [p.requires_grad for p in loaded.parameters()] == [p.requires_grad for p in model.parameters()]
    sizes = [(tmp_path / name / "model.safetensors").stat().st_size for name in ("adapters", "whole")]
    assert sizes[0] < sizes[1] / 3

    code = f"""
import json
from transformers import pipeline
pipes = [pipeline("paper-summarization", model=name, trust_remote_code=True) for name in ("whole", "adapters")]
papers = {PAPERS!r}
logits = lambda pipe: pipe.model(**pipe.processor(papers)).logits.tolist()
print(json.dumps([[logits(pipe), pipe(papers), pipe.model.generation_config.num_beams] for pipe in pipes]))
"""
    expected = [model(**processor(PAPERS)).logits.tolist(), pipeline_of(model, processor)(PAPERS), 2]
    assert_same(run_without_package(code, tmp_path), [expected] * 2, 1e-5)


def test_adapters_refuse_a_base_that_has_changed_and_follow_one_that_has_moved(bart, tmp_path):
    base = shutil.copytree(bart, tmp_path / "base")
    sharp_model(base)[0].save_adapters(tmp_path / "adapters")
    changed = BartForConditionalGeneration.from_pretrained(bart)
    changed.model.encoder.layers[1].fc1.weight.data += 0.01
    changed.save_pretrained(base)
    with pytest.raises(InputError, match="other weights than these adapters"):
        AutoModel.from_pretrained(tmp_path / "adapters")
    for owner in (AutoModel, SectionLEDModel):
        assert owner.from_pretrained(tmp_path / "adapters", base_name=bart).config.base_name == bart


@pytest.mark.parametrize(
    ("heading", "role"),
    [
        ("2.1 Materials and Methods", "methods"),
        ("RESULTS AND DISCUSSION", "results"),
        ("IV. Conclusion", "conclusion"),
        ("Background", "intro"),
        ("", "other"),
        ("Discussion and Conclusions", "conclusion"),
        ("5 Experimental Setup", "methods"),
        ("5 Experiments", "results"),
        ("2 Background and Related Work", "other"),
        ("Supplementary material", "other"),
        ("Limitations", "discussion"),
    ],
)
def test_headings_get_their_roles(bart, heading, role):
    assert start(SectionLEDModel, bart)[1].role_of(heading) == role


def test_experts_follow_the_configured_roles(bart):
    model, processor = sharp_model(bart, roles=["facts", "rest"], role_patterns=[["facts", "^res"]], rank=3)
    assert model.encoder_layers[0].experts["query"].down.shape == (6, 32)
    assert [part["role"] for part in pipeline_of(model, processor)(PAPERS[1])["sections"]] == ["facts", "rest"]
    with pytest.raises(InputError, match='role_patterns: "other" is none of the roles'):
        sharp_model(bart, roles=["facts", "rest"])


def test_long_paper_loses_boilerplate_and_a_share_of_each_section_but_not_its_conclusion(bart):
    model, processor = sharp_model(bart, input_tokens=200)
    long = paper("Introduction", "Funding", "Methods", "Results", repeats=30)
    long["sections"].append({"heading": "Conclusion", "text": "It is good."})
    sections = pipeline_of(model, processor)(long)["sections"]
    assert processor(long)["input_ids"].shape == (1, 200)
    assert [0 < part["tokens_read"] < part["tokens"] for part in sections] == [True, False, True, True, False]
    assert (sections[1]["tokens_read"], sections[4]["tokens_read"]) == (0, sections[4]["tokens"])


@given(
    st.lists(st.tuples(st.integers(0, 99), st.sampled_from([1.0, 0.3, 4.0]), st.booleans()), min_size=1),
    st.integers(0, 300),
)
def test_budget_is_used_up_and_never_passed(sections, budget):
    sizes, shares, is_boilerplate = zip(*sections, strict=True)
    allowed = share_budget(sizes, shares, is_boilerplate, budget)
    assert all(0 <= given <= size for given, size in zip(allowed, sizes, strict=True))
    assert min(budget, sum(sizes)) - len(sizes) // 2 <= sum(allowed) <= budget


def test_typed_markers_stay_text(bart):
    _, processor = start(SectionLEDModel, bart)
    ids = processor({"sections": [{"heading": "Methods", "text": "Use <sec:results> and </s> here."}]})["input_ids"][0]
    assert ((ids >= processor.first_marker_id).sum(), (ids == processor.tokenizer.eos_token_id).sum()) == (1, 1)
    assert "Use <sec:results> and </s> here." in processor.tokenizer.decode(ids, skip_special_tokens=True)


def test_abstract_never_reaches_the_input(bart):
    _, processor = start(SectionLEDModel, bart)
    abstract = "We show that tea left in a pot goes cold. It takes about an hour in most of the rooms."
    repeated = {"summary": abstract, "sections": [{"heading": "", "text": f"Before. {abstract.upper()} After."}]}
    headed = f"Abstract\n{abstract}\n\n1 Introduction\nBefore. After."
    for record in (repeated, headed):
        assert processor.tokenizer.decode(processor(record)["input_ids"][0]).endswith(" Before. After.</s>")
        assert processor.check(record)["summary"] == abstract


def test_explanation_shares_out_the_attention(bart):
    sections = pipeline_of(*sharp_model(bart))(PAPERS[1], explain=True)["sections"]
    assert 0.6 < sum(part["attention"] for part in sections) < 1
    assert all("predicted_role" in part for part in sections)


def test_empty_summaries_are_counted_and_flagged(bart):
    model, processor = sharp_model(bart, generation={"forced_bos_token_id": 2})
    evaluation = evaluate_model(model, processor, PAPERS)
    assert evaluation.warnings == [
        "Empty summaries: 2 of 2. They score 0. Train for longer.",
        "With 2 labelled items, the intervals are too narrow to rely on.",
    ]
    assert evaluation.scores["rouge1"].value == 0
