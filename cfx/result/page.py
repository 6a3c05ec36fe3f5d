"""The advice report, and a result in a notebook."""

from typing import Any

from cfx.report import render
from cfx.report.figures import counted
from cfx.report.memo import Table, for_notebook
from cfx.result import text
from cfx.result.changes import arrows
from cfx.result.letters import contents
from cfx.result.tables import Tables
from cfx.result.wording import Wording

RANGE_CHECKS = {
    "proved": "Ranges were proved on the model's own trees or weights.",
    "sampled": "Ranges that say “not proved” were checked only on sampled rows.",
}


def report(result: Tables, title: str) -> str:
    about, words = result.about, Wording(result.about)
    features: dict[str, int] = {}

    def compact(option: dict[str, Any]) -> dict[str, Any]:
        changes = [
            [
                features.setdefault(change["column"], len(features)),
                *(change[key] for key in ("before", "after", "shift", "onward", "follows")),
            ]
            for change in option["changes"]
        ]
        return option | {"changes": changes}

    queries = [
        query | {
            "options": list(map(compact, query["options"])),
            "reasons": [its["text"] for its in letter["reasons"]],
            "letter": "" if about.get("relative_target") else render("letter_text.html", **letter),
        }
        for query, letter in zip(text.story(result), contents(result), strict=True)
    ]  # fmt: skip
    checks = sorted(set(result.scores["range_check"].dropna()) - {""})
    return render(
        "page.html",
        title=title or "What would have to change",
        part=text.part_notice(result),
        notices=[*map(RANGE_CHECKS.get, checks), *text.notices(about)],
        assumptions=list(map(words.assumption, about.get("assumptions", ()))),
        making=[
            f"cfx {about.get('cfx', '')}, {about['generator']}",
            *map(words.constraint, about["constraints"]),
            *(
                f"Kept, as in the training rows: {words.named(its)}"
                for its in about.get("relations", ())
            ),
            *about.get("reading", ()),
            *about["notes"],
        ],
        data={
            "columns": list(map(words.feature, result.queries)),
            "features": list(map(words.feature, features)),
            "sizes": [words.size(name, "#") for name in features],
            "outcome": words.outcome if "low" in result.targets else "",
            "queries": queries,
        },
    )


def in_notebook(result: Tables, most: int) -> str:
    rows = []
    for query in text.story(result.preview(most)):
        lines = [
            [str(rank), " ".join([arrows(its["changes"]), *its["caveats"]]), its["prediction"]]
            for rank, its in enumerate(query["options"][: text.OPTIONS_PRINTED], 1)
        ] or [["", query["reason"], ""]]
        rows += [
            [query["label"], query["prediction"], *lines[0]],
            *(["", "", *its] for its in lines[1:]),
        ]
    more = len(result.summary) - most
    parts: list[Any] = [
        text.part_notice(result),
        text.counts_line(result.counts),
        Table("", ["Query", "Now", "Option", "Change", "Then"], rows),
        more > 0 and f"… and {counted(more, 'more query', 'more queries')}. table() has them all.",
        *text.notices(result.about),
    ]
    return for_notebook(list(filter(None, parts)))
