"""Reads and writes YAML by Salt's rules. pinch does the work, so the host needs no PyYAML."""

import sys
from collections import OrderedDict
from collections.abc import Mapping

from pinch_runtime import api
from salt.exceptions import CommandExecutionError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import IO, Any

_DUMP_OPTIONS = ("allow_unicode", "default_flow_style", "default_style", "explicit_end", "explicit_start", "indent", "width")


class YAMLError(Exception):
    pass


def _error(cause: object) -> YAMLError:
    """Makes an error that `except yaml.YAMLError` catches too, in a tree that has imported PyYAML."""
    theirs = getattr(sys.modules.get("yaml"), "YAMLError", None)
    kind = type("YAMLError", (YAMLError, theirs), {}) if theirs else YAMLError
    error: YAMLError = kind(str(cause))
    return error


def load(stream: "Any", Loader: "Any" = None) -> "Any":
    """Reads a text, bytes or a file. Only a Loader needs PyYAML."""
    if Loader is None:
        return _read(stream, octal=False)
    import yaml  # type: ignore[import-untyped]

    try:
        return yaml.load(stream, Loader)
    except yaml.YAMLError as error:
        raise _error(error) from error


def safe_load(stream: "Any", Loader: "Any" = None) -> "Any":
    return load(stream, Loader)


def _read(source: "Any", octal: bool) -> "Any":
    text = source.read() if hasattr(source, "read") else source
    if not isinstance(text, (str, bytes)):
        raise TypeError(f"YAML is read from a text or a file, not from {type(source).__name__}")
    try:
        return api.library("yaml.load", text.decode() if isinstance(text, bytes) else text, octal=octal)
    except (CommandExecutionError, UnicodeDecodeError) as error:
        raise _error(error) from None


def safe_dump(data: object, stream: "IO[Any] | None" = None, **kwargs: "Any") -> "Any":
    """Returns the text, or writes it to stream. An OrderedDict keeps its order, and other dicts are sorted."""
    encoding = kwargs.pop("encoding", None)
    return _deliver(_write("salt.utils.yaml.safe_dump", data, {"allow_unicode": True, **kwargs}), stream, encoding)


def dump(data: object, stream: "IO[Any] | None" = None, **kwargs: "Any") -> "Any":
    """Is safe_dump, but as in Salt a document that is one unquoted scalar gets an end marker."""
    encoding = kwargs.pop("encoding", None)
    text = _write("salt.utils.yaml.dump", data, {"allow_unicode": True, **kwargs})
    is_scalar = data is None or isinstance(data, (str, int, float))
    is_quoted = text.startswith(("'", '"', "|", ">", "!"), len("--- ") if kwargs.get("explicit_start") else 0)
    if is_scalar and not is_quoted and not text.endswith("\n...\n"):
        text += "...\n"
    return _deliver(text, stream, encoding)


def _deliver(text: str, stream: "IO[Any] | None", encoding: "str | None") -> "str | bytes | None":
    if stream is None:
        return text.encode(encoding) if encoding else text
    takes_text = not encoding or hasattr(stream, "encoding")
    stream.write(text if takes_text else text.encode(encoding or "utf-8"))
    return None


def _write(caller: str, data: object, options: "dict[str, Any]", sort_ordered: bool = False) -> str:
    sort = options.pop("sort_keys", True)
    given = {name: option for name, option in options.items() if option is not None}
    for name in given:
        if name not in _DUMP_OPTIONS:
            api.unsupported(f"{caller}({name}=...)")
    try:
        text: str = api.library("yaml.dump", _Packer(sort, sort and sort_ordered).pack(data), **given)
    except CommandExecutionError as error:
        raise _error(error) from None
    return text


class _Packer:
    """Keeps what a value would lose on its way to Go: which dicts are to be sorted, and which parts are one object.

    Keys come out in their final order. Tuples become lists, which leaves the tuple free to mean
    (n,), the n-th list or dict once more, and ("2020-01-02",), a date.
    """

    def __init__(self, sort_plain: bool, sort_ordered: bool) -> None:
        self._sort_plain = sort_plain
        self._sort_ordered = sort_ordered
        self._numbers: "dict[int, int]" = {}
        self._containers: "list[object]" = []  # Keeps them alive, so that no id is used again.

    def pack(self, value: "Any") -> object:
        if not isinstance(value, (Mapping, list, tuple)):
            return _pack_scalar(value)
        if id(value) in self._numbers:
            return (self._numbers[id(value)],)
        if value != ():  # All empty tuples are one object.
            self._numbers[id(value)] = len(self._containers)
        self._containers.append(value)
        if isinstance(value, Mapping):
            return {key: self.pack(value[key]) for key in self._keys(value)}
        return [self.pack(item) for item in value]

    def _keys(self, mapping: "Mapping[Any, Any]") -> "list[Any]":
        sort = self._sort_ordered if isinstance(mapping, OrderedDict) else self._sort_plain
        return _sorted_if_possible(mapping) if sort else list(mapping)


def _sorted_if_possible(items: "Any") -> "list[Any]":
    try:
        return sorted(items)
    except TypeError:
        return list(items)


def _pack_scalar(value: "Any") -> object:
    if value is None or isinstance(value, (str, bytes, int, float, set)):
        return value
    if hasattr(value, "__fspath__"):
        return value.__fspath__()
    import datetime

    if isinstance(value, datetime.date):
        return (str(value),)
    raise _error(f"YAML cannot hold a value of the type {type(value).__name__}")
