"""Hierarchical text models, native to Hugging Face.

The names here are the public ones. Importing the package registers its models with the Auto classes and `pipeline`.
The names that need more libraries than that, such as datasets, are imported when they are first used.
"""

from importlib import import_module, metadata
from typing import TYPE_CHECKING, Any

from .models.common.errors import InputError
from .models.conversation_gnn.configuration_conversation_gnn import ConversationGNNConfig
from .models.conversation_gnn.modeling_conversation_gnn import ConversationGNNModel
from .models.conversation_gnn.processing_conversation_gnn import ConversationGNNProcessor
from .models.hag_moe.configuration_hag_moe import HAGMoEConfig
from .models.hag_moe.experts import GroupedExperts
from .models.hag_moe.modeling_hag_moe import HAGMoEModel
from .models.hag_moe.processing_hag_moe import HAGMoEProcessor
from .models.hag_moe.routers import GroupExpertRouter, PolarityGroupRouter
from .models.hier_document.configuration_hier_document import HierDocumentConfig
from .models.hier_document.modeling_hier_document import HierDocumentModel
from .models.hier_document.modeling_hier_document_pretraining import HierDocumentForPreTraining
from .models.hier_document.modeling_hier_document_qa import HierDocumentForQuestionAnswering
from .models.hier_document.processing_hier_document import HierDocumentProcessor
from .models.hier_document.processing_hier_document_pretraining import HierDocumentPreTrainingProcessor
from .models.hier_document.processing_hier_document_qa import HierDocumentQuestionProcessor
from .models.hier_utterance.configuration_hier_utterance import HierUtteranceConfig
from .models.hier_utterance.modeling_hier_utterance import HierUtteranceModel
from .models.hier_utterance.processing_hier_utterance import HierUtteranceProcessor
from .models.registration import register_with_transformers as _register
from .models.section_led.configuration_section_led import SectionLEDConfig
from .models.section_led.modeling_section_led import SectionLEDModel
from .models.section_led.processing_section_led import SectionLEDProcessor
from .pretrained import pretrained  # From here on, the name means the function, and not the folder.

if TYPE_CHECKING:
    from .evaluation.answer_metrics import (
        AnswerExactMatch,
        AnswerF1,
        JointExactMatch,
        JointF1,
        SupportExactMatch,
        SupportF1,
    )
    from .evaluation.link_metrics import ExactF1, LinkF1, OneToOne, VariationOfInformation
    from .evaluation.metrics import Accuracy, LabelledSpanF1, MacroF1, MicroF1, SpanF1, TripletF1, WeightedF1
    from .evaluation.model_metrics import BertScore, Factuality
    from .evaluation.regression_metrics import Pearson, RSquared
    from .evaluation.summary_metrics import Rouge1, Rouge2, RougeL, RougeLsum
    from .runs.evaluate import evaluate_model, record_metrics
    from .runs.frames import predict
    from .runs.loading import load
    from .runs.records import read_records
    from .runs.trainer import HierTrainer
    from .training.arguments import HierTrainingArguments
    from .training.lora import lora_config

_LAZY_NAMES = {
    "evaluation.answer_metrics": "AnswerExactMatch AnswerF1 JointExactMatch JointF1 SupportExactMatch SupportF1",
    "evaluation.link_metrics": "ExactF1 LinkF1 OneToOne VariationOfInformation",
    "evaluation.metrics": "Accuracy LabelledSpanF1 MacroF1 MicroF1 SpanF1 TripletF1 WeightedF1",
    "evaluation.model_metrics": "BertScore Factuality",
    "evaluation.regression_metrics": "Pearson RSquared",
    "evaluation.summary_metrics": "Rouge1 Rouge2 RougeL RougeLsum",
    "runs.evaluate": "evaluate_model record_metrics",
    "runs.frames": "predict",
    "runs.loading": "load",
    "runs.records": "read_records",
    "runs.trainer": "HierTrainer",
    "training.arguments": "HierTrainingArguments",
    "training.lora": "lora_config",
}
__version__ = metadata.version("hier-hf")
__all__ = [
    "Accuracy",
    "AnswerExactMatch",
    "AnswerF1",
    "BertScore",
    "ConversationGNNConfig",
    "ConversationGNNModel",
    "ConversationGNNProcessor",
    "ExactF1",
    "Factuality",
    "GroupExpertRouter",
    "GroupedExperts",
    "HAGMoEConfig",
    "HAGMoEModel",
    "HAGMoEProcessor",
    "HierDocumentConfig",
    "HierDocumentForPreTraining",
    "HierDocumentForQuestionAnswering",
    "HierDocumentModel",
    "HierDocumentPreTrainingProcessor",
    "HierDocumentProcessor",
    "HierDocumentQuestionProcessor",
    "HierTrainer",
    "HierTrainingArguments",
    "HierUtteranceConfig",
    "HierUtteranceModel",
    "HierUtteranceProcessor",
    "InputError",
    "JointExactMatch",
    "JointF1",
    "LabelledSpanF1",
    "LinkF1",
    "MacroF1",
    "MicroF1",
    "OneToOne",
    "Pearson",
    "PolarityGroupRouter",
    "RSquared",
    "Rouge1",
    "Rouge2",
    "RougeL",
    "RougeLsum",
    "SectionLEDConfig",
    "SectionLEDModel",
    "SectionLEDProcessor",
    "SpanF1",
    "SupportExactMatch",
    "SupportF1",
    "TripletF1",
    "VariationOfInformation",
    "WeightedF1",
    "evaluate_model",
    "load",
    "lora_config",
    "predict",
    "pretrained",
    "read_records",
    "record_metrics",
]


def __getattr__(name: str) -> Any:
    for module, names in _LAZY_NAMES.items():
        if name in names.split():
            return getattr(import_module(f".{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


_register()
