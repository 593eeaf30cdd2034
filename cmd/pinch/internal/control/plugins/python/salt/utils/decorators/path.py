"""Decorators that fail a call when a program is missing. They look at each call, since a state may have installed it."""

import functools

from salt.exceptions import CommandNotFoundError
from salt.utils import path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

    Function = Callable[..., Any]


def which(exe: str) -> "Callable[[Function], Function]":
    return _needing([exe], f"The '{exe}' binary was not found in $PATH.")


def which_bin(exes: "list[str]") -> "Callable[[Function], Function]":
    return _needing(exes, f"None of provided binaries({[repr(exe) for exe in exes]}) were found in $PATH.")


def _needing(programs: "list[str]", complaint: str) -> "Callable[[Function], Function]":
    def decorate(function: "Function") -> "Function":
        @functools.wraps(function)
        def checked(*args: object, **kwargs: object) -> "Any":
            if path.which_bin(programs) is None:
                raise CommandNotFoundError(complaint)
            return function(*args, **kwargs)

        return checked

    return decorate
