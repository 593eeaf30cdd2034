"""Tells whether systemd is running. An answer is kept in the context that is given, usually __context__."""

import os

from salt.exceptions import SaltInvocationError
from salt.utils import path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable


def booted(context: "dict[str, Any] | None" = None) -> "Any":
    return _remembered(context, "booted", lambda: os.path.exists("/run/systemd/system"))


def offline(context: "dict[str, Any] | None" = None) -> "Any":
    """Is true if systemd is installed but not running, as in a chroot."""
    return _remembered(context, "offline", lambda: not booted(context) and path.which("systemctl"))


def _remembered(context: "dict[str, Any] | None", name: str, find: "Callable[[], object]") -> "Any":
    if context is None:
        return find()
    if not hasattr(context, "keys"):
        raise SaltInvocationError(f"context must be a dict, not {type(context).__name__}")
    key = f"{__name__}.{name}"
    if key not in context:
        context[key] = find()
    return context[key]
