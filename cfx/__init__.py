"""What is the least that would have to change for this model to decide otherwise?

Start with `cfx.Explainer`. `cfx.reasons`, `cfx.audit` and `cfx.recheck` take one.
"""

import lazy_loader

# The names in __init__.pyi are imported on first use, so `cfx --help` does not wait for them.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
