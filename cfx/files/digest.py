"""Telling whether a file has changed."""

import hashlib
from pathlib import Path


def file_digest(file: Path, salt: bytes = b"") -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, lambda: hashlib.sha256(salt)).hexdigest()[:16]
