"""The methods. Their names in config and in `generator=` are the lower-case ones."""

from collections.abc import Callable
from functools import partial

from cfx.errors import check_choice
from cfx.generators.base import Generator
from cfx.generators.baycon.search import BayCon
from cfx.generators.dice import DiCE
from cfx.generators.exact import Exact
from cfx.generators.exhaustive import Exhaustive
from cfx.generators.face import FACE
from cfx.generators.frontier.search import Frontier
from cfx.generators.glt.search import GLT
from cfx.generators.growing_spheres import GrowingSpheres
from cfx.generators.moc import MOC
from cfx.generators.nearest import Nearest
from cfx.generators.nice import NICE
from cfx.generators.outside import Assignment, Outside
from cfx.generators.roar import ROAR
from cfx.generators.wachter import Wachter
from cfx.problem.problem import Problem, Search

BY_NAME: dict[str, Callable[..., Generator]] = {
    "frontier": Frontier,
    "exact": Exact,
    "baycon": BayCon,
    "glt": GLT,
    "moc": MOC,
    "nice": NICE,
    "nearest": Nearest,
    "wachter": Wachter,
    "growing_spheres": GrowingSpheres,
    "face": FACE,
    "roar": ROAR,
    "exhaustive": Exhaustive,
    "dice": DiCE,
    "dice_genetic": partial(DiCE, method="genetic"),
    "dice_kdtree": partial(DiCE, method="kdtree"),
}


def generator_named(name: str) -> Generator:
    check_choice("generator", name, BY_NAME)
    return BY_NAME[name]()


__all__ = [
    "FACE",
    "GLT",
    "MOC",
    "NICE",
    "ROAR",
    "Assignment",
    "BayCon",
    "DiCE",
    "Exact",
    "Exhaustive",
    "Frontier",
    "Generator",
    "GrowingSpheres",
    "Nearest",
    "Outside",
    "Problem",
    "Search",
    "Wachter",
]
