"""The Aspects tab of the demo."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...models.common.records import Record
from ...reports.page import pieces
from ..tab import SAMPLES, Control, Job, Plan, Request, Tab, TabModel, TypedInput

_REVIEW = (
    "The sound is rich and the battery lasts all week, but the ear pads get sweaty and the app is confusing. "
    "Delivery was slow. Still, I would buy them again!"
)
_ASPECTS_HINT = (
    "With commas between them: words of the review, or for a sheet, the topics to sort under. "
    "Left empty, the model finds them."
)


def _names(request: Request) -> list[str]:
    return [name.strip() for name in request.typed("aspects").split(",") if name.strip()]


def _in_review(request: Request) -> list[str]:
    """The typed aspects that the typed review holds."""
    return [name for name in _names(request) if re.search(rf"(?i)(?<![a-z]){re.escape(name)}(?![a-z])", request.text)]


def _plan(models: Sequence[TabModel], request: Request) -> Plan:
    if request.files and _names(request):
        notice = "The model found the aspects of each review, and put them under the names that you typed."
        return Plan([Job("aspects", models[0], {"categories": _names(request)})], [notice])
    absent = [name for name in _names(request) if name not in _in_review(request)]
    return Plan([Job("aspects", models[0])], [f"“{name}” is not in the review, so it was left out." for name in absent])


def _view(pipe: Any, review: Record, result: Record, request: Request) -> Record:
    opinions = [{**one, "label": aspect["label"]} for aspect in result["aspects"] for one in aspect.get("opinions", [])]
    return {"pieces": list(pieces(review["text"], [*result["aspects"], *opinions, *result.get("implicit", [])]))}


TAB = Tab(
    title="Aspects",
    position=0,
    folder=Path(__file__).parent,
    pipeline_tasks=("aspect-sentiment",),
    hint="Type or paste one review.",
    file_hint="Or upload a sheet of reviews",
    examples={
        "A review": Request(_REVIEW),
        "A sheet of reviews": Request(files=[str(SAMPLES / "shop_reviews.csv")]),
    },
    plan=_plan,
    typed=lambda request: TypedInput(
        "your review", json.dumps({"text": request.text, "aspects": _in_review(request) or None}), "table"
    ),
    view=_view,
    controls=[Control("aspects", "Aspects", _ASPECTS_HINT)],
    columns=["text"],
    shown_records=0,
)
