"""PyABSA's lines, with each aspect between [B-ASP] and [E-ASP]."""

from ....models.hag_moe.reviews import marked_review
from ...io.json_text import first_line_has
from ...io.reading import Format, by_line, converted

FORMAT = Format(
    "marked", first_line_has(r"\[B-ASP\]"), lambda source, _: converted(by_line(source), marked_review), order=2
)
