"""The global random generators, from which other people's models and methods draw."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np


class GlobalSeeds:
    """A state of its own for Python's, NumPy's and, if it is loaded, PyTorch's."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._states: dict[str, Any] = {}

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Each use goes on where the last one ended, and gives the others' states back."""
        generators: dict[str, Any] = {
            "python": (random.getstate, random.setstate, random.seed),
            "numpy": (np.random.get_state, np.random.set_state, np.random.seed),
        }
        if torch := sys.modules.get("torch"):
            generators["torch"] = torch.get_rng_state, torch.set_rng_state, torch.manual_seed
        outer = {}
        for name, (get_state, set_state, seed) in generators.items():
            outer[name] = get_state()
            if name in self._states:
                set_state(self._states[name])
            else:
                seed(self._seed)
        try:
            yield
        finally:
            for name, (get_state, set_state, _) in generators.items():
                self._states[name] = get_state()
                set_state(outer[name])
