"""Pictures. They use no display and no global state, and a "$" in a label stays a "$"."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib import font_manager
from matplotlib.figure import Figure

from ..models.common.errors import printable
from ..models.common.records import Record
from .results import Heatmap

_LABEL_CHARACTERS = 44
_OWN_FONT = "DejaVu Sans"


def save_heatmap(heatmap: Heatmap, path: Path) -> None:
    rows, columns = ([_shorten(name) for name in names] for names in (heatmap.rows, heatmap.columns))
    fonts, lacking = _fonts_for([*rows, *columns])
    title = heatmap.title
    if lacking and heatmap.numbers:
        rows = columns = [
            f"#{n}" if lacking & set(name) else name for name, n in zip(rows, heatmap.numbers, strict=True)
        ]
        title += '\n"#3" is the third class in the table of classes'
    rows, columns = (
        [name.translate(dict.fromkeys(map(ord, lacking), "·")) for name in side] for side in (rows, columns)
    )

    cell = min(0.9, max(0.28, 5 / max(len(rows), len(columns))))
    slanted = max(map(len, columns)) * 0.08 > cell
    width = 2.4 + cell * len(columns) + 0.075 * max(map(len, rows))
    height = 1.4 + cell * len(rows) + (0.07 * max(map(len, columns)) if slanted else 0)

    figure = Figure(figsize=(width, height), layout="constrained")
    axes = figure.subplots()
    brightest = max(map(max, heatmap.values)) or 1
    image = axes.imshow(heatmap.values, cmap="Blues", vmin=0, vmax=brightest)
    axes.set_xticks(range(len(columns)), columns, rotation=90 if slanted else 0, parse_math=False, family=fonts)
    axes.set_yticks(range(len(rows)), rows, parse_math=False, family=fonts)
    axes.set(xlabel=heatmap.column_title, ylabel=heatmap.row_title)
    figure.suptitle(title, parse_math=False)
    figure.colorbar(image, shrink=0.7)
    for row, texts in enumerate(heatmap.cell_texts or []):
        for column, text in enumerate(texts):
            colour = "white" if heatmap.values[row][column] > 0.6 * brightest else "black"
            axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=min(11, 22 * cell))
    _save(figure, path)


def save_reliability(reliability: Record, path: Path) -> None:
    """Accuracy against score, with the number of items beside each point."""
    figure = Figure(figsize=(4.6, 4.4), layout="constrained")
    axes = figure.subplots()
    bins = reliability["bins"]
    axes.plot([0, 1], [0, 1], "--", color="grey", linewidth=1, label="scores that mean what they say")
    axes.plot([one["score"] for one in bins], [one["accuracy"] for one in bins], "o-", label="this model, with counts")
    for one in bins:
        place = (one["score"], one["accuracy"])
        axes.annotate(f"{one['count']:,}", place, xytext=(4, -11), textcoords="offset points", fontsize=8)
    axes.set(xlabel="score", ylabel="share that is right", xlim=(0, 1.08), ylim=(-0.05, 1.05))
    axes.set_title(f"Reliability (calibration error {reliability['error']:.3f})", fontsize=11)
    axes.legend(loc="upper left", fontsize=8)
    _save(figure, path)


def _save(figure: Figure, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110, bbox_inches="tight")


def _fonts_for(names: Sequence[str]) -> tuple[list[str], set[str]]:
    """The installed fonts that it takes to draw the names, and the characters that none of them has."""
    fonts, lacking = [], set("".join(names))
    for font in sorted(font_manager.fontManager.ttflist, key=lambda font: font.name != _OWN_FONT):
        if lacking and font.style == "normal" and not font.name.startswith("Last Resort"):
            drawn = lacking & set(map(chr, font_manager.get_font(font.fname).get_charmap()))
            fonts += [font.name] * bool(drawn)
            lacking -= drawn
    return fonts or [_OWN_FONT], lacking


def _shorten(name: str) -> str:
    name = printable(" ".join(name.split()))
    return name if len(name) <= _LABEL_CHARACTERS else name[: _LABEL_CHARACTERS - 3] + "..."
