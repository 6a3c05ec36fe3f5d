"""The error users see, and the checks that raise it."""

import difflib
import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

# What follows this in a message was written by the user's own code, and may hold anything.
QUOTE = " It said: "
ASSUMED = "there is an answer without cfx's assumption that"
MODEL_FAILED = "The model failed"  # how the message of every ModelFailure begins


class CfxError(Exception):
    """Bad input, or a failure outside cfx. The message names the cause.

    If it ended a batch partway, `result` holds the queries that had finished.
    """

    result: Any = None


class Unsupported(CfxError):
    """The generator does not fit the task. A sweep skips such a job, and says why."""


class ModelFailure(CfxError):
    """The model raised an exception or gave no number, perhaps because of a single row."""


class ModelDown(CfxError):
    """The model now fails even on training rows, so no query is to blame."""


def listing(values: Iterable[Any], most: int = 25) -> str:
    names = [str(value) for value in values]
    rest = f", … ({len(names)} in all)" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def first_line(error: BaseException) -> str:
    return next((line.strip() for line in str(error).splitlines() if line.strip()), "")


def cause_of(error: BaseException) -> str:
    if isinstance(error, CfxError):
        return str(error)
    return f"{type(error).__name__}: {first_line(error)}"


def quoting(message: str, error: BaseException) -> str:
    """A message that ends with the text of an exception from the user's own code."""
    said = first_line(error)
    return f"{message} ({type(error).__name__})." + (QUOTE + said if said else "")


def without_quote(message: str) -> str:
    """For readers who must not see what the user's own code said, such as a server's clients."""
    return message.partition(QUOTE)[0]


def unknown(what: str, value: Any, options: Iterable[Any]) -> CfxError:
    names = [str(option) for option in options]
    close = difflib.get_close_matches(str(value), names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return CfxError(f"Unknown {what} {value!r}.{hint} Choose from: {listing(names)}.")


def check_choice(name: str, value: Any, options: Iterable[Any]) -> None:
    if value not in list(options):
        raise unknown(name, value, options)


def check_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool):
        raise CfxError(f"{name} must be true or false, got {value!r}.")


def check_number(
    name: str,
    value: Any,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    whole: bool = False,
    above: bool = False,
) -> None:
    """Require a number from `low` (exclusive if `above`) to `high`."""
    number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if number and low <= value <= high and not (above and value == low):
        return
    bounds = [f" {'above' if above else 'of at least'} {low}"] if low > -math.inf else []
    bounds += [f" at most {high}"] if high < math.inf else []
    kind = "whole number" if whole else "number"
    raise CfxError(f"{name} must be a {kind}{' and'.join(bounds)}, got {value!r}.")


def check_counts(owner: object, *names: str) -> None:
    """Require each named attribute to be a whole number of at least 1."""
    for name in names:
        check_number(name, getattr(owner, name), 1, whole=True)
