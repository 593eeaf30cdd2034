"""Loads a module of the tree or of python_path by Salt's rules: __init__, __virtual__, and which names are its functions."""

import os
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import FunctionType, ModuleType

from . import dunders, errors, imports, shared

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    Function = Callable[..., Any]
    # A plug-in is its kind, its name, and its file or, in python_path, its dotted name.
    Plugin = tuple[str, str, str]

WAY_OUT = "; name a Salt checkout in python_path to get Salt's own"
VARARGS, VARKEYWORDS = 4, 8

modules: "dict[Plugin, ModuleType]" = {}
_functions: "dict[Plugin, dict[str, Function]]" = {}
_declined: "dict[Plugin, tuple[int, DeclinedError]]" = {}


class DeclinedError(errors.PlainError):
    """A module that does not load on this host, for want of a library or because __virtual__ says so."""

    def __init__(self, why: str, involuntary: bool) -> None:
        super().__init__(why)
        self.involuntary = involuntary


def execute(plugin: "Plugin") -> ModuleType:
    """Run the file. As in Salt, it has no dunders yet, so nothing of a host's can reach it."""
    if plugin in modules:
        return modules[plugin]
    kind, name, path = plugin
    origin = "ext" if os.path.isabs(path) else "int"
    path = path if origin == "ext" else imports.file_of(path)
    module = ModuleType(f"salt.loaded.{origin}.{kind.rstrip('s')}.{name}")
    source = SourceFileLoader(module.__name__, path)
    folder = os.path.dirname(path)
    module.__file__, module.__spec__ = path, ModuleSpec(module.__name__, source, origin=path)
    if os.path.basename(path) == "__init__.py":
        module.__spec__.submodule_search_locations = module.__path__ = [folder]
        folder = os.path.dirname(folder)
    module.__package__ = module.__spec__.parent
    sys.modules[module.__name__] = module
    outer, imports.neighbours = imports.neighbours, [folder] if origin == "ext" else []
    try:
        source.exec_module(module)
    finally:
        imports.neighbours = outer
    modules[plugin] = module
    return module


def load(plugin: "Plugin") -> "dict[str, Function]":
    """Return a module's functions under their full names. One that declined is tried again once the machine may have changed."""
    if plugin not in _functions:
        if plugin in _declined and _declined[plugin][0] == shared.epoch:
            raise _declined[plugin][1]
        try:
            _activate(plugin)
        except BaseException as error:
            modules.pop(plugin, None)
            _functions.pop(plugin, None)
            declined = _involuntary(error) if isinstance(error, ImportError) else error
            if not isinstance(declined, DeclinedError) or errors.any_unsupported():
                raise
            _declined[plugin] = shared.epoch, declined
            raise declined from None
        if errors.any_unsupported():  # So that the next call fails as well.
            del modules[plugin]
            return _functions.pop(plugin)
    return _functions[plugin]


def _involuntary(error: Exception) -> DeclinedError:
    report = errors.describe(error)
    where = f"{report['file']}:{report['line']}: " if "file" in report else ""
    return DeclinedError(f"{where}{report['message']}", involuntary=True)


def _activate(plugin: "Plugin") -> None:
    kind, name, _ = plugin
    module = execute(plugin)
    imports.complete_opts()
    own = vars(module)
    if isinstance(own.get("__opts__"), dict):  # They are its defaults.
        shared.opts.update({**own["__opts__"], **shared.opts})
    own.update(dunders.for_kind(kind))
    _functions[plugin] = {}  # What __virtual__ calls may come back to this module.
    if isinstance(own.get("__init__"), FunctionType):
        own["__init__"](shared.opts)
    names = [_virtual_name(own, name), *own.get("__virtual_aliases__", ())]
    for attribute in own.get("__load__", own.get("__all__", sorted(own))):
        function: "Any" = own.get(attribute)
        if attribute.startswith("_") or not (isinstance(function, FunctionType) or type(function).__name__ == "partial"):
            continue
        imported = not (getattr(function, "func", function).__module__ or "").startswith("salt.loaded")
        if not imported or kind == "utils":
            alias = own.get("__func_alias__", {}).get(attribute, attribute)
            _functions[plugin].update({f"{name}.{alias}": function for name in names})
    imports.enforce_depends(_functions[plugin], kind, name)


def _virtual_name(own: "dict[str, Any]", file_name: str) -> str:
    if not isinstance(own.get("__virtual__"), FunctionType):
        return file_name
    try:
        verdict, reason = own["__virtual__"](), None
    except Exception as error:
        raise _involuntary(error) from None
    if isinstance(verdict, tuple):
        verdict, reason = (*verdict, None)[:2]
    if not verdict:
        raise DeclinedError(f"__virtual__ returned {verdict}" + (f": {reason}" if reason else ""), involuntary=False)
    if verdict == file_name:
        return file_name
    name = own.get("__virtualname__", verdict)
    return name if isinstance(name, str) else file_name


def signature(function: "Any") -> "dict[str, Any]":
    """Read what a function takes, without the time that importing inspect costs."""
    while hasattr(function, "__wrapped__"):
        function = function.__wrapped__
    if not isinstance(function, FunctionType):
        return {"args": [], "defaults": (), "keyword_only": [], "varargs": "args", "kwargs": "kwargs"}
    code = function.__code__
    names = iter(code.co_varnames)
    return {
        "args": [next(names) for _ in range(code.co_argcount)],
        "keyword_only": [next(names) for _ in range(code.co_kwonlyargcount)],
        "varargs": next(names) if code.co_flags & VARARGS else None,
        "kwargs": next(names) if code.co_flags & VARKEYWORDS else None,
        "defaults": function.__defaults__ or (),
    }


def call(function: "Function", args: "Sequence[object]", kwargs: "dict[str, Any]") -> "Any":
    """Call, and tell arguments that do not fit from a TypeError within the function."""
    try:
        return function(*args, **kwargs)
    except TypeError as error:
        if error.__traceback__ and error.__traceback__.tb_next is None:
            raise errors.PlainError(f"Passed invalid arguments: {error}") from None
        raise
