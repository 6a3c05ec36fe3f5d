"""Keeping credentials out of logs, params, reports and saved results."""

import dataclasses
import re
from collections.abc import Iterator, Mapping
from numbers import Number
from typing import Any

HIDDEN = "***"
SHORTEST_SECRET = 4  # anything shorter would be found all over harmless text
# Names are matched as lower-case words. `token` counts only at the end, unlike `token_limit`.
_SECRET_NAME = re.compile(
    r"passw|passphrase|secret|credential|authori[sz]ation|\b(pwd|pw|bearer|cookies?|jwt)\b"
    r"|(?<!last )(?<!first )\bpass$|\b(auth|pat|pin|sas|signature)$|token$"
    r"|(?<!sort )(?<!primary )\bkey$"
    r"|(api|access|private) ?keys?\b"
)
_SECRETS_IN_TEXT = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(://)\S*(?=@)",  # a URL's user and password
        r"(://[^\s?]+\?)[^\s'\"]*=[^\s'\"]*",  # its query string
        r"(\b\w*(?:password|passwd|pwd|secret|token|apikey|[_-]key|accountkey)\s*=(?!=)\s*)"
        r"(?!'?\*\*\*)(?:\{[^}]*\}|'[^']*'|\"[^\"]*\"|[^\s;,&'\")]+)",  # a connection string's
        r"(\b(?:bearer|authorization:\s*\w+|api-?key:)\s+)[^\s'\"]{6,}",
        r"(^\w+[:/])[^\s@/]+(?=@[\w.(-]+[:/])",  # user:password@host, with no scheme
    )
]
_FROM_ENVIRONMENT = re.compile(r"(oc\.env:\s*(\w+))(?:,[^}]*)?")


def is_secret(name: Any) -> bool:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))
    return bool(_SECRET_NAME.search(re.sub(r"[\W_]+", " ", spaced).strip().lower()))


def scrub(text: str) -> str:
    """Text without the credentials of any URL, connection string or header in it."""
    for pattern in _SECRETS_IN_TEXT:
        text = pattern.sub(rf"\1{HIDDEN}", text)
    return text


def public(resolved: Any, raw: Any = None) -> Any:
    """Settings that are safe to log. Text from the environment stays as its reference."""
    shown = _masked(resolved, raw)
    return _without(shown, dict(_hidden_texts(resolved, shown)))


def redact(text: str, resolved: Any, shown: Any) -> str:
    """Text with each hidden value of a config replaced by what `public` shows for it."""
    return scrub(_without(text, dict(_hidden_texts(resolved, shown))))


def public_repr(thing: Any) -> str:
    """Like a dataclass's repr. An object's own repr may say anything, so it is not asked."""
    if dataclasses.is_dataclass(thing):
        settings = {f.name: getattr(thing, f.name) for f in dataclasses.fields(thing) if f.repr}
    else:
        settings = {name: v for name, v in vars(thing).items() if not name.startswith("_")}
    shown = public(_plain_data(settings))
    return f"{type(thing).__name__}({', '.join(f'{name}={v!r}' for name, v in shown.items())})"


def _plain_data(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain_data(item) for item in value]
    return value if isinstance(value, str | Number | None) else f"<{type(value).__name__}>"


def _masked(resolved: Any, raw: Any) -> Any:
    if isinstance(raw, str) and (variables := _FROM_ENVIRONMENT.findall(raw)):
        secret = any(is_secret(name) for _, name in variables)
        if secret or not isinstance(resolved, Number | None):
            return _FROM_ENVIRONMENT.sub(r"\1", raw)
    if isinstance(resolved, dict):
        raws = raw if isinstance(raw, dict) else {}
        return {key: _masked_item(key, value, raws.get(key)) for key, value in resolved.items()}
    if isinstance(resolved, list):
        if len(resolved) == 2 and re.search("(?i)authorization|api.?key", str(resolved[0])[:40]):
            return [resolved[0], HIDDEN]  # a header, as a pair
        items = raw if isinstance(raw, list) else [None] * len(resolved)
        return [_masked(value, item) for value, item in zip(resolved, items, strict=True)]
    return scrub(resolved) if isinstance(resolved, str) else resolved


def _masked_item(key: Any, value: Any, raw: Any) -> Any:
    if not is_secret(key) or not value or isinstance(value, bool):
        return _masked(value, raw)
    referred = isinstance(raw, str) and _FROM_ENVIRONMENT.search(raw)
    return _FROM_ENVIRONMENT.sub(r"\1", raw) if referred else HIDDEN


def _hidden_texts(resolved: Any, shown: Any) -> Iterator[tuple[str, str]]:
    if isinstance(resolved, dict):
        for key, value in resolved.items():
            yield from _hidden_texts(value, shown[key] if isinstance(shown, dict) else shown)
    elif isinstance(resolved, list):
        for i, value in enumerate(resolved):
            yield from _hidden_texts(value, shown[i] if isinstance(shown, list) else shown)
    elif resolved != shown and len(str(resolved)) >= SHORTEST_SECRET:
        yield str(resolved), str(shown)


def _without(value: Any, hidden: dict[str, str]) -> Any:
    """A secret may also stand inside another option, through interpolation."""
    if isinstance(value, dict):
        return {key: _without(item, hidden) for key, item in value.items()}
    if isinstance(value, list):
        return [_without(item, hidden) for item in value]
    if isinstance(value, str) and value not in hidden.values():
        for secret in sorted(hidden, key=len, reverse=True):
            value = value.replace(secret, hidden[secret])
    return value


def printable(text: str) -> str:
    """Control characters in users' text must not drive the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)
