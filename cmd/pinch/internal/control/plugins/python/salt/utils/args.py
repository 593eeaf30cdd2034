"""Helpers for the arguments of functions."""

from collections import namedtuple

from salt.exceptions import SaltInvocationError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Iterable

_ArgSpec = namedtuple("ArgSpec", ["args", "varargs", "keywords", "defaults"])  # type: ignore[name-match]


def clean_kwargs(**kwargs: "Any") -> "dict[str, Any]":
    """Drops the internal keys, such as __pub_fun."""
    return {name: item for name, item in kwargs.items() if not name.startswith("__")}


def invalid_kwargs(invalid_kwargs: "Iterable[str]", raise_exc: bool = True) -> str:
    if isinstance(invalid_kwargs, dict):
        invalid_kwargs = [f"{name}={item}" for name, item in invalid_kwargs.items()]
    message = "The following keyword arguments are not valid: " + ", ".join(invalid_kwargs)
    if raise_exc:
        raise SaltInvocationError(message)
    return message


def get_function_argspec(func: "Callable[..., Any]", is_class_method: "bool | None" = None) -> _ArgSpec:
    """Describes a signature. Keyword-only arguments count among args."""
    import inspect

    parameters = list(inspect.signature(func).parameters.values())
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    if is_class_method and not inspect.ismethod(func):
        named = named[1:]
    return _ArgSpec(
        args=[p.name for p in named],
        varargs=next((p.name for p in parameters if p.kind == p.VAR_POSITIONAL), None),
        keywords=next((p.name for p in parameters if p.kind == p.VAR_KEYWORD), None),
        defaults=tuple(p.default for p in named if p.default is not p.empty) or None,
    )


def shlex_split(s: "Any", **kwargs: bool) -> "Any":
    """Splits a text as a shell does, and returns anything else as it is."""
    import shlex

    return shlex.split(s, **kwargs) if isinstance(s, str) else s
