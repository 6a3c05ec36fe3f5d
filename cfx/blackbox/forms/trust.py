"""Whether an object answers as its library's own class does."""

from typing import Any

from cfx.errors import CfxError

# A subclass may replace these, since they play no part in a prediction.
HARMLESS = frozenset({
    "fit", "fit_transform", "partial_fit", "get_params", "set_params", "score", "_more_tags",
    "_get_param_names", "__init__", "__repr__", "__str__", "__sklearn_tags__", "__sklearn_clone__",
    "__dict__", "__weakref__",
})  # fmt: skip


class Unreadable(CfxError):
    """The message completes "The model cannot be read: …"."""


def library_class(thing: Any, *libraries: str) -> type | None:
    """Its class in one of these libraries. None if it has none, or if it replaces a method."""
    own = [vars(thing)] if hasattr(thing, "__dict__") else []
    for kind in type(thing).__mro__:
        if kind.__module__.partition(".")[0] in libraries:
            replaced = (
                name
                for attributes in own
                for name, value in attributes.items()
                if (callable(value) or hasattr(value, "__get__")) and hasattr(kind, name)
            )
            # scikit-learn itself gives each subclass some methods, such as `set_fit_request`.
            return kind if all(n in HARMLESS or n.endswith("_request") for n in replaced) else None
        own.append(vars(kind))
    return None
