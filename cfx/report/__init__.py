"""Self-contained pages. Users' text reaches them only as JSON and escaped text."""

from typing import Any

from jinja2 import Environment, PackageLoader

RANGE_CHECKS = {
    "proved": "Ranges were proved on the model's own trees or weights.",
    "sampled": "Ranges were checked on sampled rows, not proved.",
}


def render(template: str, **values: Any) -> str:
    environment = Environment(loader=PackageLoader("cfx.report", "."), autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template(template).render(**values)


def render_report(
    queries: list[dict[str, Any]],
    columns: list[str],
    about: dict[str, Any],
    range_checks: set[str],
    title: str,
) -> str:
    features: dict[str, int] = {}

    def compact(option: dict[str, Any]) -> dict[str, Any]:
        changes = [
            [
                features.setdefault(change["feature"], len(features)),
                *(
                    change[key]
                    for key in ("before", "after", "shift", "onward", "follows", "timed")
                ),
            ]
            for change in option["changes"]
        ]
        return {**option, "changes": changes}

    shown = [
        {
            **query,
            "options": [compact(option) for option in query["options"]],
            "miss": query["miss"] and compact(query["miss"]),
        }
        for query in queries
    ]
    return render(
        "page.html",
        title=title or "What would have to change",
        about=about,
        checks=[RANGE_CHECKS[check] for check in sorted(range_checks)],
        data={
            "columns": columns,
            "features": list(features),
            "units": [about["units"].get(name, "") for name in features],
            "outcome": about.get("outcome", ""),
            "queries": shown,
        },
    )
