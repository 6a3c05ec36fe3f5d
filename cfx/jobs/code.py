"""A digest of the user's own code and files behind a job, so that an edit makes another job."""

import ast
import hashlib
import importlib
import io
import pickle
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import FunctionType
from typing import Any

from cfx.files.digest import file_digest
from cfx.jobs.reads import files_read_by, is_installed

_AS_IMPORTED: dict[str, bytes] = {}


def targets_in(node: Any) -> Iterator[str]:
    if isinstance(node, dict) and isinstance(node.get("_target_"), str):
        yield node["_target_"]
    for child in _children(node):
        yield from targets_in(child)


def modules_behind(model: Any) -> set[str]:
    """The modules that define the classes and functions inside a fitted model."""
    modules = {type(model).__module__}

    class Sink(io.RawIOBase):
        def write(self, data: Any) -> int:
            return memoryview(data).nbytes

    class Recorder(pickle.Pickler):
        def reducer_override(self, thing: Any) -> Any:
            if not isinstance(thing, type | FunctionType):
                return NotImplemented
            modules.add(thing.__module__)
            return (str, ()) if "<" in thing.__qualname__ else NotImplemented  # such as a lambda

    with suppress(Exception):  # what was seen before a part that cannot be pickled still counts
        Recorder(Sink(), pickle.HIGHEST_PROTOCOL).dump(model)
    return modules


def own_digest(node: Any, modules: Iterable[str] = (), read: Iterable[Path] = ()) -> str:
    """Over what lies behind a part of the config, and is not installed. Empty if nothing does.

    That is its `_target_`s and further `modules` with all that they import, the files that they
    read while they were imported or built or that are in `read`, and those that its options name.
    """
    targets = list(targets_in(node))
    sources: dict[str, Any] = dict(_own_sources([*targets, *modules]))
    files = [file for target in targets for file in files_read_by(target)] + _files_named(node)
    if digests := sorted({file_digest(file) for file in {*files, *read} if file.is_file()}):
        sources["files"] = digests
    digest = hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()[:16]
    return digest if sources else ""


def texts_in(node: Any) -> Iterator[str]:
    if isinstance(node, str):
        yield node.removeprefix("file://")
    for child in _children(node):
        yield from texts_in(child)


def _children(node: Any) -> Iterable[Any]:
    return node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()


def _files_named(node: Any) -> list[Path]:
    """An MLflow model's folder counts with all its files. Another folder may hold anything."""
    files = []
    for text in texts_in(node):
        with suppress(OSError, ValueError, RuntimeError):  # most text is no file's name
            path = Path(text).expanduser()
            inside = path.rglob("*") if (path / "MLmodel").is_file() else [path]
            files += [file for file in inside if file.is_file() and file.suffix != ".pyc"]
    return files


def forget_edited(names: Iterable[str]) -> None:
    """A worker lives through many sweeps, and would go on running a module as it first saw it."""
    importlib.invalidate_caches()
    sources = _own_sources([*names, *_AS_IMPORTED])
    if any(_AS_IMPORTED.get(name, source) != source for name, source in sources.items()):
        for name in _AS_IMPORTED:
            sys.modules.pop(name, None)
    _AS_IMPORTED.update(sources)


def own_files(names: Iterable[str]) -> dict[Path, Path]:
    """The user's files behind these names, by their paths within a folder to import from."""
    files = ((name, file) for name, file in _reached(names).items() if file)
    return {
        Path(*file.parts[-name.count(".") - 1 - (file.name == "__init__.py") :]): file
        for name, file in files
    }


def libraries_behind(names: Iterable[str]) -> set[str]:
    """The installed packages that these names lie in, or that the user's code imports."""
    reached = _reached(names)
    tops = {name for name in reached if "." not in name} - {
        "cfx",
        "__main__",
        *sys.stdlib_module_names,
    }
    own = {name.partition(".")[0] for name, file in reached.items() if file}
    return {name for name in tops - own if name in sys.modules or find_spec(name)}


def _own_sources(names: Iterable[str]) -> dict[str, bytes]:
    return {name: file.read_bytes() for name, file in _reached(names).items() if file}


def _reached(names: Iterable[str]) -> dict[str, Path | None]:
    """The names, and all that the user's own files among them import, with any such file."""
    reached, waiting = dict[str, Path | None](), list(names)
    while waiting:
        name = waiting.pop()
        if not name or name in reached:
            continue
        waiting.append(name.rpartition(".")[0])
        if file := reached.setdefault(name, _own_file(name)):
            package = name if file.name == "__init__.py" else name.rpartition(".")[0]
            waiting += _imports(file.read_bytes(), package)
    return reached


def _own_file(name: str) -> Path | None:
    """Found without importing anything."""
    top, *rest = name.split(".")
    try:
        spec = None if top in ("cfx", "__main__") else find_spec(top)
    except (ImportError, ValueError):
        return None
    if spec is None:
        return None
    places = [Path(folder, *rest) for folder in spec.submodule_search_locations or ()]
    files = [file for place in places for file in (place / "__init__.py", place.with_suffix(".py"))]
    files += [Path(spec.origin)] if spec.origin and not rest else []
    own = (f for f in files if f.suffix == ".py" and not is_installed(f))
    return next((file for file in own if file.is_file()), None)


def _imports(source: bytes, package: str) -> list[str]:
    names = []
    with suppress(SyntaxError, ImportError):  # importing it will say what is wrong
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), package)
                names += [f"{module}.{alias.name}" for alias in node.names]
    return names
