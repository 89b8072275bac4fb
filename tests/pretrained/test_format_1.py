"""The backbones that the ready-made models had in 0.1.0."""

import json

import pytest

pytestmark = pytest.mark.slow

# The start of what 0.1.0 wrote into the base.json of an adapter that it trained from each.
CHECKSUMS = {
    "conversation-gnn": "f0a98e455fca9b99",
    "hag-moe": "f0ab0af9fe06b617",
    "hag-moe-multilingual": "d1e342896585aa79",
    "hier-document": "f0a98e455fca9b99",
    "hier-document-qa": "9c8a0bcc4fc67337",
    "hier-utterance": "fe3f72b0d0829d5d",
}
CODE = """
import json, sys, hier_hf
from hier_hf.models.common.backbones import weights_checksum
from hier_hf.pretrained.assembly import assembled
from hier_hf.pretrained.catalogue import format_1_backbone
backbones = {name: hier_hf.load(assembled(format_1_backbone(name))).model.backbone for name in sys.argv[1:]}
print(json.dumps({name: weights_checksum(one.state_dict())[:16] for name, one in backbones.items()}))
"""


def test_each_has_the_checksum_that_its_adapters_name(as_a_user):
    assert json.loads(as_a_user("-c", CODE, *CHECKSUMS)) == CHECKSUMS
