"""Papers in LaTeX."""

from collections.abc import Iterator
from typing import Any

import regex  # For possessive quantifiers, which `re` has only from Python 3.11.
from pylatexenc import latex2text, latexwalker, macrospec

from ....models.common.errors import InputError
from ....models.common.sentences import collapse
from ....models.section_led.plain_papers import paper_of_blocks
from ...io.reading import Format, Reading, WithPlace
from ...io.source import Source
from .latex_source import flatten_latex, parts_of_papers

_LEVELS = {"chapter": 1, "section": 2, "subsection": 3, "subsubsection": 4, "paragraph": 5}
_DROPPED_ENVIRONMENTS = regex.compile(
    r"(wrap|sideways|sub|long)?(figure|table)|tabular[xy]?|equation|(fl)?align(at)?|eqnarray|gather|multline|displaymath"
    r"|algorithm(ic)?|tikzpicture|verbatim|lstlisting|minted|thebibliography|comment|keywords?|CCSXML"
)
# The macros that give no text, by the arguments that they take.
_DROPPED_MACROS = {
    "*[[{": "cite citep citet citealp citealt citeauthor citeyear newcite shortcite parencite textcite autocite nocite",
    "*{": "ref eqref cref Cref autoref pageref label vspace hspace color bibliography bibliographystyle pagestyle",
    "*[{": "footnote footnotetext thanks author date includegraphics caption keywords affiliation email institute",
    "{{": "setlength setcounter addtolength",
    "": "maketitle today tableofcontents appendix appendices",
}
_SILENT = {name: arguments for arguments, names in _DROPPED_MACROS.items() for name in names.split()}
_LAST_ARGUMENT = {"textcolor": "[{{", "href": "{{", "url": "{", "texttt": "{", "textsf": "{", "mbox": "{"}
_HEADING_MARK = "\x01"


def is_latex(source: Source) -> bool:
    return source.suffix == ".tex" or bool(regex.search(r"^[ \t]*+\\documentclass", source.head, flags=regex.MULTILINE))


def read_latex(source: Source, reading: Reading) -> Iterator[WithPlace]:
    text = flatten_latex(source, reading).replace(_HEADING_MARK, "")
    preamble, _, body = text.partition(r"\end{document}")[0].rpartition(r"\begin{document}")
    converter = _Converter()
    converter.convert(preamble[max(0, preamble.find(r"\title")) :] if r"\title" in preamble else "")
    blocks = []
    for part in regex.split(r"\n[ \t]*+\n", converter.convert(body)):
        level, _, words = collapse(part).rpartition(_HEADING_MARK)
        blocks.append((int(level or 0), regex.sub(r" (?=[.,;:)])", "", regex.sub(r" ?\( ?\)", "", words)).strip()))
    yield "", {"id": source.file_name, **paper_of_blocks(blocks, converter.title, converter.summary)}


class _Converter(latex2text.LatexNodes2Text):
    """Gives plain text, in which a heading is a paragraph of its level, a mark and its words."""

    title = ""
    summary: str | None = None
    in_appendix = False

    def convert(self, latex: str) -> str:
        known = {**_SILENT, **_LAST_ARGUMENT, **dict.fromkeys([*_LEVELS, "title", "abstract"], "*[{")}
        context = latexwalker.get_default_latex_context_db()
        context.add_context_category("papers", [macrospec.MacroSpec(*pair) for pair in known.items()], prepend=True)
        try:
            return self.nodelist_to_text(latexwalker.LatexWalker(latex, context).get_latex_nodes()[0])
        except RecursionError:
            raise InputError("the LaTeX is nested too deeply. Check that its braces pair up.") from None
        except (latexwalker.LatexWalkerError, AttributeError, IndexError, TypeError) as error:
            raise InputError(
                f"the LaTeX cannot be read ({type(error).__name__}). Check that its braces pair up."
            ) from None

    def macro_node_to_text(self, node: Any) -> str:
        name = node.macroname
        self.in_appendix |= name in ("appendix", "appendices")
        if name in _SILENT:
            return ""
        if name not in (*_LEVELS, *_LAST_ARGUMENT, "title", "abstract"):
            return super().macro_node_to_text(node)
        words = collapse(self.nodelist_to_text(node.nodeargd.argnlist[-1:] if node.nodeargd else []))
        if name in ("title", "abstract"):
            setattr(self, "title" if name == "title" else "summary", words)
            return ""
        if self.in_appendix and name in ("chapter", "section") and not words.lower().startswith("appendi"):
            words = f"Appendix: {words}"
        return f"\n\n{_LEVELS[name]}{_HEADING_MARK}{words}\n\n" if name in _LEVELS else words

    def environment_node_to_text(self, node: Any) -> str:
        if node.environmentname == "abstract":
            self.summary = regex.sub(r" (?=[.,;:)])", "", collapse(self.nodelist_to_text(node.nodelist)))
            return ""
        self.in_appendix |= node.environmentname in ("appendix", "appendices")
        is_dropped = _DROPPED_ENVIRONMENTS.fullmatch(node.environmentname.removesuffix("*"))
        return " " if is_dropped else self.nodelist_to_text(node.nodelist)

    def math_node_to_text(self, node: Any) -> str:
        return " " if node.displaytype == "display" else super().math_node_to_text(node)


FORMAT = Format("latex", lambda source, reading: is_latex(source), read_latex, order=1, parts=parts_of_papers)
