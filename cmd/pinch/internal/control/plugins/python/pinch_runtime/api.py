"""What pinch's own package salt may use of the runtime."""

from . import dunders, errors, link, shared

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

opts, grains, pillar = shared.opts, dunders.grains, dunders.pillar


def call(function: str, *args: object, **kwargs: object) -> "Any":
    """Run one of pinch's built-in functions."""
    return dunders.built_in("modules", function)(*args, **kwargs)


def library(function: str, *args: object, **kwargs: object) -> "Any":
    """Run a function that pinch has only for this package."""
    return link.ask("call", kind="library", name=function, args=args, kwargs=kwargs)["value"]


def unsupported(name: str) -> "NoReturn":
    """Fail the call by name, even if the module catches the exception."""
    errors.unsupported(name)
