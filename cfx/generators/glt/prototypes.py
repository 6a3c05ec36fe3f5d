"""The order in which GLT tries the training rows that meet the goal. The paper leaves it open."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cfx.generators.base import places_within
from cfx.generators.glt.encoding import Encoding, to_unit_length
from cfx.problem.problem import Problem
from cfx.problem.target import ClassGoal

PROTOTYPE_RULES = ("confident_central", "confident_near", "random", "nearest", "cosine", "kmeans")
CLUSTERS_WITHOUT_K = 10


def prototype_order(rule: str, problem: Problem, encoding: Encoding) -> np.ndarray:
    def once(key: Any, build: Callable[[], Any]) -> Any:
        return problem.training.for_goal(problem.goal, (key, encoding), build)

    examples, doubt = once("glt order", lambda: _by_confidence(problem, encoding))
    if rule == "confident_central" or not len(examples):
        return examples
    if rule == "random":
        return problem.rng.permutation(examples)
    points, query = encoding.training[examples], encoding(problem.x[None])
    if rule == "kmeans":
        clusters = problem.k or CLUSTERS_WITHOUT_K
        return examples[once(("glt centres", clusters), lambda: _by_centres(points, clusters))]
    if rule == "cosine":
        return examples[np.argsort(-to_unit_length(points) @ query[0], kind="stable")]
    distance = np.linalg.norm(points - query, axis=1)
    return examples[np.lexsort((distance,) if rule == "nearest" else (distance, doubt))]


def _by_confidence(problem: Problem, encoding: Encoding) -> tuple[np.ndarray, np.ndarray]:
    """The examples, surest and then most central first, and the model's doubt of each."""
    goal, examples = problem.goal, problem.training.examples(problem.goal)
    if not len(examples):
        return examples, examples
    scores, doubt = problem.training.outputs().scores, np.zeros(len(examples))
    if isinstance(goal, ClassGoal) and scores is not None:
        doubt = -goal.sign * scores[examples, goal.position]
    points = encoding.training[examples]
    order = np.lexsort((np.linalg.norm(points - points.mean(axis=0), axis=1), doubt))
    return examples[order], doubt[order]


def _by_centres(points: np.ndarray, clusters: int) -> np.ndarray:
    """The row nearest to each k-means centre, then the second nearest to each, and so on."""
    from sklearn.cluster import KMeans

    means = KMeans(min(clusters, len(np.unique(points, axis=0))), random_state=0)
    distances = means.fit_transform(points)
    order = np.argsort(distances.min(axis=1), kind="stable")
    return order[np.argsort(places_within(means.labels_[order]), kind="stable")]
