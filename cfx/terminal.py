"""What the command line shows."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from cfx.secrets import printable, scrub

QUIET_SECONDS = 5
PAGE_WIDTH, BAR_WIDTH = 100, 20


def say(text: str = "") -> None:
    _write("".join(printable(line) + "\n" for line in scrub(text).split("\n")))


def _write(text: str) -> None:
    try:
        print(text, end="", flush=True)
    except BrokenPipeError:  # a reader such as `head` has left, and the work must go on
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def complain(text: str) -> None:
    Console(stderr=True, soft_wrap=True).print(Text(printable(scrub(text)), style="red"))


def show_table(frame: Any, title: str = "", *, compact: bool = False) -> None:
    """Of a pandas frame. A compact table wraps its cells to the page's width."""
    table = Table(
        *(Column(Text(str(name)), overflow="fold") for name in frame),
        title=Text(title),
        title_justify="left",
        box=box.SIMPLE_HEAD if compact else box.HEAVY_HEAD,
        pad_edge=not compact,
        collapse_padding=compact,
    )
    for row in frame.itertuples(index=False):
        table.add_row(*(Text(printable(scrub(str(cell)))) for cell in row))
    console = Console()
    needed = Console(width=10_000).measure(table).maximum
    # A table cut to the width of a pipe would lose digits.
    console.width = console.width if console.is_terminal else PAGE_WIDTH if compact else needed
    with console.capture() as drawn:
        console.print(table)
    _write("".join(line.rstrip() + "\n" for line in drawn.get().splitlines()))


@contextmanager
def activity(label: str, shown: bool = True) -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal, or a line now and then in a log. Yields a progress callback."""
    console = Console(stderr=True, quiet=not shown, soft_wrap=True)
    last, first = time.monotonic(), list[tuple[float, int]]()
    with console.status(Text(f"{label}…")) as status:

        def update(done: int, total: int) -> None:
            nonlocal last
            now, text = time.monotonic(), f"{label}: {done} of {total}"
            first[:] = first or [(now, done)]  # work that was resumed took no time here
            ((began, before),) = first
            if before < done < total and now - began > QUIET_SECONDS:
                left = (now - began) / (done - before) * (total - done)
                text += f", {timedelta(seconds=round(left))} left"
            bar = ("━" * (BAR_WIDTH * done // max(total, 1))).ljust(BAR_WIDTH, "┄")
            status.update(Text(f"{bar} {text}"))
            if not console.is_terminal and now - last > QUIET_SECONDS:
                last = now
                console.print(Text(text))

        yield update
