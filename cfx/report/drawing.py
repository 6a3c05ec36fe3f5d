"""What all plots share. Import it late, since Matplotlib is slow to load."""

import base64
import io
import textwrap
from typing import Any

from matplotlib.figure import Figure

BLUE, GREY, PALE, RED, INK = "#1f6fb2", "#8793a0", "#dde3ea", "#b3382c", "#1d2733"
STYLE: Any = {
    "text.parse_math": False,  # users' text stays text
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": "medium",
    "font.size": 9,
    "svg.hashsalt": "cfx",
}


class Plot(Figure):
    """A notebook shows it without pyplot."""

    def _repr_png_(self) -> bytes:
        drawn = io.BytesIO()
        self.savefig(drawn, format="png")
        return drawn.getvalue()


def wrapped(text: str, width: int, lines: int = 2) -> str:
    return textwrap.fill(text, width, max_lines=lines, placeholder=" …")


def as_svg(figure: Figure) -> str:
    """In base 64, for an image's address."""
    drawn = io.BytesIO()
    figure.savefig(drawn, format="svg", metadata={"Date": None})
    return base64.b64encode(drawn.getvalue()).decode()
