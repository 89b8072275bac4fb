"""The Aspects tab: a review with its aspects coloured, their opinion words, and the routing."""

from ..reports.page import pieces
from .tab import Tab

TAB = Tab(
    title="Aspects",
    pipeline_tasks=("aspect-sentiment",),
    hint="A review. A file may be a table, or have one review a line.",
    examples=[
        ["Great screen, awful battery.", ""],
        ["The food was lovely, but the service was slow.", "food, service"],
    ],
    typed_as=lambda model, text, aspects: {
        "text": text,
        "aspects": [term.strip() for term in (aspects or "").split(",") if term.strip()] or None,
    },
    view=lambda pipe, review, result, _: {"pieces": list(pieces(review["text"], result["aspects"]))},
    control=("Textbox", {"label": "Aspects", "info": "With commas between them. Left empty, the model finds them."}),
)
