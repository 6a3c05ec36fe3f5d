"""Command-line flags, with mistakes named in one line."""

import argparse
from typing import NoReturn

from cfx.errors import CfxError


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise CfxError(f"{message}. See {self.prog} --help.")
