"""Looks into, compares and converts nested data."""

from collections.abc import Mapping
from contextlib import suppress

from pinch_runtime import api
from salt.defaults import DEFAULT_TARGET_DELIM
from salt.utils import stringutils

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable


def traverse_dict(data: "Any", key: str, default: "Any" = None, delimiter: str = DEFAULT_TARGET_DELIM) -> "Any":
    """Follows a path such as "a:b" through dicts."""
    for step in key.split(delimiter):
        try:
            data = data[step]
        except (LookupError, TypeError):
            return default
    return data


def traverse_dict_and_list(data: "Any", key: "Any", default: "Any" = None, delimiter: str = DEFAULT_TARGET_DELIM) -> "Any":
    """Follows a path such as "a:0:b", or a list of keys, through dicts and lists."""
    if isinstance(key, str):
        key = key.split(delimiter)
    for step in key if isinstance(key, (list, tuple)) else [key]:
        try:
            data = _in_list(data, step) if isinstance(data, list) else _in_dict(data, step)
        except (LookupError, TypeError):
            return default
    return data


def _in_list(items: "list[Any]", step: "Any") -> "Any":
    """A key of one of the list's dicts comes before a position in the list."""
    with suppress(ValueError):
        step = int(step)
    for item in items:
        if isinstance(item, dict) and step in item:
            return item[step]
    return items[step]


def _in_dict(mapping: "Any", step: "Any") -> "Any":
    """A step such as "80" or "no" also finds the key that it spells in YAML."""
    try:
        return mapping[step]
    except KeyError:
        spelled = {key: key for key in mapping if key is None or isinstance(key, (int, float))}
        found = spelled and api.library("data.traverse", spelled, [step])
        if not found:
            raise
        return mapping[found[0]]


def decode(
    data: "Any",
    encoding: "str | None" = None,
    errors: str = "strict",
    keep: bool = False,
    normalize: bool = False,
    preserve_dict_class: bool = False,
    preserve_tuples: bool = False,
    to_str: bool = False,
) -> "Any":
    """Returns a copy with text in place of bytes and times. With keep, bytes that are not text stay as they are."""
    import datetime

    def convert(value: object) -> object:
        if isinstance(value, datetime.datetime):
            return value.isoformat()
        return stringutils.to_str(value, encoding, errors, normalize) if isinstance(value, (str, bytes, bytearray)) else value

    return _converted(data, convert, keep, preserve_tuples)


def encode(
    data: "Any",
    encoding: "str | None" = None,
    errors: str = "strict",
    keep: bool = False,
    preserve_dict_class: bool = False,
    preserve_tuples: bool = False,
) -> "Any":
    """Returns a copy with bytes in place of text. With keep, text that the encoding cannot hold stays as it is."""

    def convert(value: object) -> object:
        return stringutils.to_bytes(value, encoding, errors) if isinstance(value, (str, bytearray)) else value

    return _converted(data, convert, keep, preserve_tuples)


def _converted(data: object, convert: "Callable[[object], object]", keep: bool, preserve_tuples: bool) -> object:
    # Salt gives plain dicts even under preserve_dict_class.
    def walk(value: object) -> object:
        if isinstance(value, Mapping):
            return {walk(key): walk(item) for key, item in value.items()}
        if isinstance(value, tuple) and preserve_tuples:
            return tuple(map(walk, value))
        if isinstance(value, (list, tuple)):
            return list(map(walk, value))
        try:
            return convert(value)
        except UnicodeError:
            if keep:
                return value
            raise

    return walk(data)


def compare_dicts(old: "Mapping[Any, Any] | None" = None, new: "Mapping[Any, Any] | None" = None) -> "dict[Any, dict[str, Any]]":
    """Gives the old and the new value of each key that differs, with "" for one that is absent."""
    old, new = old or {}, new or {}
    changes = {key: {"old": old.get(key, ""), "new": item} for key, item in new.items() if key not in old or old[key] != item}
    changes.update({key: {"new": "", "old": item} for key, item in old.items() if key not in new})
    return changes


def compare_lists(old: "list[Any] | None" = None, new: "list[Any] | None" = None) -> "dict[str, list[Any]]":
    old, new = old or [], new or []
    changes = {"new": [item for item in new if item not in old], "old": [item for item in old if item not in new]}
    return {side: items for side, items in changes.items() if items}


def is_true(value: "Any" = None) -> bool:
    """A number, or the text of one, is true above zero. Of other texts only "true" is, in any case."""
    with suppress(TypeError):
        value = stringutils.to_num(value)
    if isinstance(value, (int, float)):
        return value > 0
    return value.lower() == "true" if isinstance(value, str) else bool(value)


def is_dictlist(data: object) -> bool:
    """Tells whether data is a list of dicts with one key each, as the arguments of a state are."""
    return isinstance(data, list) and all(isinstance(item, dict) and len(item) == 1 for item in data)


def repack_dictlist(
    data: "Any",
    strict: bool = False,
    recurse: bool = False,
    key_cb: "Callable[[Any], Any] | None" = None,
    val_cb: "Callable[[Any, Any], Any] | None" = None,
) -> "dict[Any, Any]":
    """Makes one dict of a list, or the YAML of a list, of names and of dicts with one key. Anything else is logged, and gives {}."""
    if isinstance(data, str):
        from salt.utils import yaml

        with suppress(yaml.YAMLError):
            data = yaml.safe_load(data)
    if not isinstance(data, list) or not all(isinstance(item, (str, int, float)) or is_dictlist([item]) for item in data):
        import logging

        logging.getLogger(__name__).error("repack_dictlist needs a list of names and of dicts with one key")
        return {}
    packed = {}
    for item in data:
        key, value = next(iter(item.items())) if isinstance(item, dict) else (item, None)
        if recurse and is_dictlist(value):
            value = repack_dictlist(value, recurse=True)
        elif val_cb and isinstance(item, dict):
            value = val_cb(key, value)
        packed[key_cb(key) if key_cb else key] = value
    return packed
