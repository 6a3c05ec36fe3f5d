"""The audit's report: findings, plots and tables on one page that needs no script."""

import base64
import io
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from cfx.auditing.gaps import GAP
from cfx.auditing.tables import Tables
from cfx.auditing.words import percent
from cfx.report import render
from cfx.table.labels import spoken

STYLE: Any = {
    "text.parse_math": False,  # users' text stays text
    "axes.spines.top": False,
    "axes.spines.right": False,
    "svg.hashsalt": "cfx",
}
BLUE, GREY, RED = "#1f6fb2", "#8793a0", "#b3382c"
WIDTH, HEIGHT, LINE_HEIGHT = 5.2, 3.0, 0.28  # inches
MOST_GAPS_DRAWN = 40
PERCENTAGES = (
    "covered",
    "covered_if_suited",
    "held_out_covered",
    "declined",
    "recourse",
    "impossible",
    "flipped",
    "share_alone",
)
ONLY_IF_USED = ("failed", "why_untested")
MEASURES = {
    "declined": "Gap in the share declined",
    "recourse": "Gap in the share with a way out",
    "effort": "Gap in effort",
}


class Page:
    """Drawn once, however often it is written."""

    def __init__(self, audit: Tables, findings: list[str], notes: list[str]) -> None:
        self._audit, self._findings = audit, findings
        self._notes = [*notes, *(f"Constraint, {line}" for line in audit.constraints.describe())]
        self._notes += [f"Assumed: {line}" for line in audit.result.about["assumptions"]]
        helped, searched = audit.shared.base(), audit.searches.base()
        bases = {
            "declined": "all rows",
            "recourse": searched,
            "effort": f"{searched} with a way out",
        }
        with matplotlib.rc_context(STYLE):
            plots = [_by_number(audit.curve, helped), _by_effort(audit.effort_curve, helped)]
            for measure, gaps in audit.gaps.dropna(subset="gap").groupby("measure", sort=False):
                if (gaps["gap"] != 0).any():
                    plots.append(_gaps(gaps, measure, bases[measure]))
            self._pictures = [(figure.axes[0].get_title(), _svg(figure)) for figure in plots]
        self._tables = {
            f"The actions, measured on {helped}": audit.action_summary,
            f"The best set of each size, measured on {helped}": audit.curve,
            f"Groups, with recourse and effort from {searched}": audit.groups,
            "Gaps, with p corrected for their number": audit.gaps,
            "Subgroups, measured on searched rows that did not find them": audit.subgroups,
        }

    def html(self, title: str, rows: bool) -> str:
        reasons = {"Each searched row's reasons": self._audit.reasons} if rows else {}
        return render(
            "audit.html",
            title=title,
            findings=self._findings,
            notes=self._notes,
            pictures=self._pictures,
            tables={
                name: _cells(its) for name, its in (self._tables | reasons).items() if len(its)
            },
        )


def _cells(table: pd.DataFrame) -> list[list[str]]:
    def text(name: str, value: Any) -> str:
        if name in PERCENTAGES or pd.isna(value):
            return percent(value)
        exact = name in ("value", "enough_alone") or not isinstance(value, float)
        return spoken(value) if exact else f"{value:.3g}"

    unused = [name for name in ONLY_IF_USED if name in table and not table[name].astype(bool).any()]
    unused += ["flipped"] if "flipped" in table and table["flipped"].isna().all() else []
    table = table.drop(columns=unused)
    body = [list(map(text, table.columns, row)) for row in table.itertuples(index=False)]
    return [[name.replace("_", " ") for name in table], *body]


def _axes(title: str, height: float = HEIGHT, **labels: Any) -> Any:
    return Figure((WIDTH, height), layout="constrained").add_subplot(title=title, **labels)


def _coverage_axes(title: str, xlabel: str, base: str) -> Any:
    axes = _axes(title, xlabel=xlabel, ylabel=f"Share helped, of\n{base}", ylim=(0, 1.03))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return axes


def _by_number(curve: pd.DataFrame, base: str) -> Figure:
    axes = _coverage_axes(
        "Coverage by the number of actions", "Actions (mean effort under each point)", base
    )
    axes.plot(curve["actions"], curve["covered"], "o-", color=BLUE, label=base.capitalize())
    axes.plot(curve["actions"], curve["held_out_covered"], "o--", color=GREY, label="Held out")
    for point in curve.dropna(subset="effort").itertuples():
        place = {"xytext": (0, -14), "textcoords": "offset points", "ha": "center", "size": 8}
        axes.annotate(f"{point.effort:.2g}", (point.actions, point.covered), **place)
    axes.set_xticks(curve["actions"])
    axes.legend(frameon=False, loc="lower right")
    return axes.figure


def _by_effort(curve: pd.DataFrame, base: str) -> Figure:
    axes = _coverage_axes("Coverage by effort", "Most effort asked of anyone", base)
    axes.plot(curve["effort"], curve["covered"], color=BLUE)
    return axes.figure


def _gaps(tested: pd.DataFrame, measure: str, base: str) -> Figure:
    gaps = tested.head(MOST_GAPS_DRAWN)
    which = "" if len(gaps) == len(tested) else f"\n(the first {len(gaps)} of {len(tested)})"
    axes = _axes(MEASURES[measure] + which, 1.3 + LINE_HEIGHT * len(gaps))
    axes.figure.supxlabel(
        f"Among {base}\nAgainst the largest group (95% interval; red if clear)", size="medium"
    )
    colours, places = [RED if its == GAP else GREY for its in gaps["verdict"]], range(len(gaps))
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.hlines(places, gaps["low"], gaps["high"], colours)
    axes.scatter(gaps["gap"], places, color=colours)
    axes.set_yticks(places, [str(group)[:32] for group in gaps["group"]])
    axes.set_ylim(len(gaps) - 0.5, -0.5)
    if measure != "effort":
        axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
    return axes.figure


def _svg(figure: Figure) -> str:
    drawn = io.BytesIO()
    figure.savefig(drawn, format="svg", metadata={"Date": None})
    return base64.b64encode(drawn.getvalue()).decode()
