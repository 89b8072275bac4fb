# The public names. Each is imported when it is first used.
from .evaluation.answer_metrics import AnswerExactMatch as AnswerExactMatch
from .evaluation.answer_metrics import AnswerF1 as AnswerF1
from .evaluation.answer_metrics import JointExactMatch as JointExactMatch
from .evaluation.answer_metrics import JointF1 as JointF1
from .evaluation.answer_metrics import SupportExactMatch as SupportExactMatch
from .evaluation.answer_metrics import SupportF1 as SupportF1
from .evaluation.link_metrics import ExactF1 as ExactF1
from .evaluation.link_metrics import LinkF1 as LinkF1
from .evaluation.link_metrics import OneToOne as OneToOne
from .evaluation.link_metrics import VariationOfInformation as VariationOfInformation
from .evaluation.metrics import Accuracy as Accuracy
from .evaluation.metrics import LabelledSpanF1 as LabelledSpanF1
from .evaluation.metrics import MacroF1 as MacroF1
from .evaluation.metrics import MicroF1 as MicroF1
from .evaluation.metrics import Pearson as Pearson
from .evaluation.metrics import RSquared as RSquared
from .evaluation.metrics import SpanF1 as SpanF1
from .evaluation.metrics import TripletF1 as TripletF1
from .evaluation.metrics import WeightedF1 as WeightedF1
from .evaluation.summary_metrics import BertScore as BertScore
from .evaluation.summary_metrics import Factuality as Factuality
from .evaluation.summary_metrics import Rouge1 as Rouge1
from .evaluation.summary_metrics import Rouge2 as Rouge2
from .evaluation.summary_metrics import RougeL as RougeL
from .evaluation.summary_metrics import RougeLsum as RougeLsum
from .models.common.errors import InputError as InputError
from .models.conversation_gnn.configuration_conversation_gnn import ConversationGNNConfig as ConversationGNNConfig
from .models.conversation_gnn.modeling_conversation_gnn import ConversationGNNModel as ConversationGNNModel
from .models.conversation_gnn.processing_conversation_gnn import ConversationGNNProcessor as ConversationGNNProcessor
from .models.hag_moe.configuration_hag_moe import HAGMoEConfig as HAGMoEConfig
from .models.hag_moe.experts import GroupedExperts as GroupedExperts
from .models.hag_moe.experts import GroupExpertRouter as GroupExpertRouter
from .models.hag_moe.experts import PolarityGroupRouter as PolarityGroupRouter
from .models.hag_moe.modeling_hag_moe import HAGMoEModel as HAGMoEModel
from .models.hag_moe.processing_hag_moe import HAGMoEProcessor as HAGMoEProcessor
from .models.hier_document.configuration_hier_document import HierDocumentConfig as HierDocumentConfig
from .models.hier_document.modeling_hier_document import HierDocumentModel as HierDocumentModel
from .models.hier_document.modeling_hier_document_pretraining import (
    HierDocumentForPreTraining as HierDocumentForPreTraining,
)
from .models.hier_document.modeling_hier_document_qa import (
    HierDocumentForQuestionAnswering as HierDocumentForQuestionAnswering,
)
from .models.hier_document.processing_hier_document import HierDocumentProcessor as HierDocumentProcessor
from .models.hier_document.processing_hier_document_pretraining import (
    HierDocumentPreTrainingProcessor as HierDocumentPreTrainingProcessor,
)
from .models.hier_document.processing_hier_document_qa import (
    HierDocumentQuestionProcessor as HierDocumentQuestionProcessor,
)
from .models.hier_utterance.configuration_hier_utterance import HierUtteranceConfig as HierUtteranceConfig
from .models.hier_utterance.modeling_hier_utterance import HierUtteranceModel as HierUtteranceModel
from .models.hier_utterance.processing_hier_utterance import HierUtteranceProcessor as HierUtteranceProcessor
from .models.section_led.configuration_section_led import SectionLEDConfig as SectionLEDConfig
from .models.section_led.modeling_section_led import SectionLEDModel as SectionLEDModel
from .models.section_led.processing_section_led import SectionLEDProcessor as SectionLEDProcessor
from .pretrained import pretrained as pretrained
from .runs.evaluate import evaluate_model as evaluate_model
from .runs.evaluate import record_metrics as record_metrics
from .runs.loading import load as load
from .runs.predict_frame import BatchPredictor as BatchPredictor
from .runs.predict_frame import predict as predict
from .runs.records import read_records as read_records
from .runs.trainer import HierTrainer as HierTrainer
from .training.arguments import HierTrainingArguments as HierTrainingArguments
from .training.lora import lora_config as lora_config

__version__: str
