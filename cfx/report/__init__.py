"""Self-contained pages. Users' text reaches them only as JSON and escaped text."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("cfx.report", "."), autoescape=True, auto_reload=False
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def render(template: str, **values: Any) -> str:
    return templates().get_template(template).render(**values)
