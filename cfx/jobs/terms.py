"""The terms on which a generator works: what it must keep, and what is done to its answers.

Each generator has its own defaults for these. A comparison needs them to be the same for all.
"""

from typing import NamedTuple

from cfx.jobs.settings import Settings


class Term(NamedTuple):
    option: str
    off: str  # the option's value that lifts it
    words: str


TERMS = {
    "assumptions": Term("constraints.sensible", "false", "cfx's assumptions"),
    "relations": Term("constraints.drop_relations", "[all]", "the data's relations"),
    "rounding": Term("round_values", "false", "rounding of answers"),
    "ranges": Term("ranges", "false", "ranges"),
}
SPARED_QUERIES, SPARED_FEATURES = 10, 30
UNCOMPILED = "So small a run is not compiled. For times to compare, run a sweep."


def is_small(settings: Settings, features: int) -> bool:
    """Whether a single run had better go without compiled code. Its answers stay the same."""
    queries, is_plain = settings.queries, settings.command == "explain" and not settings.ranges
    is_few = not queries.path and (queries.n or 0) <= SPARED_QUERIES and features <= SPARED_FEATURES
    # Reasons are exact only on a model's form, which is compiled.
    needs_reasons = settings.report or settings.letters or settings.reasons.out
    return (
        settings.generator.is_light
        and is_plain
        and is_few
        and queries.together
        and settings.n_jobs == 1
        and not needs_reasons
    )


def terms_of(settings: Settings) -> dict[str, bool]:
    """Which of them are in force."""
    habits = settings.generator.habits.under(settings.constraints)
    related = habits.keeps_relations and "all" not in (settings.constraints.drop_relations or ())
    steps = settings.generator.last_steps(settings.round_values, settings.ranges)
    return dict(zip(TERMS, (habits.sensible, related, *steps), strict=True))


def terms_left_open(settings: Settings) -> dict[str, bool]:
    """Those of them that the job leaves to its generator."""
    constraints = settings.constraints
    is_open = {
        "assumptions": constraints.sensible is None,
        "relations": not constraints.sensible and "all" not in (constraints.drop_relations or ()),
        "rounding": settings.round_values is None,
        "ranges": settings.ranges is None,
    }
    terms = terms_of(settings) if settings.command == "explain" else {}
    return {name: in_force for name, in_force in terms.items() if is_open[name]}


def terms_to_lift(jobs: list[dict[str, bool]]) -> list[list[str]]:
    """From each job's open terms: those that it has, while another job lacks them."""
    lacking = {name for terms in jobs for name, in_force in terms.items() if not in_force}
    return [[name for name in terms if terms[name] and name in lacking] for terms in jobs]
