"""A text as someone else might type it."""

import re
from random import Random

SENTENCE_GAP = re.compile(r"(?<=[.!?])\s+")
_LONG_WORD = re.compile(r"[^\W\d_]{5,}")
# A mark that ends a clause or a sentence. Those inside 7:30, 1,000 and 2.5 are not meant.
_CLOSING_MARK = re.compile(r"[.,!?;:]+(?=\s|$)")
_SLIP_CHANCE = 0.15


def retyped_text(text: str, generator: Random) -> str:
    """`text` in lower case, in capitals, or with a line for each sentence. As a rule, a character keeps its place."""
    forms = [text.lower(), text.upper(), re.sub(r"(?<=[.!?]) ", "\n", text), re.sub(r"\. ", "\n\n", text)]
    [form] = generator.choices(forms, weights=[5, 1, 2, 2])
    return form


def hasty_text(text: str, generator: Random) -> str:
    """Retyped, without some or all of its punctuation, and now and then with a slip in one word."""
    bare = _CLOSING_MARK.sub("", text)
    [form] = generator.choices([text.rstrip(".!? "), bare, re.sub("['\u2019]", "", bare)], weights=[1, 1, 2])
    if generator.random() < _SLIP_CHANCE and (words := list(_LONG_WORD.finditer(form))):
        word = generator.choice(words)
        at = generator.randrange(word.start() + 1, word.end() - 1)
        form = form[:at] + generator.choice([form[at + 1], form[at + 1] + form[at]]) + form[at + 2 :]
    return retyped_text(form if form.strip() else text, generator)
