"""report.html: one self-contained page. Users' text reaches it only as JSON and escaped text."""

from typing import Any

from jinja2 import Environment, PackageLoader


def render_report(queries: list[dict[str, Any]], about: dict[str, Any], title: str) -> str:
    environment = Environment(loader=PackageLoader("cfx.report", "."), autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    columns = list(queries[0]["cells"])
    place = {name: position for position, name in enumerate(columns)}

    def compact(option: dict[str, Any]) -> dict[str, Any]:
        changes = [
            [place[c["feature"]], c["before"], c["after"], c["shift"]] for c in option["changes"]
        ]
        return {**option, "changes": changes}

    data = {
        "columns": columns,
        "queries": [
            {
                **query,
                "cells": list(query["cells"].values()),
                "options": [compact(option) for option in query["options"]],
                "miss": query["miss"] and compact(query["miss"]),
            }
            for query in queries
        ],
    }
    return environment.get_template("page.html").render(
        title=title or "What would have to change", about=about, data=data
    )
