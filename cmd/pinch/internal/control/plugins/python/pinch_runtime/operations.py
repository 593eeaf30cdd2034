"""What pinch asks of this process."""

import _signal  # type: ignore[import-not-found]
import atexit
import faulthandler
import gc
import sys

from . import codec, dunders, errors, imports, link, loader, shared, templates

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    from .loader import Plugin

    Operation = TypeVar("Operation", bound=Callable[..., object])

# The state modules whose mod_init has said that it is done.
_initialised: "set[str]" = set()


def operation(function: "Operation") -> "Operation":
    link.operations[function.__name__] = function
    return function


def main() -> None:
    _signal.signal(_signal.SIGINT, errors.interrupt)
    faulthandler.enable()
    while True:
        try:
            link.current.serve()
        except link.Forked:
            link.current = link.Link()
        except (EOFError, BrokenPipeError, KeyboardInterrupt):
            return


@operation
def set_up(origins: "dict[str, str]", log_level: int, **places: "Any") -> None:
    errors.origins.update(origins)
    shared.opts.update(grains=dunders.grains, pillar=dunders.pillar)
    shared.log_level = log_level
    imports.install(**places)
    _spare_the_collector()


def _spare_the_collector() -> None:
    """What is loaded so far stays to the end. Walking it would slow each exit, and copy each fork's memory."""
    if hasattr(gc, "freeze"):
        gc.freeze()


@operation
def finish() -> None:
    """Run the atexit functions while they can still call pinch."""
    atexit._run_exitfuncs()


@operation
def preload(plugin: "Plugin") -> None:
    """Run a module's file for all hosts. If that fails or needs pinch, each host does it again for itself."""
    questions = link.current.questions
    try:
        loader.execute(plugin)
    except Exception:
        return
    if link.current.questions != questions or errors.any_unsupported():
        loader.modules.pop(plugin, None)


@operation
def fork() -> None:
    from . import forker

    _spare_the_collector()
    forker.fork()


@operation
def load(plugin: "Plugin") -> "dict[str, object]":
    """Return the names of a module's functions, or why it has none here."""
    try:
        return {"names": list(loader.load(plugin))}
    except loader.DeclinedError as error:
        return {"why": str(error), "involuntary": error.involuntary}


@operation
def describe(plugin: "Plugin", name: str) -> "dict[str, object]":
    function = loader.load(plugin)[name]
    description = loader.signature(function)
    description["defaults"] = [_shown(default) for default in description["defaults"]]
    code = getattr(getattr(function, "__wrapped__", function), "__code__", None)
    if code and errors.origin(code.co_filename):
        description.update(file=errors.origin(code.co_filename), line=code.co_firstlineno)
    return dict(description, doc=function.__doc__)


def _shown(default: object) -> object:
    try:
        codec.encode(default)
    except codec.UnsendableError:
        return repr(default)
    return default


@operation
def call(plugin: "Plugin", name: str, args: "list[Any]", kwargs: "dict[str, Any]") -> "dict[str, object]":
    function = loader.load(plugin)[name]
    outer = dunders.context.pop("retcode", 0)
    try:
        answer = dunders.call_noting_changes(function, args, kwargs)
        outputter = getattr(loader.modules.get(plugin), "__outputter__", {}).get(name.partition(".")[2])
        return dict(answer, retcode=dunders.context.get("retcode"), outputter=outputter)
    finally:
        dunders.context["retcode"] = outer


@operation
def state(plugin: "Plugin", name: str, kwargs: "dict[str, Any]", low: "dict[str, Any]", saltenv: str) -> object:
    functions, module = loader.load(plugin), name.partition(".")[0]
    outer = dict(dunders.of_state)
    _enter_state(
        {
            "__low__": low,
            "__env__": saltenv,
            "__lowstate__": dunders.Lazy("lowstate"),
            "__running__": dunders.LazyDict("running"),
            "__user__": shared.opts.get("user"),
            "__instance_id__": str(id(link.current)),
        }
    )
    try:
        initialise = functions.get(f"{module}.mod_init")
        if initialise and module not in _initialised and initialise(low):
            _initialised.add(module)
        return loader.call(functions[name], (), kwargs)
    finally:
        _enter_state(outer)


def _enter_state(names: "dict[str, object]") -> None:
    dunders.of_state.update(names)
    shared.fetched.pop("lowstate", None)
    shared.fetched.pop("running", None)
    for (kind, _, _), module in loader.modules.items():
        if kind == "states":
            vars(module).update(names)


@operation
def grains(plugin: "Plugin", name: str, so_far: "dict[str, Any]") -> object:
    function = loader.load(plugin)[name]
    takes = loader.signature(function)["args"]
    kwargs: "dict[str, Any]" = {"proxy": None} if "proxy" in takes else {}
    if "grains" in takes:
        kwargs["grains"] = {**dunders.grains, **so_far}
    found = loader.call(function, (), kwargs)
    return found if isinstance(found, dict) else None


@operation
def render(plugin: "Plugin", name: str, data: object, saltenv: str, sls: str, kwargs: "dict[str, Any]") -> object:
    kwargs["renderers"] = templates.Renderers()
    return templates.read(loader.call(loader.load(plugin)[name], (templates.readable(data), saltenv, sls), kwargs))


@operation
def jinja(plugin: "Plugin", addition: str, args: "list[Any]", kwargs: "dict[str, Any]") -> "dict[str, object]":
    loader.load(plugin)
    sort, name = addition.split()
    registry = getattr(getattr(sys.modules["salt.utils.decorators.jinja"], "Jinja" + sort.title()), f"salt_jinja_{sort}s")
    return dunders.call_noting_changes(registry[name], args, kwargs)


link.operations.update(run=templates.run, use=templates.use)
