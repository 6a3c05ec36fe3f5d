"""How long cfx takes to start, against loading its libraries, and to compile on first use."""

import shutil
import tempfile
from importlib.util import find_spec
from pathlib import Path
from statistics import median

from commands import cfx, python

REPEATS = 5
LIBRARIES = "import pandas, sklearn, mlflow, hydra"
COMMANDS = {"--help": "--help", "The README's command": "generator=glt generator.l=5"}
FIRST_USES = {"Frontier": "queries.n=1", "Exact, after it": "queries.n=1 generator=exact"}


def start_up(folder):
    print("The README's command on a new store:", cfx(folder, COMMANDS["The README's command"]))
    rounds = [
        {"Libraries": python(folder, "-c", LIBRARIES).seconds}
        | {name: cfx(folder, words).seconds for name, words in COMMANDS.items()}
        for _ in range(REPEATS)
    ]
    for name in rounds[0]:
        ratio = median(its[name] / its["Libraries"] for its in rounds)
        print(f"{name}: {median(its[name] for its in rounds):.2f} s, {ratio:.2f} times")


def compiling(folder):
    """On a copy of cfx without its compiled code."""
    package = Path(find_spec("cfx").origin).parent
    shutil.copytree(package, folder / "cfx", ignore=shutil.ignore_patterns("*.nb[ic]"))
    for name in ("conf", "experiments"):
        if not (package / name).exists():  # as in a checkout
            shutil.copytree(package.parent / name, folder / "cfx" / name)
    for name, words in FIRST_USES.items():
        first, second = (cfx(folder, words, XDG_CACHE_HOME=str(folder)).seconds for _ in range(2))
        print(f"Compiling {name}: {first - second:.0f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        start_up(Path(name))
        compiling(Path(name))
