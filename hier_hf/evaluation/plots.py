"""Pictures. They use no display and no global state, and a "$" in a label stays a "$"."""

from pathlib import Path

from matplotlib.figure import Figure

from ..models.common.errors import printable
from .results import Heatmap

_LABEL_CHARACTERS = 44


def save_heatmap(heatmap: Heatmap, path: Path) -> None:
    rows, columns = ([_shorten(name) for name in names] for names in (heatmap.rows, heatmap.columns))
    cell = min(0.9, max(0.28, 5 / max(len(rows), len(columns))))
    slanted = max(map(len, columns)) * 0.08 > cell
    width = 2.4 + cell * len(columns) + 0.075 * max(map(len, rows))
    height = 1.4 + cell * len(rows) + (0.07 * max(map(len, columns)) if slanted else 0)

    figure = Figure(figsize=(width, height), layout="constrained")
    axes = figure.subplots()
    brightest = max(map(max, heatmap.values)) or 1
    image = axes.imshow(heatmap.values, cmap="Blues", vmin=0, vmax=brightest)
    axes.set_xticks(range(len(columns)), columns, rotation=90 if slanted else 0, parse_math=False)
    axes.set_yticks(range(len(rows)), rows, parse_math=False)
    axes.set(xlabel=heatmap.column_title, ylabel=heatmap.row_title)
    figure.suptitle(heatmap.title, parse_math=False)
    figure.colorbar(image, shrink=0.7)
    for row, texts in enumerate(heatmap.cell_texts or []):
        for column, text in enumerate(texts):
            colour = "white" if heatmap.values[row][column] > 0.6 * brightest else "black"
            axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=min(11, 22 * cell))
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110, bbox_inches="tight")


def _shorten(name: str) -> str:
    name = printable(" ".join(name.split()))
    return name if len(name) <= _LABEL_CHARACTERS else name[: _LABEL_CHARACTERS - 3] + "..."
