"""Our encoder against stock LED, BART and peft, and routing against a plain loop."""

import copy

import pytest
import torch
from peft import LoraConfig, get_peft_model
from torch.nn import functional
from transformers import AutoTokenizer, BartForConditionalGeneration, LEDConfig, LEDForConditionalGeneration

from hier_hf import InputError, SectionLEDModel
from hier_hf.models.section_led.routed_encoder import RoutedLoRA, attend_locally, make_band

from ...support import start
from .papers import paper, sharp_model

WINDOW = 16
ALL_TARGETS = ["q_proj", "key", "v_proj", "output"]


@pytest.fixture(scope="module")
def led(bart, tmp_path_factory):
    """A stock LED checkpoint, whose global projections differ from its local ones, as do its layers' windows."""
    folder, tokenizer = tmp_path_factory.mktemp("led"), AutoTokenizer.from_pretrained(bart)
    sizes = {
        f"{side}_{key}": size
        for side in ("encoder", "decoder")
        for key, size in [("layers", 2), ("attention_heads", 2), ("ffn_dim", 48)]
    }
    config = LEDConfig(
        vocab_size=len(tokenizer),
        d_model=32,
        attention_window=[WINDOW, 272],
        dropout=0.0,
        init_std=0.2,
        max_encoder_position_embeddings=1024,
        max_decoder_position_embeddings=32,
        **sizes,
    )
    torch.manual_seed(0)
    model = LEDForConditionalGeneration(config)
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):
            parameter.data.normal_(std=0.2)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def random_batch(model, lengths):
    """Rows with two markers each, and their stock form: embeddings, a mask, and a mask of global tokens."""
    ids = torch.randint(5, 600, (len(lengths), max(lengths)))
    mask = (torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]).long()
    embeddings, is_global = model.backbone.led.shared(ids).detach(), torch.zeros_like(ids)
    is_global[:, 0] = 1
    for row, length in enumerate(lengths):
        for role, place in [(row % 3, 3), (3, length - 2)]:
            ids[row, place], is_global[row, place] = model.config.first_marker_id + role, 1
            embeddings[row, place] = model.marker_embeddings.weight[role].detach()
    return ids, {"inputs_embeds": embeddings, "attention_mask": mask, "global_attention_mask": is_global}


@pytest.mark.parametrize("lengths", [[WINDOW - 1, WINDOW, WINDOW + 1], [127, 128, 129], [530, 40]])
def test_banded_attention_equals_stock_led_in_outputs_and_gradients(led, lengths):
    model, _ = start(SectionLEDModel, led, freeze_base=False)
    stock = LEDForConditionalGeneration.from_pretrained(led).led.encoder
    ids, inputs = random_batch(model, lengths)
    is_token = inputs["attention_mask"].bool()
    ours, theirs = model.encode(ids, is_token)[is_token], stock(**inputs).last_hidden_state[is_token]
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)

    direction = torch.randn_like(ours) / len(ours) ** 0.5
    for states in (ours, theirs):
        (states * direction).sum().backward()
    gradients = [{n: p.grad for n, p in e.layers.named_parameters()} for e in (model.backbone.led.encoder, stock)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=0)


@pytest.mark.parametrize("scale_embedding", [False, True])
def test_converted_bart_equals_bart_when_the_window_covers_the_input(bart, tmp_path, scale_embedding):
    stock = BartForConditionalGeneration.from_pretrained(bart, scale_embedding=scale_embedding)
    stock.save_pretrained(tmp_path)
    AutoTokenizer.from_pretrained(bart).save_pretrained(tmp_path)
    model, processor = start(SectionLEDModel, tmp_path, markers=False, routing=False, role_loss_weight=0)
    batch = processor([paper("Methods"), paper("Results")])
    ours, theirs = model(**batch), stock(**batch)
    torch.testing.assert_close((ours.logits, ours.loss), (theirs.logits, theirs.loss), atol=2e-3, rtol=0)
    positions = model.backbone.led.encoder.embed_positions.weight
    assert torch.equal(positions[66:132], positions[:66])


def test_one_expert_equals_peft_lora(led):
    model, _ = sharp_model(led, routing=False, targets=ALL_TARGETS, attention_window=None, rank=4, alpha=6)
    names = model.config.encoder_targets
    stock = get_peft_model(
        copy.deepcopy(model.backbone.led.encoder), LoraConfig(r=4, lora_alpha=6, target_modules=names)
    )
    for layer, theirs in zip(model.encoder_layers, stock.layers, strict=True):
        for name in names:
            linear = getattr(theirs.self_attn if name == "output" else theirs.self_attn.longformer_self_attn, name)
            linear.lora_A["default"].weight, linear.lora_B["default"].weight = (
                layer.experts[name].down,
                layer.experts[name].up,
            )
    ids, inputs = random_batch(model, [150])
    assert len(names) == 7
    torch.testing.assert_close(model.encode(ids), stock(**inputs).last_hidden_state, atol=2e-4, rtol=0)


def test_each_token_gets_the_expert_of_the_last_marker_before_it(led):
    model, _ = sharp_model(led, attention_window=WINDOW)
    stock = copy.deepcopy(model.backbone.led.encoder)
    ids, inputs = random_batch(model, [2 * WINDOW])
    roles = [5] * 3 + [0] * (2 * WINDOW - 5) + [3] * 2

    def by_hand(lora, its_roles):
        def add(module, arguments, output):
            ranks = [slice(8 * role, 8 * role + 8) for role in its_roles]
            rows = [2 * lora.up[:, own] @ lora.down[own] @ x[0] for own, x in zip(ranks, arguments[0], strict=True)]
            return output + torch.stack(rows)[:, None]

        return add

    for layer, theirs in zip(model.encoder_layers, stock.layers, strict=True):
        assert list(layer.experts) == ["query", "value", "query_global", "value_global"]
        for name, lora in layer.experts.items():
            linear = getattr(theirs.self_attn.longformer_self_attn, name)
            linear.register_forward_hook(by_hand(lora, [5, 0, 3] if name == "query_global" else roles))
    torch.testing.assert_close(model.encode(ids), stock(**inputs).last_hidden_state, atol=2e-4, rtol=0)


def test_experts_and_markers_start_as_stated(bart):
    model, processor = start(SectionLEDModel, bart)
    experts = [module for module in model.modules() if isinstance(module, RoutedLoRA)]
    assert torch.cat([lora.down for lora in experts]).std().item() == pytest.approx(0.02, rel=0.05)
    assert not any(lora.up.any() for lora in experts)
    name = processor.tokenizer(" methods", add_special_tokens=False)["input_ids"]
    torch.testing.assert_close(model.marker_embeddings.weight[1], model.backbone.led.shared.weight[name].mean(0))
    assert {name.split(".")[0] for name, p in model.named_parameters() if not p.requires_grad} == {"backbone"}
    assert not any(p.requires_grad for p in model.backbone.parameters())


def test_role_loss_is_a_tenth_of_the_cross_entropy_at_the_markers(bart):
    model, processor = sharp_model(bart)
    batch = processor(paper("Results", "Introduction"))
    states = model.encode(batch["input_ids"])[batch["input_ids"] >= model.config.first_marker_id]
    expected = 0.1 * functional.cross_entropy(model.role_head(states), torch.tensor([2, 0]))
    torch.testing.assert_close(model(**batch).loss_terms["role"], expected)


def test_checkpointing_and_two_forward_passes_keep_each_roles_gradient(bart):
    def gradients(checkpointing, together):
        torch.manual_seed(0)
        model, processor = sharp_model(bart)
        if checkpointing:
            model.activation_checkpointing_enable()
        losses = (model.train()(**processor(paper(heading))).loss for heading in ("Introduction", "Results"))
        for loss in [sum(losses)] if together else losses:
            loss.backward()
        return {name: p.grad for name, p in model.named_parameters() if p.requires_grad}

    plain = gradients(False, False)
    for arguments in [(False, True), (True, False), (True, True)]:
        torch.testing.assert_close(gradients(*arguments), plain, atol=1e-5, rtol=1e-4)
    present = [True, False, True, False, False, True]  # The title's role is the last.
    for name, gradient in plain.items():
        if ".experts." in name:
            assert (gradient if name.endswith("down") else gradient.T).reshape(6, -1).any(1).tolist() == present
    assert plain["marker_embeddings.weight"].any(1).tolist() == [*present[:5], False]


def test_another_kind_of_backbone_is_refused(backbone):
    with pytest.raises(InputError, match="Give an LED or a BART"):
        SectionLEDModel.from_backbone(backbone)


def test_attention_dropout_is_unbiased_and_its_gradient_follows_the_same_draw():
    inputs = [torch.randn(2, 6, 3, dtype=torch.float64, requires_grad=True) for _ in range(3)]
    global_places = torch.tensor([0])

    def attend(*inputs, dropout=0.25, seed=0):
        torch.manual_seed(seed)
        return attend_locally(*inputs, global_places, make_band(6, global_places, 2), dropout)

    draws = torch.stack([attend(*inputs, seed=seed) for seed in range(1000)])
    torch.testing.assert_close(draws.mean(0), attend(*inputs, dropout=0.0), atol=0.12, rtol=0)
    assert draws.std(0).min() > 0
    assert torch.autograd.gradcheck(attend, inputs, fast_mode=True)
