"""Draw with matplotlib, off screen, into a picture that a report can embed."""

from __future__ import annotations

import base64
import io
import threading
import warnings
from collections.abc import Callable
from typing import Any

# Text stays text in the SVG, so the browser finds a font for any script.
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "mixatlas",
    "text.usetex": False,
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_LONGEST_LABEL = 40
_DPI, _MOST_PIXELS = 150, 16_000
_MOST_BYTES = (
    300_000  # Each is there twice, to show and to save. With five, a report stays under 5 MB.
)
_drawing = threading.Lock()  # matplotlib's settings are global.


def as_data_url(size: tuple[float, float], draw: Callable[[Any], None]) -> str:
    """Return SVG, or where that would be too large, PNG."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with _drawing, rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="(Glyph|Matplotlib currently does not support) ")
        figure = Figure(figsize=size, constrained_layout=True)
        draw(figure)
        kind, picture = "svg+xml", _saved(figure, "svg", _DPI, {"Date": None, "Creator": None})
        dpi = min(_DPI, _MOST_PIXELS / max(size))
        while len(picture) > _MOST_BYTES:
            kind, picture = "png", _saved(figure, "png", dpi, {"Software": None})
            dpi *= 0.7
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"


def _saved(figure: Any, form: str, dpi: float, metadata: dict[str, None]) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=form, dpi=dpi, metadata=metadata)
    return buffer.getvalue()


def literal(text: str) -> str:
    """Make a user's name safe as a label, where ``$`` opens maths and a leading ``_`` hides it."""
    text = text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"
    text = "".join(c if c.isprintable() else " " for c in text).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def name_rows(axes: Any, labels: list[str]) -> None:
    """Label y = 0, 1, ... in two calls, as matplotlib needs before 3.5."""
    axes.set_yticks(range(len(labels)))
    axes.set_yticklabels(labels)


def grid_size(panels: int, height: float = 2.9) -> tuple[float, float]:
    """Return the figure size for :func:`grid`."""
    return max(3.2 * min(panels, 3), 4.6), height * -(-panels // 3)


def grid(figure: Any, panels: int) -> list[Any]:
    """Lay panels out three to a row."""
    return [figure.add_subplot(-(-panels // 3), min(panels, 3), k + 1) for k in range(panels)]
