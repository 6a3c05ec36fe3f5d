"""One query's options, drawn against the spread of the training rows."""

from typing import Any

import matplotlib
import numpy as np

from cfx.report.drawing import BLUE, GREY, INK, PALE, STYLE, Plot, wrapped
from cfx.result.tables import Tables, changed_cells
from cfx.result.text import story
from cfx.result.wording import Wording
from cfx.table.labels import as_number

MOST_OPTIONS, MOST_FEATURES, MOST_LEVELS = 5, 12, 8
WIDTH, PANEL_HEIGHT, TITLE_HEIGHT = 7.5, 1.45, 0.7  # inches
TEXT_WIDTH = 100  # letters


def draw(result: Tables, spreads: dict[str, dict[str, Any]]) -> Plot:
    """A panel for each feature that an option changes. The result has one query."""
    (query,), words = story(result), Wording(result.about)
    options = query["options"][:MOST_OPTIONS]
    panels: dict[str, dict[int, dict[str, Any]]] = {}
    cells = changed_cells(result.queries, result.counterfactuals, result.owners)
    numbers = {
        (its.row, str(its.feature)): (its, detail)
        for its, detail in zip(cells, result.details_of(cells), strict=True)
    }
    for row, option in enumerate(options):
        for change in option["changes"]:
            if change["column"] in spreads:
                panels.setdefault(change["column"], {})[row] = change
    names = list(panels)[:MOST_FEATURES]
    with matplotlib.rc_context(STYLE):
        figure = Plot(
            (WIDTH, TITLE_HEIGHT + PANEL_HEIGHT * max(len(names), 1)), layout="constrained"
        )
        title = f"Query {query['label']}: now {query['prediction']}, wanted {query['target']}"
        figure.suptitle(wrapped(title, TEXT_WIDTH - 20), x=0.01, ha="left", weight="bold")
        for place, name in enumerate(names, 1):
            axes = figure.add_subplot(
                len(names), 1, place, title=wrapped(words.feature(name), TEXT_WIDTH, 1)
            )
            if "levels" in spreads[name]:
                _levels(
                    axes,
                    name,
                    spreads[name],
                    panels[name],
                    words,
                    name in result.about.get("blocks", {}),
                )
            else:
                _numbers(
                    axes,
                    spreads[name],
                    {row: (its, *numbers[row, name]) for row, its in panels[name].items()},
                )
            axes.set_yticks(
                _heights(len(panels[name])), [f"Option {row + 1}" for row in panels[name]]
            )
            axes.set_ylim(0, 1)
            axes.spines["left"].set_visible(False)
            axes.tick_params(axis="y", length=0)
        figure.supxlabel(
            wrapped(_footnote(options, len(panels) - len(names)), TEXT_WIDTH + 15, 6),
            color=GREY,
            size="small",
        )
        if not names:
            said = " ".join(its["text"] for its in options) or query["reason"]
            figure.add_subplot(frame_on=False, xticks=[], yticks=[]).text(
                0, 1, wrapped(said, TEXT_WIDTH, 8), va="top"
            )
    return figure


def _footnote(options: list[dict[str, Any]], left_out: int) -> str:
    waits = [
        f"Option {rank} needs a wait of {its['changes'][0]['after']}."
        for rank, its in enumerate(options, 1)
        if its["changes"][0]["timed"]
    ]
    key = (
        "Grey: the training rows. Dot: an option's value. Line: how far it may go on, dotted if "
        "not proved."
    )
    return " ".join(
        [key * bool(options), *waits, f"{left_out} more features change." * bool(left_out)]
    )


def _heights(count: int) -> np.ndarray:
    return np.linspace(0.85, 0, count + 2)[1:-1]


def _shares(counts: Any) -> np.ndarray:
    return 0.8 * np.array(counts) / max(*counts, 1)


def _numbers(axes: Any, spread: dict[str, Any], moves: dict[int, tuple[Any, ...]]) -> None:
    axes.stairs(_shares(spread["counts"]), spread["edges"], fill=True, color=PALE)
    for height, (change, cell, detail) in zip(_heights(len(moves)), moves.values(), strict=True):
        style = "-" if change["is_proved"] else ":"
        axes.plot([detail.low, detail.high], [height] * 2, style, color=BLUE, linewidth=2)
        axes.plot(as_number(cell.after), height, "o", color=BLUE)
        goes_down = detail.low < as_number(cell.after)
        _label(axes, change["after"], as_number(cell.after), height, on_the_left=not goes_down)
    now = as_number(cell.before)
    if now == now:
        axes.axvline(now, color=INK, linewidth=1)
        _label(axes, f"now {change['before']}", now, 0.92, now > np.mean(axes.get_xlim()), INK)


def _label(axes: Any, text: str, x: float, y: float, on_the_left: bool, color: str = BLUE) -> None:
    place = {"xytext": (-6 if on_the_left else 6, 0), "ha": "right" if on_the_left else "left"}
    paper = {"facecolor": "white", "edgecolor": "none", "pad": 0.5, "alpha": 0.8}
    axes.annotate(
        text,
        (x, y),
        textcoords="offset points",
        va="center",
        color=color,
        size="small",
        bbox=paper,
        **place,
    )


def _levels(
    axes: Any,
    name: str,
    spread: dict[str, Any],
    changes: dict[int, Any],
    words: Wording,
    is_block: bool,
) -> None:
    texts = [
        words.block_level(its) if is_block else words.value(name, its) for its in spread["levels"]
    ]
    counts, now = (
        dict(zip(texts, spread["counts"], strict=True)),
        next(iter(changes.values()))["before"],
    )
    wanted = [now, *(its["after"] for its in changes.values())]
    kept = list(dict.fromkeys([*wanted, *sorted(counts, key=lambda its: -counts[its])]))[
        :MOST_LEVELS
    ]
    shown = [its for its in dict.fromkeys([*texts, *wanted]) if its in kept]
    axes.bar(range(len(shown)), _shares([counts.get(its, 0) for its in shown]), color=PALE)
    axes.set_xticks(
        range(len(shown)),
        [wrapped(its, TEXT_WIDTH // len(shown), 3) for its in shown],
        size="small",
    )
    axes.plot(list(map(shown.index, wanted[1:])), _heights(len(changes)), "o", color=BLUE)
    axes.axvline(shown.index(now), color=INK, linewidth=1)
    _label(axes, "now", shown.index(now), 0.92, False, INK)
