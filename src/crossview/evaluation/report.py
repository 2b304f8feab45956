"""Reports as one HTML file, with nothing fetched from elsewhere. All text goes through `escape`."""

import base64
import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 56rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; margin: 1rem 0 }
td, th { padding: .25rem .8rem; border-bottom: 1px solid #ddd; text-align: left; vertical-align: top }
.heat :is(td, th) { padding: .1rem .3rem; font-size: .8rem; font-weight: normal }
img { max-width: 100% }
"""


@dataclass(frozen=True)
class Section:
    title: str
    html: str  # made by the functions below


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    def line(tag: str, cells: Sequence[object]) -> str:
        texts = (f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells)
        return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts) + "</tr>"

    return "<table>" + line("th", header) + "".join(line("td", row) for row in rows) + "</table>"


def heat_table(
    columns: Sequence[str], names: Sequence[str], values: Sequence[Sequence[float]]
) -> str:
    """A table, and not a chart, so that the reader's own fonts draw the names in any script."""
    low, high = np.min(values, initial=1), np.max(values, initial=0)

    def cell(value: float) -> str:
        return f'<td title="{value:.2f}" style="background: rgb(20 80 200 / {(value - low) / (high - low + 1e-9):.2f})">'

    rows = (
        f"<tr><th>{escape(name)}</th>{''.join(map(cell, row))}</tr>"
        for name, row in zip(names, values)
    )
    return f'<table class="heat"><tr><th>{"".join(f"<th>{escape(c)}</th>" for c in columns)}</tr>{"".join(rows)}</table>'


def picture(image: Image.Image, description: str, form: str = "PNG") -> str:
    image.save(saved := io.BytesIO(), form)
    source = f"data:image/{form.lower()};base64,{base64.b64encode(saved.getvalue()).decode()}"
    return f'<img alt="{escape(description)}" title="{escape(description)}" src="{source}">'


def picture_row(pictures: Iterable[tuple[str, Image.Image]]) -> str:
    return "<div>" + " ".join(picture(image, name, "JPEG") for name, image in pictures) + "</div>"


def line_chart(
    curves: Mapping[str, Sequence[tuple[float, float]]], x_name: str, y_name: str
) -> str:
    axes = _axes()
    for name, points in curves.items():
        axes.plot(*zip(*points), label=name, linewidth=1)
    axes.set(xlabel=x_name, ylabel=y_name)
    return _drawn(axes, f"{y_name} by {x_name}")


def bar_chart(
    groups: Sequence[str], series: Mapping[str, Sequence[tuple[float, float, float]]], y_name: str
) -> str:
    """series: for each group a value, and the two ends of its interval."""
    axes, width = _axes(), 0.8 / len(series)
    for number, (name, bars) in enumerate(series.items()):
        values, lows, highs = np.array(bars).T
        places = np.arange(len(groups)) + (number + 0.5) * width - 0.4
        axes.bar(
            places,
            values,
            width,
            yerr=np.abs([values - lows, highs - values]),
            label=name,
            capsize=3,
        )
    axes.set_xticks(range(len(groups)), groups, parse_math=False)
    axes.set(ylabel=y_name, xlim=(-0.6, max(len(groups), 4) - 0.4))
    return _drawn(axes, f"{y_name} for {', '.join(groups)}")


def write_report(file: Path, title: str, summary: str, sections: Iterable[Section]) -> None:
    body = "".join(f"<h2>{escape(section.title)}</h2>{section.html}" for section in sections)
    page = f"""<!doctype html><html lang="en">
<meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{escape(title)}</title><style>{_STYLE}</style>
<h1>{escape(title)}</h1>{paragraph(summary)}{body}"""
    file.write_text(page, "utf-8", "backslashreplace")


def _axes() -> Any:
    from matplotlib.figure import Figure

    axes = Figure(figsize=(8, 3), dpi=110, layout="constrained").subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _drawn(axes: Any, description: str) -> str:
    axes.figure.legend(loc="outside right upper", frameon=False)
    axes.figure.savefig(saved := io.BytesIO(), format="png")
    return picture(Image.open(saved), description)
