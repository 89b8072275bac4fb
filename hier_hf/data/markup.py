"""Text to XML, without entities and without the network."""

import re
from typing import Any

from lxml import etree

from ..models.common.errors import InputError
from .source import Source


def is_xml(source: Source) -> bool:
    return bool(re.match(r"\s*<(\?xml|!--|!DOCTYPE|[A-Za-z][\w:.-]*(\s[^<>]*)?>\s*<)", source.head))


def parse_xml(source: Source) -> Any:
    """The root element. Look for tags as "{*}name", so that a namespace does not matter."""
    # The text layer has decoded it already, so the declared encoding no longer holds.
    text = re.sub(r"^\s*<\?xml[^>]*\?>", "", source.whole_text())
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(text, parser)
    except (etree.XMLSyntaxError, ValueError) as error:
        raise InputError(f"the XML is not well formed ({getattr(error, 'msg', error)}). Correct it.") from None
    for entity in root.iter(etree.Entity):
        raise InputError(
            f"line {entity.sourceline} uses the entity {entity.text}, and those are not expanded. Write it out."
        )
    return root
