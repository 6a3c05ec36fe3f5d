"""`python -m cfx` and the `cfx` command."""

import argparse
import io
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import yaml

from cfx.errors import CfxError, unknown
from cfx.jobs.composing import GROUPS, compose, hydra_ready, options, resolved
from cfx.studies.planning import plan
from cfx.terminal import activity, complain, say
from cfx.version import __version__

COMMANDS = ("compare", "ui", "benchmark")
HELP = """\
Counterfactual explanations: the least that would have to change for a model to decide otherwise.

examples:
  cfx                                          explain German credit applicants
  cfx generator=glt generator.l=5              choose from a group, and set one of its options
  cfx dataset=bike model=svm generator=baycon generator.surrogate=gp
  cfx -m generator=glt generator.l=3,5,7       a sweep
  cfx experiment=gp_vs_rf                      a study; add resume=true to run only what is missing
  cfx dataset=file dataset.path=loans.csv dataset.outcome=status \\
      model=saved model.path=model.joblib queries.path=applicants.csv \\
      target=approved 'constraints.fixed=[sex]' out=advice.csv

commands (each has --help):
  cfx compare [STUDY]                          tables, tests and plots of a sweep
  cfx ui                                       the MLflow UI
  cfx benchmark                                speed and closeness beside DiCE

groups:
{groups}

main options (--cfg job lists all):
  k, seed, target, queries.n, queries.path, budget.rows, budget.seconds, out, report, resume
"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise CfxError(f"{message}. See {self.prog} --help.")


def main(argv: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if argv is None else argv)
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # a user's `_target_` may name a module in this folder
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every terminal has an arrow
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if arguments and arguments[0] in COMMANDS:
            {"compare": _compare, "ui": _ui, "benchmark": _benchmark}[arguments[0]](arguments[1:])
        else:
            _run(arguments)
    except CfxError as error:
        complain(f"Error: {error}")
        sys.exit(1)
    except KeyboardInterrupt:
        complain("Stopped. Finished runs are kept; add resume=true to run the rest.")
        sys.exit(130)


def _run(arguments: list[str]) -> None:
    parser = _Parser(
        prog="cfx", add_help=False, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("overrides", nargs="*", metavar="key=value")
    parser.add_argument("-h", "--help", action="store_true")
    parser.add_argument(
        "-m", "--multirun", action="store_true", help="sweep comma-separated values"
    )
    parser.add_argument("-c", "--cfg", choices=["job"], help="print each job's config and stop")
    parser.add_argument("-cd", "--config-dir", help="more config groups, beside ./conf")
    parser.add_argument("--version", action="version", version=f"cfx {__version__}")
    given = parser.parse_intermixed_args(arguments)
    for word in given.overrides:
        if word.isalpha():
            raise unknown("command", word, COMMANDS)
    with hydra_ready(given.config_dir):
        if given.help:
            groups = (*GROUPS, "experiment", "hydra/launcher")
            lines = [f"  {group + ':':<16}{', '.join(options(group))}" for group in groups]
            parser.description = HELP.format(groups="\n".join(lines))
            parser.print_help()
            return
        with activity("Checking the jobs") as progress:
            planned = plan(given.overrides, given.multirun, progress)
    if given.cfg:
        say(yaml.safe_dump_all([job.public_config for job in planned.jobs], sort_keys=False))
        return
    from cfx.studies.sweeping import execute  # MLflow takes seconds to import

    execute(planned)


def _store_options(parser: _Parser, arguments: list[str]) -> tuple[Any, Path, str | None]:
    """The parsed arguments, and the folder or server that `tracking.*` overrides name."""
    parser.epilog = "tracking.folder=… and tracking.uri=… choose the store."
    given = parser.parse_intermixed_args([a for a in arguments if not a.startswith("tracking.")])
    with hydra_ready():
        tracking = resolved(compose([a for a in arguments if a.startswith("tracking.")]).tracking)
    return given, Path(tracking["folder"]), tracking["uri"] or os.environ.get("MLFLOW_TRACKING_URI")


def _compare(arguments: list[str]) -> None:
    parser = _Parser(prog="cfx compare", description="Tables, tests and plots of finished runs.")
    parser.add_argument("study", nargs="?", help="an experiment's name; left out, the latest sweep")
    parser.add_argument("--out", type=Path, help="folder for the files (mlruns/studies/STUDY)")
    parser.add_argument("--metrics", type=lambda text: text.split(","), help="such as F,time_total")
    given, folder, server = _store_options(parser, arguments)
    from cfx.studies.compare import compare

    compare(folder, server, given.study, given.out, given.metrics)


def _ui(arguments: list[str]) -> None:
    parser = _Parser(prog="cfx ui", description="The MLflow UI, on this machine only.")
    parser.add_argument("--port", type=int, default=5000)
    given, folder, server = _store_options(parser, arguments)
    from cfx.tracking.ui import serve

    serve(folder, server, given.port)


def _benchmark(arguments: list[str]) -> None:
    parser = _Parser(
        prog="cfx benchmark",
        description="Speed and closeness beside DiCE's random method, at equal k, in one run.",
        epilog="Example: cfx benchmark dataset=german,adult seed=0,1,2",
    )
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="choose the tasks")
    parser.add_argument("--batch", type=int, default=500, help="queries in the one large call")
    parser.add_argument("--out", type=Path, help="also write every measurement to this file")
    given = parser.parse_intermixed_args(arguments)
    with hydra_ready():
        planned = plan(given.overrides, multirun=True)
    from cfx.studies.benchmark import benchmark

    benchmark(planned.jobs, given.batch, given.out)
