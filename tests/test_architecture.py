"""Imports run one way."""

import ast
import sys
import tomllib
from graphlib import TopologicalSorter
from importlib.metadata import packages_distributions
from itertools import chain

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from support import ROOT

# Each part may import the parts before it.
LAYERS = [
    "version", "errors", "interrupts", "clock", "compiling", "secrets", "dask", "threads",
    "seeding", "table", "terminal", "blackbox",
    "meaning", "constraints", "problem", "solver", "generators",
    "files", "report", "result", "engine", "reasoning", "saving", "call", "explainer",
    "principal_reasons", "metrics", "evaluation", "testing", "auditing",
    "drafting", "datasets", "models", "rechecking", "__init__", "service", "tracking", "jobs",
    "studies", "cli", "__main__",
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


def module_graph():
    """For each module of cfx, those that it imports anywhere in its text."""
    files = {
        ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): file
        for file in (ROOT / "cfx").rglob("*.py")
    }
    graph = {name: set() for name in files}
    for name, file in files.items():
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                whole = (f"{node.module}.{alias.name}" for alias in node.names)
                graph[name] |= {its if its in files else node.module for its in whole} & set(files)
    return graph


@pytest.mark.parametrize("depth", [3, 9])
def test_no_imports_run_in_a_circle(depth):
    """Neither among modules, nor among the packages inside a part."""
    sorter = TopologicalSorter()
    for module, imported in module_graph().items():
        own, *others = (".".join(name.split(".")[:depth]) for name in (module, *imported))
        sorter.add(own, *set(others) - {own})
    assert len(list(sorter.static_order())) > 100  # a circle raises CycleError, which names it


def test_few_parts_know_hydra_and_mlflow():
    assert {part for part, path in imports() if path[0] == "mlflow"} <= {"tracking", "studies"}
    knowing = {part for part, path in imports() if path[0] in ("hydra", "omegaconf")}
    assert knowing == {"jobs", "studies", "cli"}


def test_every_library_that_cfx_imports_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = (its for name, its in project["optional-dependencies"].items() if "test" not in name)
    declared = {Requirement(text).name for text in chain(project["dependencies"], *extras)}
    providers = packages_distributions()
    imported = {path[0] for _, path in imports()} - {"cfx", *sys.stdlib_module_names}
    undeclared = {
        name
        for name in imported
        if not declared & {canonicalize_name(its) for its in providers.get(name, [name])}
    }
    # These are imported only for a model that they made.
    assert undeclared == {"catboost", "xgboost", "keras", "patsy"}
