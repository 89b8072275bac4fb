"""Text to XML, without entities and without the network."""

import re
from html.entities import html5
from typing import Any

from lxml import etree

from ...models.common.errors import InputError
from .source import Source

_ENTITY = re.compile(r"<!\[CDATA\[.*?(?:\]\]>|\Z)|&(\w{1,32};)", flags=re.DOTALL)


def is_xml(source: Source) -> bool:
    return bool(re.match(r"\s*<(\?xml|!--|!DOCTYPE|[A-Za-z][\w:.-]*(\s[^<>]*)?>\s*<)", source.head))


def parse_xml(source: Source) -> Any:
    """The root element. Look for tags as "{*}name", so that a namespace does not matter."""
    # The text layer has decoded it already, so the declared encoding no longer holds.
    text = re.sub(r"^\s*<\?xml[^>]*\?>", "", source.whole_text())
    text = _ENTITY.sub(_as_characters, text)
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(text, parser)
    except (etree.XMLSyntaxError, ValueError) as error:
        raise InputError(f"the XML is not well formed ({getattr(error, 'msg', error)}). Correct it.") from None
    source.check_depth([root], iter)
    for entity in root.iter(etree.Entity):
        raise InputError(
            f"line {entity.sourceline} uses the entity {entity.text}, and those are not expanded. Write it out."
        )
    return root


def _as_characters(match: re.Match[str]) -> str:
    """The usual names of characters, such as &ndash;, are defined in a DTD that we do not fetch."""
    return "".join(f"&#{ord(character)};" for character in html5[match[1]]) if match[1] in html5 else match[0]
