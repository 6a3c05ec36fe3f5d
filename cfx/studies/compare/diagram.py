"""The critical-difference diagram of one metric."""

from matplotlib.figure import Figure

from cfx.studies.compare.ranks import Ranking

ROW_INCHES, CHARACTER_INCHES, AXIS_INCHES = 0.2, 0.07, 4.2
CLIQUE_ROWS = 0.45  # between two bars


def critical_differences(ranking: Ranking, title: str) -> Figure:
    """Methods hang from their mean ranks. A bar joins those that are not shown to differ."""
    ranks, cliques = ranking.ranks.sort_values(), ranking.cliques
    count, half = len(ranks), (len(ranks) + 1) // 2
    first_row, beside = 1 + CLIQUE_ROWS * len(cliques), 0.03 * (count - 1)
    width = AXIS_INCHES + 2 * CHARACTER_INCHES * (ranks.index.str.len().max() + 7)
    figure = Figure(figsize=(width, 1.1 + ROW_INCHES * (first_row + half)), layout="constrained")
    axes = figure.add_subplot(xlim=(1, count), ylim=(first_row + half - 0.5, 0), yticks=[])
    axes.grid(False)
    axes.spines[["left", "right", "bottom"]].set_visible(False)
    axes.xaxis.tick_top()
    axes.set_xticks(range(1, count + 1))
    for place, (method, rank) in enumerate(ranks.items()):
        on_left = place < half
        row = first_row + (place if on_left else count - 1 - place)
        end = 1 - beside if on_left else count + beside
        axes.plot([rank, rank, end], [0, row, row], color="0.35", lw=0.8, clip_on=False)
        axes.text(
            end, row, f" {method} ({rank:.2f}) ", ha="right" if on_left else "left", va="center"
        )
    for place, (low, high) in enumerate(cliques):
        height, ends = 0.5 + CLIQUE_ROWS * place, [low - beside / 3, high + beside / 3]
        axes.plot(ends, [height, height], color="black", lw=3, clip_on=False, solid_capstyle="butt")
    axes.set_title(
        f"{title}: mean rank over {ranking.tasks} tasks (1 is best)\n"
        f"Friedman p = {ranking.p:.2g}, critical difference {ranking.critical_difference:.2f}",
        fontsize="medium",
        pad=10,
    )
    axes.set_xlabel("A bar joins methods that are not shown to differ.", color="0.35")
    return figure
