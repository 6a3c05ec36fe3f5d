"""Black boxes for the command line: recipes that cfx fits, and models that users saved."""

from cfx.models.recipes import MLP, SVM, Boosting, CategoryForest, Forest, Linear, Recipe, TorchMLP
from cfx.models.saved import Saved

__all__ = [
    "MLP",
    "SVM",
    "Boosting",
    "CategoryForest",
    "Forest",
    "Linear",
    "Recipe",
    "Saved",
    "TorchMLP",
]
