"""The user's own code behind a run, kept with it so that someone else can run it again."""

import tokenize
from contextlib import suppress
from functools import cache
from importlib.metadata import packages_distributions, version
from pathlib import Path

from cfx.jobs.cache import versions
from cfx.jobs.code import libraries_behind, own_files
from cfx.jobs.config import CODE_FOLDER
from cfx.jobs.job import Job
from cfx.jobs.scrubbing import source_without_secrets

_distributions = cache(packages_distributions)


def write_sources(folder: Path, job: Job, names: list[str]) -> None:
    """`requirements.txt`, and the source unless the run is to store only scores."""
    pins = {name: its for name, its in versions().items() if name != "python"}
    for library in libraries_behind(names) - {"sklearn", *pins}:
        pins |= {name: version(name) for name in _distributions().get(library, ())}
    lines = [
        f"# Python {versions()['python']}",
        *(f"{name}=={pins[name]}" for name in sorted(pins)),
    ]
    (folder / "requirements.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
    for place, file in own_files(names).items() if job.config["tracking"]["rows"] else ():
        copy = folder / CODE_FOLDER / place
        copy.parent.mkdir(parents=True, exist_ok=True)
        # A file that Python cannot read is one that the run never imported.
        with suppress(SyntaxError, UnicodeError, tokenize.TokenError), tokenize.open(file) as text:
            copy.write_text(source_without_secrets(text.readlines(), job.safe), text.encoding)
