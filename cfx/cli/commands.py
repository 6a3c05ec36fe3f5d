"""The commands beside the main one: audit, recheck, draft, compare, ui, benchmark and compile.

Each imports what it needs only once its arguments are read, so that --help is quick.
"""

import os
import re
import shlex
from pathlib import Path
from typing import Any

import hydra
from hydra.core.override_parser.types import Quote, QuotedString

from cfx.cli.application import planned
from cfx.cli.application import run as run_application
from cfx.cli.parsing import Parser
from cfx.errors import CfxError
from cfx.jobs.config import resolved
from cfx.jobs.job import Job
from cfx.studies import hydra_setup
from cfx.studies.launch import Launch
from cfx.studies.overrides import explained, parse
from cfx.terminal import say


def _store_options(parser: Parser, arguments: list[str]) -> tuple[Any, Path, str | None]:
    """The parsed arguments, and the folder or server that `tracking.*` overrides name."""
    parser.epilog = "tracking.folder=… and tracking.uri=… choose the store."
    given = parser.parse_intermixed_args([a for a in arguments if not a.startswith("tracking.")])
    overrides = [argument for argument in arguments if argument.startswith("tracking.")]
    hydra_setup.set_up()
    with hydra_setup.composing(), explained(overrides):
        config = hydra.compose("config", [its.input_line or "" for its in parse(overrides)])
    tracking = resolved(config.tracking)
    return given, Path(tracking["folder"]), tracking["uri"] or os.environ.get("MLFLOW_TRACKING_URI")


def audit(arguments: list[str]) -> None:
    """A job like any other, but for its work and its lighter metrics."""
    _run_job("audit", arguments)


def recheck(arguments: list[str]) -> None:
    """The same, with the file of advice first."""
    if (
        not arguments
        or arguments[0].startswith("-")
        or ("=" in arguments[0] and not Path(arguments[0]).exists())
    ):
        about = "Which advice still holds for a new model, and new advice for those left with none."
        parser = Parser(prog="cfx recheck", description=about)
        parser.add_argument("sent", help="a saved result, or a table that out= wrote")
        parser.add_argument(
            "overrides",
            nargs="*",
            metavar="key=value",
            help="as for a single run, with recheck.by=[…] and recheck.new=FILE",
        )
        parser.parse_args([its for its in arguments if its.startswith("-")])
    _run_job(
        "recheck",
        [f"recheck.sent={QuotedString(arguments[0], Quote.single).with_quotes()}", *arguments[1:]],
    )


def _run_job(command: str, arguments: list[str]) -> None:
    chosen = any(argument.startswith(("metrics=", "experiment=")) for argument in arguments)
    run_application([f"command={command}", *([] if chosen else ["metrics=basic"]), *arguments], ())


def draft(arguments: list[str]) -> None:
    about = "Write a constraints file and a labels file with cfx's guesses, for you to correct."
    parser = Parser(prog="cfx draft", description=about)
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="as for a single run")
    parser.add_argument("--name", default="draft", help="of the files, and of the constraints")
    given = parser.parse_intermixed_args(arguments)
    if not re.fullmatch(r"[A-Za-z]\w*", given.name) or given.name in ("none", "actionable", "null"):
        raise CfxError(f"--name must be a word other than none and actionable, got {given.name!r}.")
    jobs = jobs_of(given.overrides)
    if len(jobs) > 1:
        raise CfxError("cfx draft takes one value for each option, not a sweep.")
    from cfx.jobs.drafting import write_draft

    constraints, labels = (
        Path(f"conf/constraints/{given.name}.yaml"),
        Path(f"{given.name}_labels.yaml"),
    )
    write_draft(jobs[0], constraints, labels)
    kept = [its for its in given.overrides if not its.startswith("labels=")]
    command = shlex.join(
        ["python", "-m", "cfx", *kept, f"constraints={given.name}", f"labels={labels}"]
    )
    say(f"Wrote {constraints} and {labels}. Correct them, and then run:\n  {command}")


def compare(arguments: list[str]) -> None:
    parser = Parser(prog="cfx compare", description="Tables, tests and plots of finished runs.")
    parser.add_argument("study", nargs="?", help="an experiment's name; left out, the latest sweep")
    parser.add_argument("--out", type=Path, help="folder for the files (mlruns/studies/STUDY)")
    parser.add_argument("--metrics", type=_listed, help="such as F,time_total")
    parser.add_argument("--methods", type=_listed, default=[], help="in order, such as mine,dice*")
    parser.add_argument("--tasks", type=_listed, default=[], help="such as german,adult")
    parser.add_argument(
        "--rename", action="append", default=[], metavar="OLD=NEW", help="a method; may be repeated"
    )
    given, folder, server = _store_options(parser, arguments)
    if not all(re.fullmatch(r"\s*\S.*=.*\S\s*", its) for its in given.rename):
        raise CfxError("--rename takes OLD=NEW, such as --rename 'frontier robustness=0=Closest'.")
    from cfx.studies.compare import Selection
    from cfx.studies.compare import compare as run

    run(
        folder,
        server,
        given.study,
        given.out,
        given.metrics,
        Selection(given.methods, given.tasks, given.rename),
    )


def _listed(text: str) -> list[str]:
    return [its.strip() for its in text.split(",")]


def ui(arguments: list[str]) -> None:
    parser = Parser(prog="cfx ui", description="The MLflow UI, on this machine only.")
    parser.add_argument("--port", type=int, default=5000)
    given, folder, server = _store_options(parser, arguments)
    from cfx.tracking.ui import serve

    serve(folder, server, given.port)


def benchmark(arguments: list[str]) -> None:
    parser = Parser(
        prog="cfx benchmark",
        description="Speed and closeness beside DiCE, treecf and HiGHS, at equal k, in one run.",
        epilog="Example: cfx benchmark dataset=german,adult seed=0,1,2",
    )
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="choose the tasks")
    parser.add_argument("--batch", type=int, default=500, help="queries in the one large call")
    parser.add_argument("--out", type=Path, help="also write every measurement to this file")
    parser.add_argument(
        "--quick",
        action="store_true",
        help="leave out exact, rules, workers, LightGBM and networks",
    )
    parser.add_argument(
        "--universal",
        type=Path,
        metavar="FOLDER",
        help="instead, run the generators on the Universal Counterfactual Benchmark in this folder",
    )
    given = parser.parse_intermixed_args(arguments)
    jobs = jobs_of(given.overrides)
    from cfx.studies.benchmark import benchmark as run
    from cfx.studies.benchmark.universal import run_universal

    if given.universal:
        run_universal(given.universal, jobs, given.out)
    else:
        run(jobs, given.batch, given.out, given.quick)


def compile_all(arguments: list[str]) -> None:
    about = "Compile all of cfx's searches now, such as before an install is made read-only."
    Parser(prog="cfx compile", description=about).parse_args(arguments)
    from cfx.cli.warming import run_every_kernel

    run_every_kernel()
    say("All of cfx's compiled code is in its cache.")


def jobs_of(overrides: list[str]) -> list[Job]:
    """The checked jobs of a sweep, for a command that runs them in its own way."""
    from cfx.studies.checking import checked_jobs

    hydra_setup.set_up()
    with hydra_setup.composing(), explained(overrides):
        launch = planned(Launch(), overrides, multirun=True)
        return [
            job
            for _, job in checked_jobs(launch, hydra.compose("config", return_hydra_config=True))
        ]
