"""Decide when to measure: value, compare and design temporal observation protocols.

The names in __init__.pyi are the whole public API. They load on first use, so that the command starts fast.
"""

import lazy_loader as _lazy_loader

__version__ = "0.3.0"

__getattr__, __dir__, __all__ = _lazy_loader.attach_stub(__name__, __file__)
