"""What this process and pinch both hold: the opts, the environment and the umask. Each message brings news of what has changed."""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

opts: "dict[str, Any]" = {}
# fetched has the grains and the pillar, from their first use until pinch says that they are stale.
fetched: "dict[str, Any]" = {}
# epoch grows whenever the machine may have changed.
epoch = 0
log_level = 0

_given_opts: "dict[str, Any]" = {}
_environ: "dict[bytes, bytes]" = {}
_umask = -1


def _current_environ() -> "dict[bytes, bytes]":
    return os.environb._data  # type: ignore[attr-defined, no-any-return]  # Any public way takes longer than a whole call.


def hear(news: "dict[str, Any]") -> None:
    global epoch, _environ, _umask
    epoch = news.get("epoch", epoch)
    for name in news.get("stale", ()):
        fetched.pop(name, None)
    if "opts" in news:
        _hear_opts(news["opts"])
    if "environ" in news:
        _environ = {name: text for name, text in news["environ"].items() if name}
        os.environb.clear()
        os.environb.update(_environ)
    if "umask" in news:
        _umask = news["umask"]
        os.umask(_umask)


def _hear_opts(given: "dict[str, Any]") -> None:
    """Change only what pinch has changed, so that what a module has set stays."""
    for name in _given_opts.keys() - given.keys():
        opts.pop(name, None)
    opts.update({name: item for name, item in given.items() if name not in _given_opts or _given_opts[name] != item})
    _given_opts.clear()
    _given_opts.update(given)


def news() -> "dict[str, object] | None":
    global _environ, _umask
    changed: "dict[str, object]" = {}
    if _current_environ() != _environ:
        _environ = dict(_current_environ())
        changed["environ"] = _environ
    mask = os.umask(_umask & 0o777)
    if mask != _umask:
        os.umask(mask)
        changed["umask"] = _umask = mask
    return changed or None


class OwnTestFlag:
    """Keeps a module that sets __opts__['test'] from deciding it for the next request."""

    def __enter__(self) -> None:
        self.before, self.given_before = opts.get("test"), _given_opts.get("test")
        opts["test"] = _given_opts.get("test", False)

    def __exit__(self, *_: object) -> None:
        if _given_opts.get("test") == self.given_before:
            opts["test"] = self.before
