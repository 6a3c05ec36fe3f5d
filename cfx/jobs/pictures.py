"""Queries and their counterfactuals as images, for data whose features are pixels."""

import textwrap
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from cfx.result import Result

QUERIES_SHOWN = 8


def draw_pictures(result: Result, shape: tuple[int, int], path: Path) -> None:
    count = min(len(result.summary), QUERIES_SHOWN)
    figure = Figure(figsize=(1.25 * count + 0.8, 4.6), layout="constrained")
    axes = figure.subplots(3, count, squeeze=False, subplot_kw={"xticks": [], "yticks": []})
    queries = result.queries[result.counterfactuals.columns].to_numpy(float).reshape(-1, *shape)
    darkest = np.nanmax(queries)
    for i, (top, middle, bottom) in enumerate(axes.T):
        top.imshow(queries[i], cmap="gray_r", vmin=0, vmax=darkest)
        top.set_title(f"read as {result.summary['prediction'].iloc[i]}", fontsize=9)
        rows = np.flatnonzero(result.owners == i)
        if not len(rows):
            middle.set_title("no answer", fontsize=9)
            continue
        after, scores = result.counterfactuals.iloc[rows[0]], result.scores.iloc[rows[:1]]
        image = after.to_numpy(float).reshape(shape)
        middle.imshow(image, cmap="gray_r", vmin=0, vmax=darkest)
        middle.set_title(f"read as {scores['prediction'].iloc[0]}", fontsize=9)
        bottom.imshow(image - queries[i], cmap="RdBu", vmin=-darkest, vmax=darkest)
        bottom.set_title(f"{scores['changed'].iloc[0]} pixels", fontsize=9)
    for row, label in zip(
        axes, ("query", "best answer", "ink added (blue)\nor removed (red)"), strict=True
    ):
        row[0].set_ylabel(label, fontsize=9)
    figure.suptitle(textwrap.shorten(result.about["generator"], 110, placeholder=" …"), fontsize=10)
    figure.savefig(path, dpi=110)
