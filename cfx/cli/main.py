"""`python -m cfx` and the `cfx` command."""

import atexit
import gc
import io
import sys
from collections.abc import Sequence
from pathlib import Path

from cfx.cli import application, commands
from cfx.cli.serving import serve
from cfx.errors import CfxError
from cfx.interrupts import interruptible, watching_signals
from cfx.terminal import complain, say
from cfx.version import __version__

COMMANDS = {
    "audit": commands.audit,
    "recheck": commands.recheck,
    "draft": commands.draft,
    "serve": serve,
    "compare": commands.compare,
    "ui": commands.ui,
    "benchmark": commands.benchmark,
    "compile": commands.compile_all,
}
INTERRUPTED = 130
COLLECT_AFTER = 100_000  # new objects; at the default, loading the libraries is a fifth slower


def main(argv: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if argv is None else argv)
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # a user's `_target_` may name a module in this folder
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every terminal has an arrow
    gc.set_threshold(COLLECT_AFTER)
    atexit.register(gc.freeze)  # or Python spends half a second collecting what is about to go
    try:
        with watching_signals(), interruptible():
            if arguments == ["--version"]:
                say(f"cfx {__version__}")
            elif arguments and arguments[0] in COMMANDS:
                COMMANDS[arguments[0]](arguments[1:])
            else:
                application.run(arguments, tuple(COMMANDS))
    except CfxError as error:
        complain(f"Error: {error}")
        sys.exit(1)
    except KeyboardInterrupt:
        complain("Stopped. Finished runs are kept; add resume=true to run the rest.")
        sys.exit(INTERRUPTED)
