"""Hierarchical text models, native to Hugging Face.

The names here are the public ones. Importing the package registers its models with the Auto classes and `pipeline`.
"""

from importlib import metadata

from .evaluation.link_metrics import ExactF1, LinkF1, OneToOne, VariationOfInformation
from .evaluation.metrics import Accuracy, MacroF1, SpanF1, WeightedF1
from .models.common.errors import InputError
from .models.conversation_gnn.configuration_conversation_gnn import ConversationGNNConfig
from .models.conversation_gnn.modeling_conversation_gnn import ConversationGNNModel
from .models.conversation_gnn.processing_conversation_gnn import ConversationGNNProcessor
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
    "ConversationGNNConfig",
    "ConversationGNNModel",
    "ConversationGNNProcessor",
    "ExactF1",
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
    "LinkF1",
    "MacroF1",
    "OneToOne",
    "PolarityGroupRouter",
    "SpanF1",
    "VariationOfInformation",
    "WeightedF1",
    "evaluate_model",
    "read_records",
    "record_metrics",
]

_register()
