"""The Aspects tab of the demo."""

import json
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


def _names(request: Request) -> list[str]:
    return [name.strip() for name in request.typed("aspects").split(",") if name.strip()]


def _plan(models: Sequence[TabModel], request: Request) -> Plan:
    if not (request.files and _names(request)):
        return Plan([Job("aspects", models[0])])
    notice = "The model found the aspects of each review, and put them under the names that you typed."
    return Plan([Job("aspects", models[0], {"categories": _names(request)})], [notice])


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
        "review.json", json.dumps({"text": request.text, "aspects": _names(request) or None})
    ),
    view=_view,
    controls=[Control("aspects", "Aspects", "With commas between them. Left empty, the model finds them.")],
    columns=["text"],
    shown_records=0,
)
