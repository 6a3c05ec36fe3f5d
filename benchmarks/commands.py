"""Running whole commands, with their time and peak memory. Needs Linux."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    gigabytes: float  # of the largest process

    def __str__(self):
        return f"{self.seconds:.1f} s, {self.gigabytes:.2f} GB"


def python(folder, *arguments, **variables):
    """In a process of its own, since a child's peak memory starts from its parent's."""
    log, start = Path(folder, "log"), time.perf_counter()
    with log.open("w") as output:
        process = subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            cwd=folder,
            env=os.environ | variables,
            stdout=output,
            stderr=output,
        )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(log.read_text())
    return Cost(time.perf_counter() - start, usage.ru_maxrss / 2**20)


def cfx(folder, words, **variables):
    return python(folder, "-m", "cfx", *words.split(), **variables)
