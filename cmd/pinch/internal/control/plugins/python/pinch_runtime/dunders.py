"""__salt__, __grains__ and their kin."""

import importlib
import marshal
from collections.abc import MutableMapping

from . import codec, errors, link, loader, shared

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    Function = Callable[..., Any]

# The arguments after the name that a built-in state takes by position.
STATE_POSITIONS = {
    "file.append": "text",
    "file.blockreplace": "marker_start marker_end",
    "file.comment": "regex",
    "file.copy": "source",
    "file.directory": "user group",
    "file.keyvalue": "key value",
    "file.line": "content match mode",
    "file.managed": "source source_hash",
    "file.prepend": "text",
    "file.recurse": "source",
    "file.rename": "source",
    "file.replace": "pattern repl",
    "file.serialize": "dataset",
    "file.symlink": "target",
    "file.uncomment": "regex",
    "archive.extracted": "source source_hash",
    "cron.present": "user",
    "grains.present": "value",
    "host.absent": "ip",
    "host.present": "ip",
    "ini.options_present": "sections",
    "pkg.installed": "version",
    "service.dead": "enable",
    "service.running": "enable",
    "sysctl.present": "value",
}


class Lazy(codec.Proxy):
    """A list or dict that pinch sends only when it is used. As Salt's do, it gives the real one from value()."""

    def __init__(self, name: str) -> None:
        self._name = name

    def value(self) -> "Any":
        if self._name not in shared.fetched:
            shared.fetched[self._name] = link.ask("fetch", name=self._name)
        return shared.fetched[self._name]

    def __getattr__(self, name: str) -> "Any":
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.value(), name)

    def __getitem__(self, key: object) -> "Any":
        return self.value()[key]

    def __contains__(self, key: object) -> bool:
        return key in self.value()

    def __iter__(self) -> "Iterator[Any]":
        return iter(self.value())

    def __len__(self) -> int:
        return len(self.value())

    def __repr__(self) -> str:
        return repr(self.value())

    def __reduce_ex__(self, _: object) -> "tuple[Any, ...]":
        return type(self.value()), (self.value(),)  # A copy is a plain one.


class LazyDict(Lazy, MutableMapping):  # type: ignore[type-arg]
    def __setitem__(self, key: object, item: object) -> None:
        self.value()[key] = item

    def __delitem__(self, key: object) -> None:
        del self.value()[key]


class NotAvailableError(KeyError, errors.PlainError):
    def __init__(self, name: str, why: str) -> None:
        super().__init__(name)
        self.why = why

    def __str__(self) -> str:
        return self.why


class Table(MutableMapping):  # type: ignore[type-arg]
    """Functions by name. pinch says who has each; those in Python are then called directly."""

    def __init__(self, kind: str) -> None:
        self._kind = kind
        self._known: "dict[str, Function]" = {}

    def _find(self, name: str) -> "Function":
        found = link.ask("resolve", kind=self._kind, name=name)
        if "why" in found:
            raise NotAvailableError(name, found["why"])
        if "plugin" in found:
            return loader.load(found["plugin"])[name]
        return built_in(self._kind, name)

    def __getitem__(self, name: str) -> "Function":
        if name not in self._known:
            if not isinstance(name, str) or "." not in name:
                raise KeyError(name)
            self._known[name] = self._find(name)
        return self._known[name]

    def __setitem__(self, name: str, function: "Function") -> None:
        self._known[name] = function

    def __delitem__(self, name: str) -> None:
        del self._known[name]

    def __iter__(self) -> "Iterator[str]":
        return iter(link.ask("names", kind=self._kind))

    def __len__(self) -> int:
        return len(list(iter(self)))

    def __bool__(self) -> bool:
        return True

    def __getattr__(self, module: str) -> "_Module":
        if module.startswith("_"):
            raise AttributeError(module)
        return _Module(self, module)

    def __deepcopy__(self, _: object) -> "Table":
        return self

    def value(self) -> "Table":
        return self


class _Module:
    """salt.cmd in salt.cmd.run."""

    def __init__(self, table: Table, name: str) -> None:
        self._table, self._name = table, name

    def __getattr__(self, function: str) -> "Function":
        try:
            return self._table[f"{self._name}.{function}"]
        except KeyError as error:
            raise AttributeError(str(error)) from None


class Helpers(Table):
    """__utils__ and __serializers__: the tree's own, and then those of the package salt."""

    def _find(self, name: str) -> "Function":
        try:
            return super()._find(name)
        except NotAvailableError:
            module, _, function = name.rpartition(".")
            try:
                imported = importlib.import_module(f"salt.{self._kind}.{module}")
                vars(imported).update({k: v for k, v in for_kind("utils").items() if k not in vars(imported)})
                found: "Function" = getattr(imported, function)
            except (ImportError, AttributeError):
                raise KeyError(name) from None
            return found


def built_in(kind: str, name: str) -> "Function":
    """Return a function or a state of Go's, whatever the tree has under its name."""

    def function(*args: object, **kwargs: object) -> object:
        kwargs = {key: item for key, item in kwargs.items() if not key.startswith("__pub_")}
        answer = link.ask("call", kind=kind, name=name, args=args, kwargs=kwargs)
        if answer is None:
            errors.unsupported(f"the function {name}", loader.WAY_OUT)
        for key, changed in answer.get("changed", {}).items():
            _refill(args[key] if isinstance(key, int) else kwargs[key], changed)
        return answer["value"]

    def state(*args: object, **kwargs: object) -> object:
        positions = ["name", *STATE_POSITIONS.get(name, "").split()]
        if len(args) > len(positions):
            errors.unsupported(f"giving {len(args)} arguments to the state {name} by position", "; name them")
        kwargs.update(zip(positions, args))
        result = link.ask("state", name=name, kwargs=kwargs, test=bool(shared.opts.get("test")))
        if result is None:
            errors.unsupported(f"the state {name}", loader.WAY_OUT)
        return result

    chosen = state if kind == "states" else function
    chosen.__name__ = chosen.__qualname__ = name.rpartition(".")[2]
    return chosen


def _refill(container: object, changed: "Any") -> None:
    if isinstance(container, list):
        container[:] = changed
    elif isinstance(container, dict):
        container.clear()
        container.update(changed)


def call_noting_changes(function: "Function", args: "list[Any]", kwargs: "dict[str, Any]") -> "dict[str, Any]":
    """Call for pinch, and also return the lists and dicts among the arguments that were changed in place."""
    given: "list[tuple[Any, Any]]" = [*enumerate(args), *kwargs.items()]
    before = [(key, item, _snapshot(item)) for key, item in given if isinstance(item, (list, dict))]
    value = loader.call(function, args, kwargs)
    return {"value": value, "changed": {key: item for key, item, was in before if _snapshot(item) != was}}


def _snapshot(item: "Any") -> "bytes | None":
    try:
        return marshal.dumps(item, 2)  # Later versions also tell how objects are shared.
    except ValueError:
        return None


grains, pillar = LazyDict("grains"), LazyDict("pillar")
context: "dict[Any, Any]" = {}
functions, states, runners = Table("modules"), Table("states"), Table("runners")
utils, serializers = Helpers("utils"), Helpers("serializers")
# of_state has __low__, __env__ and the like for the state that is running.
of_state: "dict[str, object]" = {}


def _run_here(fun: str, *args: object, **kwargs: object) -> object:
    """The runner salt.cmd, through which a runner reaches the execution functions."""
    if kwargs.pop("with_pillar", False):
        errors.unsupported("salt.cmd(with_pillar=True)")
    return functions[fun](*args, **kwargs)


runners["salt.cmd"] = _run_here


def for_kind(kind: str) -> "dict[str, object]":
    """Return the globals that a module of this kind is given."""
    given: "dict[str, object]" = {"__opts__": shared.opts, "__context__": context, "__utils__": utils}
    if kind == "grains":
        return given  # Those that need a __salt__ make their own.
    given.update(__salt__=runners if kind == "runners" else functions, __grains__=grains, __pillar__=pillar, __proxy__={})
    if kind == "states":
        given.update(of_state, __states__=states, __serializers__=serializers)
    return given
