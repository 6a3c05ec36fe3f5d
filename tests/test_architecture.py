"""Imports run one way."""

import ast

from support import ROOT

# Each part may import the parts before it.
LAYERS = [
    "version", "errors", "interrupts", "clock", "compiling", "secrets", "dask", "table", "blackbox",
    "constraints", "problem", "generators",
    "files", "report", "result", "engine", "saving", "call", "explainer", "metrics", "evaluation",
    "testing", "auditing",
    "datasets", "models", "__init__", "terminal", "service", "tracking", "jobs", "studies", "cli",
    "__main__",
]  # fmt: skip


def imports():
    for file in (ROOT / "cfx").rglob("*.py"):
        part = file.relative_to(ROOT / "cfx").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    yield (
                        part,
                        [
                            *filter(None, getattr(node, "module", "").split(".")),
                            *alias.name.split("."),
                        ],
                    )


def test_parts_import_only_earlier_parts():
    pairs = {(part, path[1]) for part, path in imports() if path[0] == "cfx"}
    assert not {pair for pair in pairs if LAYERS.index(pair[1]) > LAYERS.index(pair[0])}
    assert not {other for part, other in pairs if part == "engine"} & {"generators"}


def test_few_parts_know_hydra_and_mlflow():
    assert {part for part, path in imports() if path[0] == "mlflow"} <= {"tracking", "studies"}
    knowing = {part for part, path in imports() if path[0] in ("hydra", "omegaconf")}
    assert knowing == {"jobs", "studies", "cli"}
