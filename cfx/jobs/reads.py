"""The files that a user's own code opens while cfx imports or builds it, such as its weights."""

import functools
import os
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
    return any(map(file.is_relative_to, _INSTALLED))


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
    if not (file.suffix in _CODE or is_installed(file) or any(map(file.is_relative_to, _SYSTEM))):
        files.add(file)
