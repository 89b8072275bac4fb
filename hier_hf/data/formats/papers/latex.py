"""Papers in LaTeX: their files as one text, with their own macros expanded, and its sections."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import regex
from pylatexenc import latex2text, latexwalker, macrospec

from ....models.common.errors import InputError, located, quoted
from ....models.common.sentences import collapse
from ...io.blocks import Block
from ...io.reading import Format, LocatedRecord, ReadContext
from ...io.source import Source
from .text import paper_of

MAX_CHARACTERS = 20_000_000
_MAX_INPUTS = 2000
_MAX_INPUT_DEPTH = 50
_EXPANSION_ROUNDS = 8
_COMMENT = regex.compile(r"(\\.)|%[^\n]*(?:\n[ \t]*+(?!\n))?", flags=regex.DOTALL)
_INPUT = regex.compile(r"\\(?:input|include|subfile)(?:\s*+\{([^{}]{1,500})\}|\s++([\w./-]+))")
_DEFINITION = regex.compile(
    r"\\(?:(?:re)?newcommand|providecommand|DeclareRobustCommand)\*?\s*+\{?\s*+\\([A-Za-z]+)\s*+\}?\s*+"
    r"(?:\[(\d)\]\s*+(?:\[([^\]]{0,200})\]\s*+)?)?(?=\{)|\\def\s*+\\([A-Za-z]+)\s*+((?:#\d){0,9})(?=\{)"
)
_MACRO = regex.compile(r"\\(?:([A-Za-z]+)|.)", flags=regex.DOTALL)
_OPTION = regex.compile(r"\[([^\]]{0,200})\]")
_NEXT = regex.compile(r"\s*+(\\[A-Za-z]+|.)", flags=regex.DOTALL)
# A paper may restyle these, and they still mean what they did.
_STRUCTURAL = frozenset({"section", "subsection", "subsubsection", "paragraph", "chapter", "title", "abstract", "cite"})
_PART_SUFFIXES = regex.compile(r"\.(tex|bib|bbl|blg|sty|cls|bst|clo|aux|log|out|toc|png|jpe?g|e?ps|svg|tikz|synctex)")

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


class _Macro(NamedTuple):
    arguments: int
    default: str | None
    body: str


def flatten_latex(source: Source, reading: ReadContext) -> str:
    path = Path(source.name).resolve()
    inputs = _Inputs(path.parent if path.is_file() else None, reading)
    return _expand_macros(inputs.expand(source.whole_text(), (path,)))


def parts_of_papers(paths: Sequence[Path]) -> set[Path]:
    """The `paths` that belong to a LaTeX paper among them, and are no paper themselves."""
    sources = {path: _head(path) for path in paths if path.suffix.lower() == ".tex"}
    mains = {
        path
        for path, text in sources.items()
        if regex.search(r"\\documentclass(?![^\n]*\{(standalone|subfiles)\})", text)
    }
    folders, pictures = {main.parent for main in mains}, {main.stem for main in mains}
    for text in sources.values():
        pictures |= {Path(name).stem for name in regex.findall(r"\\includegraphics[^{}]{0,200}\{([^{}]+)\}", text)}
    return {
        path
        for path in set(paths) - mains
        if folders.intersection(path.parents)
        and (_PART_SUFFIXES.match(path.suffix.lower()) or (path.suffix.lower() == ".pdf" and path.stem in pictures))
    }


def _head(path: Path) -> str:
    with path.open("rb") as stream:
        return _without_comments(stream.read(1024**2).replace(b"\0", b"").decode("latin-1"))


def _without_comments(text: str) -> str:
    return _COMMENT.sub(lambda match: match[1] or "", regex.sub(r"\r\n?", "\n", text))


class _Inputs:
    """Follows `\\input`, inside `folder` only, and within bounds."""

    def __init__(self, folder: Path | None, reading: ReadContext) -> None:
        self.folder, self.reading = folder, reading
        self.files = self.characters = 0

    def expand(self, text: str, above: tuple[Path, ...]) -> str:
        self.files, self.characters = self.files + 1, self.characters + len(text)
        if self.files > _MAX_INPUTS or len(above) > _MAX_INPUT_DEPTH or self.characters > MAX_CHARACTERS:
            raise InputError("it brings in more files or text than any paper has. Check its \\input lines.")
        return _INPUT.sub(lambda match: self._read((match[1] or match[2]).strip(), above), _without_comments(text))

    def _read(self, name: str, above: tuple[Path, ...]) -> str:
        if self.folder is None or "\0" in name:
            raise InputError(f"it brings in {quoted(name)}, which cannot be looked for. Give the paper's path.")
        candidates = [(self.folder / f"{name}{suffix}").resolve() for suffix in (".tex", "")]
        if not all(path.is_relative_to(self.folder) for path in candidates):
            raise InputError(f"it brings in {quoted(name)}, from outside the paper's folder. Copy that file into it.")
        if (path := next(filter(Path.is_file, candidates), None)) is None:
            self.reading.counts["files that \\input names and that are not there, left out"] += 1
            return ""
        if path in above:
            raise InputError(f"{quoted(name)} brings itself in. Remove that \\input.")
        with located(path.name), path.open("rb") as stream:
            text = Source(path.name, stream, self.reading.options.encoding, MAX_CHARACTERS).whole_text()
        return self.expand(text, (*above, path))


def _expand_macros(text: str) -> str:
    macros, kept, done, closing = {}, [], 0, _closing_braces(text)
    for match in _DEFINITION.finditer(text):
        if match.start() >= done and match.end() in closing:
            kept.append(text[done : match.start()])
            done = closing[match.end()] + 1
            arguments = int(match[2] or len(match[5] or "") // 2)
            macros[match[1] or match[4]] = _Macro(arguments, match[3], text[match.end() + 1 : done - 1])
    text = "".join([*kept, text[done:]])
    macros = {name: macro for name, macro in macros.items() if name not in _STRUCTURAL}
    for _ in range(_EXPANSION_ROUNDS):
        before, text = text, "".join(_bounded(_expand_once(text, macros), limit=10 * len(text) + 100_000))
        if text == before:
            break
    return text


def _expand_once(text: str, macros: dict[str, _Macro]) -> Iterator[str]:
    done, closing = 0, _closing_braces(text)
    for match in _MACRO.finditer(text):
        if match.start() < done or (macro := macros.get(match[1])) is None:
            continue
        yield text[done : match.start()]
        done, values = match.end(), []
        if macro.default is not None:
            option = _OPTION.match(text, done)
            values.append(option[1] if option else macro.default)
            done = option.end() if option else done
        while len(values) < macro.arguments and (token := _NEXT.match(text, done)):
            done = closing.get(token.start(1), token.end() - 1) + 1
            values.append(text[token.end() : done - 1] if token[1] == "{" else token[1])
        for index, piece in enumerate(regex.split(r"#([1-9])", macro.body)):
            yield "".join(values[int(piece) - 1 : int(piece)]) if index % 2 else piece
        yield "{}" * bool(
            regex.search(r"\\[A-Za-z]+$", macro.body[-40:])
        )  # Or that macro would swallow the next space.
    yield text[done:]


def _bounded(pieces: Iterator[str], limit: int) -> Iterator[str]:
    size = 0
    for piece in pieces:
        if (size := size + len(piece)) > min(limit, MAX_CHARACTERS):
            raise InputError("its macros expand without end. Remove the one that calls itself.")
        yield piece


def _closing_braces(text: str) -> dict[int, int]:
    """The place of each opening brace's partner."""
    opened, closing = [], {}
    for match in regex.finditer(r"\\.|[{}]", text, flags=regex.DOTALL):
        if match[0] == "{":
            opened.append(match.start())
        elif match[0] == "}" and opened:
            closing[opened.pop()] = match.start()
    return closing


def is_latex(source: Source) -> bool:
    return source.suffix == ".tex" or bool(regex.search(r"^[ \t]*+\\documentclass", source.head, flags=regex.MULTILINE))


def latex_blocks(source: Source, reading: ReadContext) -> list[Block]:
    text = flatten_latex(source, reading).replace(_HEADING_MARK, "")
    preamble, _, body = text.partition(r"\end{document}")[0].rpartition(r"\begin{document}")
    converter = _Converter()
    converter.convert(preamble[max(0, preamble.find(r"\title")) :] if r"\title" in preamble else "")
    blocks = []
    for part in regex.split(r"\n[ \t]*+\n", converter.convert(body)):
        level, _, words = collapse(part).rpartition(_HEADING_MARK)
        words = regex.sub(r" (?=[.,;:)])", "", regex.sub(r" ?\( ?\)", "", words)).strip()
        blocks.append(Block(words, "heading" if level else "paragraph", int(level or 0)))
    return [
        one
        for one in [Block(converter.title, "title"), Block(converter.summary or "", "abstract"), *blocks]
        if one.text
    ]


def read_latex(source: Source, reading: ReadContext) -> Iterator[LocatedRecord]:
    yield "", {"id": source.file_name, **paper_of(latex_blocks(source, reading), has_own_title=True)}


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


LATEX = Format("latex", lambda source, reading: is_latex(source), read_latex, order=1, parts=parts_of_papers)
