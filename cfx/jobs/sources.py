"""The user's own code behind a run, kept with it so that someone else can run it again."""

import tokenize
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import packages_distributions, version
from itertools import accumulate
from pathlib import Path

from cfx.jobs.cache import versions
from cfx.jobs.code import libraries_behind, own_files
from cfx.jobs.config import CODE_FOLDER
from cfx.jobs.job import Job
from cfx.secrets import HIDDEN, is_secret

SHORTEST_KEY = 16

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
            copy.write_text(_without_secrets(text.readlines(), job.safe), encoding=text.encoding)


def _without_secrets(lines: list[str], safe: Callable[[str], str]) -> str:
    """Only strings and comments change: by `safe`, or whole if given to a secret's name."""
    starts, source = [0, *accumulate(map(len, lines))], "".join(lines)
    pieces, end, name, sign = [], 0, "", ""
    for token in tokenize.generate_tokens(iter(lines).__next__):
        text = token.string
        if token.type not in (tokenize.NAME, tokenize.OP, tokenize.NUMBER) and text.strip():
            is_default = sign == "," and name.isupper() and name[0] in "'\""  # of a variable
            is_given = sign in ("=", ":") or is_default
            is_hidden = token.type == tokenize.STRING and is_given and _is_credential(name, text)
            if (shown := repr(HIDDEN) if is_hidden else safe(text)) != text:
                pieces += [source[end : starts[token.start[0] - 1] + token.start[1]], shown]
                end = starts[token.end[0] - 1] + token.end[1]
        if token.type in (tokenize.NAME, tokenize.STRING) and text != "str":
            name, sign = text, ""
        elif token.type == tokenize.OP and text != "(":
            sign = text
        elif token.type == tokenize.NEWLINE:
            name = ""
    return "".join([*pieces, source[end:]])


def _is_credential(name: str, literal: str) -> bool:
    """A bare `key` is more often a column's name, unless it is long and has digits."""
    if name.strip("'\"").lower() == "key":
        return len(literal) > SHORTEST_KEY and any(map(str.isdigit, literal))
    return is_secret(name) and bool(literal.strip("'\""))
