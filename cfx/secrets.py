"""Keeping credentials out of logs, params and artifacts."""

import re
from typing import Any

HIDDEN = "***"
SHORTEST_SECRET = 4
_SECRET_KEY = re.compile(r"(?i)passw|secret|token|credential|(api|access|private)_?key")


def scrub(text: str) -> str:
    """Text without the user names, passwords and query strings of any URL in it."""
    text = re.sub(r"(?<=://)\S*@", f"{HIDDEN}@", text)
    return re.sub(r"(://[^\s?]+\?)[^\s'\"]*=[^\s'\"]*", rf"\1{HIDDEN}", text)


def redact(text: str, resolved: Any, shown: Any) -> str:
    """Text with each hidden value of a config replaced by what `public` shows for it."""
    if isinstance(resolved, dict) and isinstance(shown, dict):
        resolved, shown = list(resolved.values()), list(shown.values())
    if isinstance(resolved, list) and isinstance(shown, list):
        for pair in zip(resolved, shown, strict=True):
            text = redact(text, *pair)
    elif isinstance(resolved, str) and resolved != shown and len(resolved) >= SHORTEST_SECRET:
        text = text.replace(resolved, str(shown))
    return text


def public(resolved: Any, raw: Any) -> Any:
    """A config that is safe to log. Values read from the environment stay as their reference."""
    if isinstance(raw, str) and "oc.env" in raw:
        return re.sub(r"(oc\.env:\s*\w+),[^}]*", r"\1", raw)
    if isinstance(resolved, dict):
        raws = raw if isinstance(raw, dict) else {}
        return {
            key: HIDDEN if value and _SECRET_KEY.search(str(key)) else public(value, raws.get(key))
            for key, value in resolved.items()
        }
    if isinstance(resolved, list):
        items = raw if isinstance(raw, list) else [None] * len(resolved)
        return [public(value, item) for value, item in zip(resolved, items, strict=True)]
    return scrub(resolved) if isinstance(resolved, str) else resolved
