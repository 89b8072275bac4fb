"""Hierarchical text models, native to Hugging Face.

The names here are the public ones. Importing the package registers its models with the Auto classes and `pipeline`.
"""

from importlib import metadata

from .evaluation.metrics import Accuracy, MacroF1, SpanF1, WeightedF1
from .models.common.errors import InputError
from .models.hag_moe.configuration_hag_moe import HAGMoEConfig
from .models.hag_moe.experts import GroupedExperts
from .models.hag_moe.modeling_hag_moe import HAGMoEModel
from .models.hag_moe.processing_hag_moe import HAGMoEProcessor
from .models.hag_moe.routers import GroupExpertRouter, PolarityGroupRouter
from .models.hier_utterance.configuration_hier_utterance import HierUtteranceConfig
from .models.hier_utterance.modeling_hier_utterance import HierUtteranceModel
from .models.hier_utterance.processing_hier_utterance import HierUtteranceProcessor
from .runs.evaluate import evaluate_model, record_metrics
from .runs.records import read_records
from .tasks import register_with_transformers as _register
from .training.arguments import HierTrainingArguments
from .training.trainer import HierTrainer

__version__ = metadata.version("hier-hf")
__all__ = [
    "Accuracy",
    "GroupExpertRouter",
    "GroupedExperts",
    "HAGMoEConfig",
    "HAGMoEModel",
    "HAGMoEProcessor",
    "HierTrainer",
    "HierTrainingArguments",
    "HierUtteranceConfig",
    "HierUtteranceModel",
    "HierUtteranceProcessor",
    "InputError",
    "MacroF1",
    "PolarityGroupRouter",
    "SpanF1",
    "WeightedF1",
    "evaluate_model",
    "read_records",
    "record_metrics",
]

_register()
