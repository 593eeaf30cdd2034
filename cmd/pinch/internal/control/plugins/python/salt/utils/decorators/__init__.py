"""Decorators for the functions of a tree's modules."""

import functools
import sys

from pinch_runtime import api

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

    Function = Callable[..., Any]


def memoize(func: "Function") -> "Function":
    """Remembers each result. Arguments count by their type and their text, so they need not be hashable."""
    results: "dict[object, Any]" = {}

    @functools.wraps(func)
    def remembered(*args: object, **kwargs: object) -> "Any":
        key = tuple((name, type(item), str(item)) for name, item in (*enumerate(args), *sorted(kwargs.items())))
        if key not in results:
            results[key] = func(*args, **kwargs)
        return results[key]

    return remembered


def depends(
    *dependencies: object, fallback_function: "Function | None" = None, **kwargs: object
) -> "Callable[[Function], Function | None]":
    """Keeps a function only if each dependency is True, or a name that its module has, such as that of an imported library.

    Otherwise the fallback takes its place. Without one that is None, which is no function to the loader.
    """
    for name in kwargs:
        api.unsupported(f"salt.utils.decorators.depends({name}=...)")
    names = sys._getframe(1).f_globals
    is_met = all(dependency is True or dependency in names for dependency in dependencies)
    return lambda function: function if is_met else fallback_function
