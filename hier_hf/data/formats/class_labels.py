"""The raw label of a document or a message, which may be a name, a list of names or a number."""

import re

from ...models.common.errors import InputError, quoted
from ...models.common.records import MULTI_LABEL, REGRESSION, chosen_classes
from ..io.reading import ReadContext
from ..io.tables import parse_list
from .labelling_tools import is_span_list

_GROUPED_NUMBER = re.compile(
    r"(?P<whole>-?[1-9]\d{0,2}(?P<mark>[.,\s'])\d{3}(?:(?P=mark)\d{3})*)(?:(?!(?P=mark))[.,](?P<fraction>\d+))?"
)


def map_label(label: object, reading: ReadContext, problem_type: str | None) -> object:
    """A raw label under `data.labels`. A cell lists several as JSON, or, where several are expected, with , ; or |."""
    if not reading.with_labels:
        return None
    if isinstance(label, str) and re.match(r"""\s*(\[\s*["'\]\d\[{]|\{\s*["'])""", label):
        label = parse_list(label)
    elif isinstance(label, str) and problem_type == MULTI_LABEL:
        label = re.split(r"[,;|]", label)
    if is_span_list(label := chosen_classes(label)) and isinstance(label, list):
        raise InputError("its label lists spans of the text, and no classes. Spans are read as aspects, by hag-moe.")
    if isinstance(label, list):
        return [reading.one_spelling(name) for name in map(reading.label, label) if name is not None]
    if (name := reading.label(label)) is None:
        return None
    return _with_decimal_point(name) if problem_type == REGRESSION else reading.one_spelling(name)


def _with_decimal_point(number: str) -> str:
    """A single point is a decimal one, as in every programming language. A single comma may be either."""
    if re.fullmatch(r"-?\d*\.\d+", number):
        return number
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", number):
        raise InputError(f"the comma in {quoted(number)} may mark decimals or thousands. Use a point, or no mark.")
    if grouped := _GROUPED_NUMBER.fullmatch(number):
        return re.sub(r"[^\d-]", "", grouped["whole"]) + "." + (grouped["fraction"] or "0")
    return number.replace(",", ".") if re.fullmatch(r"-?\d*,\d+", number) else number
