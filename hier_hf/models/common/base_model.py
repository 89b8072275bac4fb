"""What every architecture does alike: starting from a backbone, initialising, and saving as remote code."""

import os
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import torch
from safetensors import SafetensorError
from torch import Tensor, nn
from transformers import AutoModel, PreTrainedModel
from typing_extensions import Self

from .backbones import load_encoder, refuse_decoder, use_near_attention
from .base_config import HierConfig
from .base_pipeline import HierPipeline
from .base_processor import HierProcessor
from .errors import InputError
from .forward_options import encoder_states, last_states
from .saving import ShipsOwnCode, class_reference, copy_source, defining_class, staged, write_endpoint_files

_WEIGHT_FILES = r"model(-\d+-of-\d+)?\.safetensors(\.index\.json)?"
# The stock task under which the Hub lists a model that serves this Auto class. Any other is a text classifier.
_HUB_TASKS = {"AutoModelForQuestionAnswering": "question-answering", "AutoModelForSeq2SeqLM": "summarization"}


class HierModel(ShipsOwnCode, PreTrainedModel):
    """A pretrained `backbone` under layers of our own.

    A subclass builds its layers and calls `post_init`. Its `forward` returns `loss`, the whole objective, and
    `loss_terms`, the weighted parts that add up to it. The layer whose size follows the labels is `classifier`.
    The decorator `with_usual_options` gives that `forward` the options of transformers, such as `return_dict`.
    """

    config: HierConfig
    processor_class: ClassVar[type[HierProcessor]]
    pipeline_class: ClassVar[type[HierPipeline]]
    auto_classes: ClassVar[tuple[str, ...]] = ("AutoModel", "AutoModelForSequenceClassification")
    parameter_groups: ClassVar[tuple[str, ...]] = ("backbone", "head")
    has_own_adapters: ClassVar[bool] = False
    # The children whose weights were loaded or have been saved, so that an adapter can do without them.
    stored_layers: frozenset[str] = frozenset()
    adapters_checked = False

    supports_gradient_checkpointing = True
    _supports_sdpa = True
    # Our losses are means. Without this, Trainer takes them for sums and leaves out the division for accumulation.
    accepts_loss_kwargs = False

    def __init__(self, config: HierConfig, backbone: nn.Module | None = None) -> None:
        config.check()  # Keywords of `from_pretrained` are set after the configuration has checked itself.
        super().__init__(config)
        config.label2id = {label: index for index, label in config.id2label.items()}
        config.architectures = [self._shipped_class().__name__]
        self.backbone: Any = AutoModel.from_config(config.text_config) if backbone is None else backbone
        if getattr(self.backbone, "pooler", None) is not None:
            self.backbone.pooler = None  # It would get no gradient, which stops distributed training.
        use_near_attention(self.backbone)

    @classmethod
    def from_backbone(cls, name: str | os.PathLike[str], **config: Any) -> Self:
        """Start a model on the pretrained encoder `name`, a Hub id or a folder. `config` sets configuration fields."""
        backbone = load_encoder(name, config.get("attn_implementation"), config.get("backbone_layers"))
        model = cls(cls.config_class.from_settings(text_config=backbone.config, **config), backbone)
        if model.reads_first_token:
            refuse_decoder(backbone, name)
        return model

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        """As in transformers, but weights that are missing or left over are an error, not a warning.

        With `ignore_mismatched_sizes=True`, as for a new head, the layers that the weights do not fit start afresh.
        """
        wants_report, lenient = kwargs.pop("output_loading_info", False), kwargs.get("ignore_mismatched_sizes")
        kwargs = {"use_kernels": False, **kwargs, "output_loading_info": True, "ignore_mismatched_sizes": True}
        try:
            model, report = super().from_pretrained(pretrained_model_name_or_path, *args, **kwargs)
        except SafetensorError as error:
            raise InputError(f"the weights are damaged or incomplete ({error}). Copy them again.") from error
        faults = [
            *(f"{key} is missing" for key in report["missing_keys"]),
            *(f"{key} has another shape" for key, *_ in report["mismatched_keys"]),
            *(f"{key} is left over" for key in report["unexpected_keys"]),
        ]
        if faults and not lenient:
            raise InputError(
                f"the weights do not fit the configuration: {min(faults)}. To start such layers afresh, use "
                "`hier-hf train --from`, or pass ignore_mismatched_sizes=True."
            )
        model._note_stored([*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])])
        return (model, report) if wants_report else model

    def load_state_dict(self, *args: Any, **kwargs: Any) -> Any:
        report = super().load_state_dict(*args, **kwargs)
        self._note_stored(report.missing_keys)
        return report

    def _note_stored(self, but_for_weights: Iterable[str] = ()) -> None:
        self.stored_layers |= self._modules.keys() - {key.partition(".")[0] for key in but_for_weights}

    @property
    def dtype(self) -> torch.dtype:
        """A replica in `DataParallel` has weights, but lists no parameters for transformers to look at."""
        is_replica = getattr(self, "_is_replica", False)
        return self.get_input_embeddings().weight.dtype if is_replica else super().dtype

    @property
    def reads_first_token(self) -> bool:
        """Whether it takes the state of a text's first token for the whole text, as no decoder allows."""
        return True

    def needs_labels(self, inputs: Mapping[str, Any]) -> bool:
        """Whether a training batch that has no `labels` must have lost them, since it has the other targets."""
        return False

    def inner_states(self, inputs: Mapping[str, Any], with_attentions: bool) -> dict[str, Any]:
        """What `output_hidden_states` and `output_attentions` add to the output of `forward(**inputs)`."""
        if isinstance(self.backbone, PreTrainedModel):
            return encoder_states(self.backbone, inputs, with_attentions)
        return last_states(self, inputs)

    @classmethod
    def _shipped_class(cls) -> type:
        return defining_class(cls, "processor_class")

    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if (initialize := getattr(module, "initialize_own_parameters", None)) is not None:
            initialize()

    def get_input_embeddings(self) -> Any:
        return self.backbone.get_input_embeddings()

    def set_input_embeddings(self, embeddings: nn.Module) -> None:
        self.backbone.set_input_embeddings(embeddings)

    def parameter_group(self, name: str) -> str:
        """Which of `parameter_groups` gives the parameter `name` its learning rate. A group may be empty."""
        return "backbone" if name.startswith("backbone.") else "head"

    def parameter_counts(self) -> dict[str, int]:
        """The number of parameters in each part of the model."""
        counts = {name: sum(map(Tensor.numel, part.parameters())) for name, part in self.named_children()}
        return {name: count for name, count in counts.items() if count}

    def inherited_weights(self, start: Any) -> dict[str, Tensor]:
        """Those weights of the trained model `start` that mean the same here, wherever their shapes fit."""
        return start.state_dict()

    def schedule_batch(self, batch: Mapping[str, Any], progress: float) -> Mapping[str, Any]:
        """A training batch as it should be once the share `progress` of the run has passed. `HierTrainer` calls it."""
        return batch

    def count_targets(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """For each loss term that is a mean over targets, how many of them `batch` holds.

        `HierTrainer` weights by these counts, so that a batch gives the same gradient however it is divided.
        """
        raise NotImplementedError

    def logged_counts(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """What `HierTrainer` adds up over the training batches for each line of its log, by name."""
        return {}

    def save_pretrained(
        self, save_directory: str | os.PathLike[str], is_main_process: bool = True, **kwargs: Any
    ) -> None:
        """Save the weights, the configuration, and the code that loads them where this package is not installed."""
        shipped = self._shipped_class()
        if shipped is not type(self):
            warnings.warn(f"The saved folder holds the code of {shipped.__name__}, not of its subclass.", stacklevel=2)
        self.config.auto_map = {
            "AutoConfig": class_reference(self.config_class),
            "AutoProcessor": class_reference(self.processor_class),
            **dict.fromkeys(self.auto_classes, class_reference(shipped)),
        }
        pipelines = [self.pipeline_class] if hasattr(self, "pipeline_class") else []
        hub_task = _HUB_TASKS.get(self.auto_classes[-1], "text-classification")
        self.config.custom_pipelines = {
            pipeline.task_name: {"impl": class_reference(pipeline), "pt": ["AutoModel"], "aliases": [hub_task]}
            for pipeline in pipelines
        }
        self._note_stored()
        if not is_main_process:
            super().save_pretrained(save_directory, is_main_process=False, **kwargs)
            return
        with staged(save_directory, None if kwargs.get("variant") else _WEIGHT_FILES) as stage:
            copy_source(shipped, stage)
            for pipeline in pipelines:
                write_endpoint_files(stage, save_directory, pipeline.task_name)
            super().save_pretrained(stage, **kwargs)
            if shipped is not type(self):
                # The Auto classes choose among the heads of one model type by this name.
                self.config.architectures = [shipped.__name__]
                self.config.save_pretrained(stage)
