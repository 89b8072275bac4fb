"""The section-routed LED: a frozen encoder-decoder, in which each token is adapted by the expert of its section."""

import copy
import inspect
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from transformers import GenerationConfig, GenerationMixin, LEDForConditionalGeneration
from transformers.modeling_outputs import BaseModelOutput
from transformers.utils import GENERATION_CONFIG_NAME, SAFE_WEIGHTS_NAME, ModelOutput, cached_file
from typing_extensions import Self

from ..common.backbones import load_tokenizer, weights_checksum
from ..common.base_model import HierModel
from ..common.classification import NO_TARGET, cross_entropy, label_loss, total_loss
from ..common.errors import InputError, quoted
from ..common.forward_options import with_usual_options
from ..common.tensors import spread
from .bases import load_base
from .configuration_section_led import SectionLEDConfig
from .generation import SharedSourceCache, share_source
from .pipeline_section_led import PaperSummarizationPipeline
from .processing_section_led import SectionLEDProcessor
from .routed_encoder import Route, RoutedLayer, RoutedLoRA, make_band

HUB_OPTIONS = ("cache_dir", "force_download", "local_files_only", "revision", "subfolder", "token")


@dataclass
class SectionLEDOutput(ModelOutput):
    """The output of `SectionLEDModel`.

    Args:
        loss: The whole objective.
        logits: (batch, summary tokens, vocabulary).
        loss_terms: The parts of `loss`: "summary" and, with a role loss, "role".
        role_logits: (batch, tokens, roles), which count at the markers.
        encoder_hidden_states: On request, the encoder's last layer alone, (batch, tokens, width).
        decoder_hidden_states, decoder_attentions, cross_attentions: On request, as in a stock LED.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    loss_terms: dict[str, Tensor] | None = None
    role_logits: Tensor | None = None
    encoder_hidden_states: tuple[Tensor, ...] | None = None
    decoder_hidden_states: tuple[Tensor, ...] | None = None
    decoder_attentions: tuple[Tensor, ...] | None = None
    cross_attentions: tuple[Tensor, ...] | None = None


class SectionLEDModel(HierModel, GenerationMixin):
    """A paper's abstract. Roles and global attention follow from the markers in `input_ids`, on every path.

    `backbone` is a stock LED. Everything that is trained lies beside it. A model that only chooses sentences has
    no layers, and its weights are in its configuration.
    """

    config: SectionLEDConfig
    config_class = SectionLEDConfig
    processor_class = SectionLEDProcessor
    pipeline_class = PaperSummarizationPipeline
    auto_classes = ("AutoModel", "AutoModelForSeq2SeqLM")
    has_own_adapters = True
    _supports_sdpa = False  # The encoder always uses it, and the stock decoder cannot.

    def __init__(self, config: SectionLEDConfig, backbone: LEDForConditionalGeneration | None = None) -> None:
        if not config.writes:
            super().__init__(config, nn.Embedding(1, 1))  # transformers asks a model's device of its first weight.
            self.post_init()
            self._freeze()
            return
        super().__init__(config, LEDForConditionalGeneration(config.text_config) if backbone is None else backbone)
        led, width, roles = self.backbone.led, config.text_config.d_model, len(config.roles)
        self.marker_embeddings = nn.Embedding(roles, width) if config.markers else None
        self.encoder_layers = nn.ModuleList(
            RoutedLayer(config, stock, index >= config.plain_layers) for index, stock in enumerate(led.encoder.layers)
        )
        self.role_head = nn.Linear(width, roles) if config.role_loss_weight else None
        self.decoder_adapters = nn.ModuleDict()
        decoder_rank = config.decoder_rank or config.rank
        for name, module in led.decoder.layers.named_modules():
            if name.rpartition(".")[2] in config.decoder_targets:
                adapter = RoutedLoRA(module, 1, decoder_rank, config.alpha * decoder_rank / config.rank)
                self.decoder_adapters[name.replace(".", "_")] = adapter
                module.register_forward_hook(adapter.add_to_output)
        for layer in led.decoder.layers:
            share_source(layer.encoder_attn)
        self.generation_config = _generation_config(config)
        self.post_init()
        self._freeze()

    def _freeze(self) -> None:
        self.backbone.requires_grad_(self.config.writes and not self.config.freeze_base)
        if self.config.writes and self.marker_embeddings is not None:
            self.marker_embeddings.requires_grad_(not (self.config.freeze_base and self.config.plain_layers))

    @classmethod
    def from_backbone(cls, name: str | os.PathLike[str], **config: Any) -> Self:
        """Start a model on `name`, an LED or a BART. Each marker starts as the mean embedding of its role's name."""
        settings = cls.config_class.from_settings(text_config=cls.config_class.backbone_config(str(name)), **config)
        if not settings.writes:
            return cls(settings)
        base, tokenizer = load_base(name, settings.text_config), load_tokenizer(name, settings.text_config)
        settings.base_name = settings.base_name or str(Path(name).resolve() if Path(name).exists() else name)
        settings.base_checksum, settings.first_marker_id = weights_checksum(base.state_dict()), len(tokenizer)
        model = cls(settings, base)
        if model.marker_embeddings is not None:
            names = tokenizer([f" {role}" for role in settings.roles], add_special_tokens=False)["input_ids"]
            with torch.no_grad():
                model.marker_embeddings.weight.copy_(
                    torch.stack([base.led.shared.weight[ids].mean(0) for ids in names])
                )
        return model

    def roles_of(self, input_ids: Tensor) -> tuple[Tensor, Tensor]:
        """Each token's role, which is that of the last marker before it, and whether it is a marker itself."""
        first = self.config.first_marker_id or self.config.text_config.vocab_size
        is_marker = (input_ids >= first) & self.config.markers
        last_marker = torch.where(is_marker, torch.arange(input_ids.shape[1], device=input_ids.device), -1).cummax(1)[0]
        roles = input_ids.gather(1, last_marker.clamp(min=0)) - first
        return roles.masked_fill(last_marker < 0, len(self.config.roles) - 1), is_marker

    def encode(self, input_ids: Tensor, attention_mask: Tensor | None = None) -> Tensor:
        """The encoder's output, (batch, tokens, width). Each paper goes through it alone, without padding."""
        if not self.config.writes:
            raise InputError(
                "this model chooses sentences, and has no layers to run. Use its pipeline, or for forward and "
                "generate, the ready-made section-led-writer."
            )
        is_token = torch.ones_like(input_ids, dtype=torch.bool) if attention_mask is None else attention_mask.bool()
        roles, is_marker = self.roles_of(input_ids)
        embeddings = self.backbone.led.shared(input_ids.masked_fill(is_marker, 0))
        if self.marker_embeddings is not None:
            embeddings = torch.where(is_marker[..., None], self.marker_embeddings(roles), embeddings)

        places = is_token.cumsum(1) - 1
        is_global = (is_marker | (places == 0)) & is_token
        lengths = is_token.sum(1).tolist()
        papers = map(
            self.encode_paper,
            embeddings[is_token].split(lengths),
            roles[is_token].split(lengths),
            places[is_global].split(is_global.sum(1).tolist()),
        )
        return spread(torch.cat(list(papers)), is_token)

    def encode_paper(self, embeddings: Tensor, roles: Tensor, global_places: Tensor) -> Tensor:
        encoder, length = self.backbone.led.encoder, len(embeddings)
        states = encoder.layernorm_embedding(embeddings + encoder.embed_positions.weight[:length])
        states = nn.functional.dropout(states, encoder.dropout, self.training)
        windows = self.config.text_config.attention_window
        bands = {window: make_band(length, global_places, window) for window in set(windows)}
        for layer, stock, window in zip(self.encoder_layers, encoder.layers, windows, strict=True):
            states = layer(states, stock, Route(roles if self.config.routing else None, global_places, bands[window]))
        return states

    @with_usual_options
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        decoder_input_ids: Tensor | None = None,
        labels: Tensor | None = None,
    ) -> SectionLEDOutput:
        """
        Args:
            input_ids: (batch, tokens), with a marker at the start of each section.
            attention_mask: (batch, tokens). 0 pads.
            decoder_input_ids: By default the start token, followed by `labels` if there are any.
            labels: (batch, summary tokens), with -100 for none.
        """
        states = self.encode(input_ids, attention_mask)
        role_logits = None if self.role_head is None else self.role_head(states)
        logits = self._run_decoder(states, input_ids, attention_mask, decoder_input_ids, labels).logits
        if labels is None:
            return SectionLEDOutput(logits=logits, role_logits=role_logits)

        terms = {"summary": label_loss(logits, labels, self.config)}
        if role_logits is not None:
            roles, is_marker = self.roles_of(input_ids)
            terms["role"] = self.config.role_loss_weight * cross_entropy(role_logits, roles.where(is_marker, NO_TARGET))
        return SectionLEDOutput(total_loss(terms), logits, terms, role_logits)

    def _run_decoder(
        self,
        states: Tensor,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        decoder_input_ids: Tensor | None = None,
        labels: Tensor | None = None,
        **options: bool,
    ) -> Any:
        if decoder_input_ids is None:
            targets = input_ids[:, :1] if labels is None else labels
            decoder_input_ids = self.backbone.prepare_decoder_input_ids_from_labels(targets)
        return self.backbone(
            encoder_outputs=(states,),
            attention_mask=attention_mask,
            decoder_input_ids=decoder_input_ids,
            use_cache=False,
            **options,
        )

    def inner_states(self, inputs: Mapping[str, Any], with_attentions: bool) -> dict[str, Any]:
        """The encoder never forms its attention weights, so only the decoder's are given."""
        states = self.encode(inputs["input_ids"], inputs.get("attention_mask"))
        read = self._run_decoder(states, **inputs, output_hidden_states=True, output_attentions=with_attentions)
        names = ("decoder_hidden_states", "decoder_attentions", "cross_attentions")
        return {"encoder_hidden_states": (states,), **{name: getattr(read, name) for name in names}}

    def _replicate_for_data_parallel(self) -> Any:
        """The decoder's adapters act through hooks, which in a replica would still be those on the first device."""
        raise InputError(
            "this model cannot run in DataParallel. Start the training with torchrun, or choose one GPU with "
            "CUDA_VISIBLE_DEVICES."
        )

    @torch.no_grad()
    def generate(
        self, input_ids: Tensor, attention_mask: Tensor | None = None, labels: Any = None, **options: Any
    ) -> Any:
        """As `GenerationMixin.generate`. `labels` are passed over, so a processor's batch can be given whole."""
        attention_mask = torch.ones_like(input_ids) if attention_mask is None else attention_mask
        return self.decode(self.encode(input_ids, attention_mask), attention_mask, **options)

    def decode(self, states: Tensor, attention_mask: Tensor, **options: Any) -> Any:
        """Generate from the encoder's output."""
        settings = copy.deepcopy(options.pop("generation_config", None) or self.generation_config)
        if options.get("max_length") is not None:
            settings.max_new_tokens = None
        options = settings.update(**options)
        if settings.num_beams == 1:
            settings.length_penalty = settings.early_stopping = None
        if settings.use_cache is not False and not settings.output_attentions and not settings.cache_implementation:
            name = "cache" if "cache" in inspect.signature(self.backbone.forward).parameters else "past_key_values"
            options.setdefault(name, SharedSourceCache(len(states)))
        return self.backbone.generate(
            encoder_outputs=BaseModelOutput(states),
            attention_mask=attention_mask,
            generation_config=settings,
            **options,
        )

    def source_attention(self, states: Tensor, written: Tensor) -> Tensor:
        """The decoder's attention to each of one paper's `states`, over layers, heads and the tokens `written`."""
        outputs = self.backbone.led.decoder(
            written[None, :-1], encoder_hidden_states=states[None], output_attentions=True, use_cache=False
        )
        return torch.stack([layer.float().mean((0, 1, 2)) for layer in outputs.cross_attentions]).mean(0)

    def needs_labels(self, inputs: Mapping[str, Any]) -> bool:
        return inputs.get("decoder_input_ids") is None

    def count_targets(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return {"summary": (batch["labels"] != NO_TARGET).sum(), "role": self.roles_of(batch["input_ids"])[1].sum()}

    def logged_counts(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """The tokens of each role and each expert.

        Without markers the model sees no roles, and every token goes to its one expert.
        """
        is_token = batch.get("attention_mask", torch.ones_like(batch["input_ids"])).bool()
        by_role = self.roles_of(batch["input_ids"])[0][is_token].bincount(minlength=len(self.config.roles))
        roles = {f"tokens_role_{role}": count for role, count in zip(self.config.roles, by_role, strict=True)}
        by_expert = by_role if self.config.routing else [by_role.sum()]
        experts = {f"tokens_expert_{index}": count for index, count in enumerate(by_expert)}
        return {**roles, **experts} if self.config.markers else experts

    def save_adapters(self, save_directory: str | os.PathLike[str]) -> None:
        """Save the markers, experts and heads alone. `from_pretrained` puts them on their base again."""
        before, self.config.adapters_only = self.config.adapters_only, True
        try:
            self.config.check()
            self.save_pretrained(save_directory)
        finally:
            self.config.adapters_only = before

    def save_pretrained(self, save_directory: str | os.PathLike[str], *args: Any, **kwargs: Any) -> None:
        if self.config.adapters_only:
            weights = kwargs.get("state_dict") or self.state_dict()
            kwargs["state_dict"] = {key: value for key, value in weights.items() if not key.startswith("backbone.")}
        super().save_pretrained(save_directory, *args, **kwargs)

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        name, hub_options = pretrained_model_name_or_path, {key: kwargs[key] for key in HUB_OPTIONS if key in kwargs}
        config = kwargs.get("config") or cls.config_class.from_pretrained(name, **hub_options)
        config.base_name = kwargs.get("base_name", config.base_name)
        wants_report = kwargs.pop("output_loading_info", False)
        if config.adapters_only:
            model, report = load_adapters(cls, name, config, **hub_options), {"missing_keys": set[str]()}
            if kwargs.get("dtype") not in (None, "auto"):
                model.to(getattr(torch, str(kwargs["dtype"]).removeprefix("torch.")))
        else:
            model, report = super().from_pretrained(name, *args, output_loading_info=True, **kwargs)
            model._freeze()  # Loading makes every weight trainable.
        return (model, report) if wants_report else model


def _generation_config(config: SectionLEDConfig) -> GenerationConfig:
    base = config.text_config
    tokens = {f"{name}_token_id": getattr(base, f"{name}_token_id") for name in ("bos", "eos", "pad", "decoder_start")}
    # A ban on repeats garbles figures, such as a second "95% CI". `copy_bonus` allows those that the paper has.
    banned = 3 if config.copy_bonus is None else 0
    defaults = {"num_beams": 4, "no_repeat_ngram_size": banned, "max_new_tokens": config.summary_tokens}
    return GenerationConfig(**{**tokens, "forced_bos_token_id": base.bos_token_id, **defaults, **config.generation})


def load_adapters(model_class: Any, name: str | os.PathLike[str], config: SectionLEDConfig, **hub_options: Any) -> Any:
    """The base that `config` names, with the adapters of `name` on it."""
    base = load_base(str(config.base_name), config.text_config)
    if weights_checksum(base.state_dict()) != config.base_checksum:
        raise InputError(
            f"the base {quoted(config.base_name, 200)} has other weights than these adapters were trained on. "
            "Set base_name to a copy of the right ones."
        )
    model = model_class(config, base)
    report = model.load_state_dict(load_file(cached_file(name, SAFE_WEIGHTS_NAME, **hub_options)), strict=False)
    if odd := [key for key in report.missing_keys if not key.startswith("backbone.")] + report.unexpected_keys:
        raise InputError(f"the adapters do not fit the configuration, as {odd[0]} shows. Save them again.")
    if cached_file(name, GENERATION_CONFIG_NAME, _raise_exceptions_for_missing_entries=False, **hub_options):
        model.generation_config = GenerationConfig.from_pretrained(name, **hub_options)
    return model.eval()
