"""Renderers: py, those of the tree, and Go's own when Python asks for them."""

import io
import os
from collections.abc import Mapping
from types import ModuleType

from . import codec, dunders, errors, imports, link, loader, shared

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# The objects that Go's Jinja has been lent, by their number.
_lent: "list[object]" = []


def run(text: str, path: str, origin: str, variables: "dict[str, Any]") -> object:
    """Run a text as a module, and return what its run() gives."""
    path = path or origin
    errors.remember_source(path, origin, text)
    module = ModuleType(os.path.basename(path).partition(".")[0])
    module.__file__ = path
    exec(compile(text.encode("utf-8", "surrogateescape"), path, "exec", dont_inherit=True), vars(module))
    imports.complete_opts()
    given = {"salt": dunders.functions, "grains": dunders.grains, "pillar": dunders.pillar, "opts": shared.opts}
    own = vars(module)
    own.update(given, __env__=variables.get("saltenv"), __sls__=variables.get("sls"))
    own.update({f"__{name}__": item for name, item in given.items()})
    own.update(variables)
    if not callable(own.get("run")):
        raise errors.PlainError("it has no function run()")
    return own["run"]()


def readable(data: object) -> object:
    return io.StringIO(data) if isinstance(data, str) else data


def read(data: "Any") -> object:
    if isinstance(data, io.IOBase):
        data.seek(0)
        return data.read()
    return data


class Renderers(Mapping):  # type: ignore[type-arg]
    """What salt.loader.render gives."""

    def __getitem__(self, name: str) -> "Callable[..., Any]":
        found = link.ask("resolve", kind="renderers", name=f"{name}.render")
        if "plugin" in found:
            return loader.load(found["plugin"])[f"{name}.render"]
        if name == "py":
            return _render_py
        if name not in ("jinja", "yaml", "json", "gpg"):
            raise KeyError(name)
        return lambda *args, **kwargs: _render_in_go(name, *args, **kwargs)

    def __iter__(self) -> "Any":
        own = [name.partition(".")[0] for name in link.ask("names", kind="renderers")]
        return iter(dict.fromkeys(["gpg", "jinja", "json", "py", "yaml", *own]))

    def __len__(self) -> int:
        return len(list(iter(self)))


def _render_py(_: object, saltenv: str = "base", sls: str = "", tmplpath: str = "", **variables: object) -> object:
    with open(tmplpath, encoding="utf-8-sig") as file:
        return run(file.read(), tmplpath, tmplpath, dict(variables, saltenv=saltenv, sls=sls))


def _render_in_go(name: str, data: object, saltenv: "str | None" = "base", sls: str = "", **variables: "Any") -> object:
    path = variables.pop("tmplpath", None)
    variables.pop("renderers", None)
    variables.update(variables.pop("context", None) or {})
    lent = {key: lend(item) for key, item in variables.items()} if name == "jinja" else {}
    rendered = link.ask("render", name=name, data=read(data), saltenv=saltenv, sls=sls, path=path, variables=lent)
    return readable(rendered) if name == "jinja" else rendered


def lend(item: object) -> "dict[str, object]":
    """Describe something for a template: plain data as it is, and an object by a number."""
    has_own_methods = isinstance(item, Mapping) and type(item).get not in (dict.get, Mapping.get)
    if not has_own_methods:
        try:
            codec.encode(item)
            return {"value": item}
        except codec.UnsendableError:
            pass
    _lent.append(item)
    return {"number": len(_lent) - 1, "type": type(item).__name__, "callable": callable(item)}


def use(number: int, how: str, args: "list[Any]", kwargs: "dict[str, Any]") -> "dict[str, object] | None":
    """Do for a template what it does with an object that was lent. None is an attribute or a key that is not there."""
    item: "Any" = _lent[number]
    if how == "call":
        return lend(item(*args, **kwargs))
    if how == "text":
        return lend(str(item))
    if how == "items":
        return {"value": list(item)}
    try:
        return lend(item[args[0]] if how == "item" else getattr(item, args[0]))
    except (LookupError, AttributeError, TypeError):
        return None
