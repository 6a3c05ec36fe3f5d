"""Machine code on disk.

Numba's own cache watches only a function's own file, and ignores a folder that it cannot write.
"""

import hashlib
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, compiler
from numba.misc.appdirs import user_cache_dir

PACKAGE = Path(__file__).parent.parent
_IMPORT = re.compile(rb"^\s*from (cfx[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def folders() -> list[Path]:
    """Code is read from any of these, and written to the first that takes it."""
    chosen = [Path(numba.config.CACHE_DIR, "cfx")] if numba.config.CACHE_DIR else []  # type: ignore[attr-defined]
    return [*chosen, PACKAGE / "__pycache__", Path(user_cache_dir("cfx", False), "compiled")]


class Cache(caching.NullCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        checked = "-checked" if numba.config.BOUNDSCHECK else ""  # type: ignore[attr-defined]
        self._module = function.__module__
        self._name = f"{self._module}.{function.__name__}.{sys.implementation.cache_tag}{checked}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        for folder in folders():
            with suppress(OSError):
                index, _ = self._index(folder, signature)
                if saved := index.load((signature, context.codegen().magic_tuple())):
                    return compiler.CompileResult._rebuild(context, *saved)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        assert not result.library.has_dynamic_globals, "it holds addresses of this process"
        for folder in folders():
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                index, stale = self._index(folder, signature)
                index.save((signature, result.codegen.magic_tuple()), result._reduce())
                for file in stale:
                    file.unlink(missing_ok=True)
                return

    def _index(self, folder: Path, signature: Any) -> tuple[Any, Iterator[Path]]:
        """The code for today's source, and the files of older source."""
        modules = sorted(set(_modules_of(signature)))
        name = f"{self._name}.{_digest(map(str.encode, modules))}"
        sources = sorted(_with_imports([self._module, *modules]).items())
        current = f"{name}.{_digest(source for _, source in sources)}"
        stale = (file for file in folder.glob(f"{name}.*") if not file.name.startswith(current))
        return caching.IndexDataCacheFile(str(folder), current, source_stamp=current), stale


def _digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:12]


def _modules_of(types: Iterable[Any]) -> Iterator[str]:
    """Those that define the arguments' NamedTuples, whose methods may be compiled in."""
    for kind in types:
        if hasattr(kind, "instance_class"):
            yield kind.instance_class.__module__
            yield from _modules_of(kind)


def _with_imports(modules: list[str]) -> dict[str, bytes]:
    """The source of these modules of cfx's, and of all that they import from it."""
    sources, waiting = {}, list(modules)
    while waiting:
        if (name := waiting.pop()) not in sources:
            sources[name], imported = _read(name)
            waiting += imported
    return sources


@cache
def _read(module: str) -> tuple[bytes, list[str]]:
    """Its source and the modules that it may import; nothing for a name that is no module."""
    place = PACKAGE.joinpath(*module.split(".")[1:])
    files = (file for file in (place.with_suffix(".py"), place / "__init__.py") if file.is_file())
    source, imported = b"".join(map(Path.read_bytes, files)), list[str]()
    for parent, names in _IMPORT.findall(source):
        inside = (b".".join([parent, name]) for name in re.findall(rb"\b[a-z_]+\b", names))
        imported += map(bytes.decode, [parent, *inside])
    return source, imported
