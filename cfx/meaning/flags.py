"""Columns of 0 and 1, and those among them that encode one category."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from cfx.table.schema import Schema


def one_hot_blocks(schema: Schema, rows: np.ndarray) -> list[list[int]]:
    """Flags whose names start alike, and of which no row has two."""
    blocks, taken = [], set[int]()
    for members in map(list, flag_families(schema).values()):
        if not taken & set(members) and are_exclusive(rows, members):
            blocks.append(members)
            taken.update(members)
    return blocks


def are_exclusive(rows: np.ndarray, flags: list[int]) -> bool:
    return bool((rows[:, flags] > 0).sum(axis=1).max(initial=0) <= 1)


def flag_families(schema: Schema) -> dict[str, dict[int, str]]:
    """Columns of 0 and 1 whose names start alike: by that start, each one's ending."""
    families = defaultdict[str, dict[int, str]](dict)
    for j in (j for j in range(len(schema)) if is_flag(schema, j)):
        for start, ending in _cuts(str(schema.names[j])):
            families[start][j] = ending
    largest_first = sorted(families.items(), key=lambda family: (-len(family[1]), -len(family[0])))
    return {start: members for start, members in largest_first if len(members) > 1}


def is_flag(schema: Schema, j: int) -> bool:
    feature = schema.features[j]
    values = feature.levels or [feature.low, feature.high]
    two_valued = feature.kind != "numeric" or feature.few_values is not None
    return len(feature.columns) == 1 and two_valued and set(values) <= {0, 1}


def _cuts(name: str) -> Iterator[tuple[str, str]]:
    for joint in re.finditer(r"[_=:.\[ ]+", name):
        if joint.start() and joint.end() < len(name):
            yield name[: joint.start()], name[joint.end() :]


def endings(columns: Sequence[Hashable]) -> list[str]:
    cuts = [dict(_cuts(str(name))) for name in columns]
    shared = [start for start in cuts[0] if all(start in its for its in cuts)]
    return [its[shared[-1]] for its in cuts] if shared else list(map(str, columns))
