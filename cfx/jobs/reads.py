"""The files that a user's own code opens while cfx imports or builds it, such as its weights."""

import functools
import os
import re
import site
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

_INSTALLED = [
    Path(folder)
    for folder in (
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
    )
]
_SYSTEM = [Path(folder) for folder in ("/proc", "/sys", "/dev", "/etc")]
_CODE = (".py", ".pyc")

_noting: ContextVar[set[Path] | None] = ContextVar("noting", default=None)
_on_import: dict[str, set[Path]] = defaultdict(set)  # by package, which is imported only once
_on_build: dict[str, set[Path]] = {}  # by `_target_`, when it was last built


def is_installed(file: Path) -> bool:
    """Also through PYTHONPATH or a .pth file, in a folder that pip has installed into."""
    if any(map(file.is_relative_to, _INSTALLED)):
        return True
    roots = (Path(its) for its in sys.path if its and file.is_relative_to(its))
    return any(file.relative_to(root).parts[:1] in _installed_in(root) for root in roots)


@functools.cache
def _installed_in(folder: Path) -> set[tuple[str, ...]]:
    """The files and packages that its distributions list."""
    records = (its.read_text(encoding="utf-8") for its in folder.glob("*.dist-info/RECORD"))
    return {(re.split("[/,]", line)[0],) for text in records for line in text.splitlines()}


def files_read_by(target: str) -> set[Path]:
    """Empty for cfx's own classes, whose files have digests of their own."""
    package = target.partition(".")[0]
    return set() if package == "cfx" else _on_import[package] | _on_build.get(target, set())


@contextmanager
def noting_reads(target: str, *, building: bool) -> Iterator[None]:
    _listen()
    if building:
        _on_build[target] = set()
    token = _noting.set(_on_build[target] if building else _on_import[target.partition(".")[0]])
    try:
        yield
    finally:
        _noting.reset(token)


@functools.cache
def _listen() -> None:
    sys.addaudithook(_note)


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or (files := _noting.get()) is None:
        return
    name, _, flags = arguments
    if isinstance(name, int) or flags & (os.O_WRONLY | os.O_RDWR):
        return
    file = Path(os.fsdecode(name)).absolute()
    if file.parent.suffix == ".dist-info":  # `is_installed` itself reads these
        return
    if not (file.suffix in _CODE or is_installed(file) or any(map(file.is_relative_to, _SYSTEM))):
        files.add(file)
