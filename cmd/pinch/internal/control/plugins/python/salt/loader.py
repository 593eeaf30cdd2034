"""The tables that trees ask Salt's loader for. They are pinch's own, so other opts do not make other ones."""

from pinch_runtime import dunders, link, templates

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any

_MATCHERS = ("compound", "glob", "grain", "grain_pcre", "ipcidr", "list", "nodegroup", "pcre", "pillar", "pillar_pcre")


def minion_mods(opts: object, *_: object, **__: object) -> dunders.Table:
    return dunders.functions


def utils(opts: object, *_: object, **__: object) -> dunders.Table:
    return dunders.utils


def grains(opts: object, *_: object, **__: object) -> "dict[str, Any]":
    return dict(dunders.grains)


def render(opts: object, functions: object, *_: object, **__: object) -> templates.Renderers:
    return templates.Renderers()


def matchers(opts: "Mapping[str, Any]", *_: object, **__: object) -> "dict[str, Callable[..., bool]]":
    """These do judge by the ID, grains, pillar and nodegroups of the opts that they are given."""
    default_opts = opts

    def matcher(kind: str) -> "Callable[..., bool]":
        def match(tgt: object, opts: "Mapping[str, Any] | None" = None, minion_id: "str | None" = None, delimiter: str = ":") -> bool:
            given = opts or default_opts
            subject = {name: given.get(name) for name in ("grains", "pillar", "nodegroups")}
            return bool(link.ask("match", kind=kind, target=tgt, delimiter=delimiter, id=minion_id or given.get("id"), **subject))

        return match

    return {f"{kind}_match.match": matcher(kind) for kind in _MATCHERS}
