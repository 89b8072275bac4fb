"""The demo's pieces of HTML. Whatever a visitor gave stays text in them."""

import re
from typing import Any

import jinja2

from ..data.io.reading import ReadOptions
from ..models.common.conversations import speaker_of

# A message may advise a setting or a flag, and a visitor of the page can give neither.
_SETTING = rf"(?:\bdata\.(?:{'|'.join(vars(ReadOptions()))})\b|--(?:set|skip-invalid|backbone)\b)"
_ADVICE_CLAUSE = re.compile(rf" \([^()]*{_SETTING}[^()]*\)|, or \w+ {_SETTING}(?=\.)")
_ADVICE_SENTENCE = re.compile(rf"(?<=\.) (?:(?!\. ).)*{_SETTING}.*?\.(?= |$)")

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.filters |= {
    "percent": lambda share: f"{100 * share:.0f}%",
    "number": lambda number: f"{number:,}",
    "speaker": speaker_of,
    "for_visitors": lambda message: _ADVICE_SENTENCE.sub("", _ADVICE_CLAUSE.sub("", message)),
}


def render(template_name: str, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{template_name}.html").render(**values)
