"""Three lines for each aspect: the text with $T$ in its place, the aspect, and its label."""

from collections.abc import Iterator
from itertools import islice

from ....models.common.errors import InputError
from ....models.common.records import plain_text
from ...io.json_text import first_line_has
from ...io.reading import Format, Reading, WithPlace
from ...io.source import Source

_THREE_LINE_LABELS = {"-1": "negative", "0": "neutral", "1": "positive"}


def _read_three_lines(source: Source, reading: Reading) -> Iterator[WithPlace]:
    """A missing line shifts all that follow, so it ends the reading."""
    lines = source.filled_lines()
    while example := list(islice(lines, 3)):
        number, template = example[0]
        if len(example) < 3 or "$T$" not in template or "$T$" in example[2][1]:
            raise InputError(f"line {number} must start three lines: a text with $T$, the aspect, and its label.")
        term, label = example[1][1].strip(), plain_text(example[2][1])
        start = template.index("$T$")
        aspect = {"term": term, "start": start, "label": label, "default_label": _THREE_LINE_LABELS.get(label)}
        yield f"line {number}", {"text": template.replace("$T$", term).rstrip(), "aspects": [aspect]}


FORMAT = Format("three-line", first_line_has(r"\$T\$"), _read_three_lines)
