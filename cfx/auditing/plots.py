"""An audit's gaps and actions, drawn."""

from collections.abc import Callable
from functools import partial
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.ticker import PercentFormatter

from cfx.auditing.gaps import GAP
from cfx.auditing.tables import Tables
from cfx.report.drawing import BLUE, GREY, RED, STYLE, Plot, wrapped
from cfx.report.figures import percent

WIDTH, FRAME_HEIGHT, LINE_HEIGHT = 7.5, 1.0, 0.34  # inches
MOST_GAPS_DRAWN, LABEL_WIDTH = 16, 48
GAP_TITLES = {
    "declined": "Gap in the share declined",
    "recourse": "Gap in the share of the declined with a way back",
    "effort": "Gap in the effort of a way back",
}

Panel = tuple[float, Callable[[Any], None]]  # its height, and what draws it


def gap_panels(audit: Tables) -> list[Panel]:
    tested = audit.gaps.dropna(subset="gap")
    return [
        (FRAME_HEIGHT + LINE_HEIGHT * min(len(its), MOST_GAPS_DRAWN), partial(_gaps, its, measure))
        for measure, its in tested.groupby("measure", sort=False)
        if (its["gap"] != 0).any()
    ]


def action_panel(audit: Tables) -> Panel:
    height = FRAME_HEIGHT + 1.4 * LINE_HEIGHT * (len(audit.action_summary) + 1)
    return height, partial(_actions, audit)


def drawn(panels: list[Panel]) -> Plot:
    heights = [height for height, _ in panels]
    with matplotlib.rc_context(STYLE):
        figure = Plot((WIDTH, sum(heights)), layout="constrained")
        axes = figure.subplots(len(panels), squeeze=False, height_ratios=heights)[:, 0]
        for (_, draw), its in zip(panels, axes, strict=True):
            draw(its)
    return figure


def _gaps(tested: pd.DataFrame, measure: str, axes: Any) -> None:
    gaps = tested.reset_index(drop=True)
    gaps = gaps.loc[gaps["p"].nsmallest(MOST_GAPS_DRAWN).index].sort_index()
    which = "" if len(gaps) == len(tested) else f"\n(the clearest {len(gaps)} of {len(tested)})"
    scale, unit = (1, "Effort") if measure == "effort" else (100, "Percentage points")
    colours, places = [RED if its == GAP else GREY for its in gaps["verdict"]], range(len(gaps))
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.hlines(places, scale * gaps["low"], scale * gaps["high"], colours)
    axes.scatter(scale * gaps["gap"], places, color=colours)
    names = (f"{its.by}: {its.group} against {its.reference}" for its in gaps.itertuples())
    axes.set_yticks(places, [wrapped(its, LABEL_WIDTH) for its in names])
    axes.set(title=GAP_TITLES[measure] + which, ylim=(len(gaps) - 0.5, -0.5))
    axes.set_xlabel(f"{unit}, with the 95% interval. Red: a clear gap.")


def _actions(audit: Tables, axes: Any) -> None:
    actions = audit.action_summary
    names = [wrapped(f"{its.action}. {its.text}", LABEL_WIDTH, 3) for its in actions.itertuples()]
    shares = [*actions["covered"], audit.curve["covered"].iloc[-1]]
    bars = axes.barh(range(len(shares)), shares, color=[*[GREY] * len(names), BLUE], height=0.6)
    axes.bar_label(bars, list(map(percent, shares)), padding=3)
    axes.set_yticks(
        range(len(shares)), [*names, "At least one of them" if names else "No action was found"]
    )
    axes.set(title="Whom each action helps", xlim=(0, 1.15), ylim=(len(shares) - 0.5, -0.5))
    axes.set_xticks([0, 0.25, 0.5, 0.75, 1])
    axes.set_xlabel(f"Share of {audit.shared.base()}")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
