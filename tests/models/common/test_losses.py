import math

import pytest
import torch
from torch.nn import functional

from hier_hf import HAGMoEConfig
from hier_hf.models.common.classification import label_loss

LOGITS = torch.tensor([[2.0, 0.5, -1.0], [0.1, 0.2, 0.3], [1.0, 3.0, 0.0]])
TARGETS = torch.tensor([2, -100, 1])


def test_smoothing_equals_torch():
    expected = functional.cross_entropy(LOGITS, TARGETS, label_smoothing=0.2)
    torch.testing.assert_close(label_loss(LOGITS, TARGETS, HAGMoEConfig(label_smoothing=0.2)), expected)


def test_focal_loss_with_class_weights_follows_its_equation():
    first, last = LOGITS.softmax(-1)[0, 2].item(), LOGITS.softmax(-1)[2, 1].item()
    expected = (-3 * (1 - first) ** 2 * math.log(first) - (1 - last) ** 2 * math.log(last)) / 2
    loss = label_loss(LOGITS, TARGETS, HAGMoEConfig(class_weights={"positive": 3}), focal_gamma=2)
    assert loss.item() == pytest.approx(expected, rel=1e-5)


def test_focal_loss_of_a_certain_prediction_has_a_finite_gradient():
    logits = torch.tensor([[100.0, 0.0, 0.0]], requires_grad=True)
    label_loss(logits, torch.tensor([0]), HAGMoEConfig(), focal_gamma=0.5).backward()
    assert logits.grad.isfinite().all()


def test_batch_without_targets_has_zero_loss():
    assert label_loss(LOGITS, torch.full((3,), -100), HAGMoEConfig()) == 0
