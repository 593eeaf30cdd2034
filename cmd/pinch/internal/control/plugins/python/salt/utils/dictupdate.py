"""Merges and writes to nested dicts. This is not left to Go, because callers rely on changes in place and on the dicts' classes."""

import copy
from collections import OrderedDict
from collections.abc import Mapping

from salt.defaults import DEFAULT_TARGET_DELIM
from salt.exceptions import SaltInvocationError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Dict = dict[Any, Any]


def update(dest: "Dict", upd: "Dict", recursive_update: bool = True, merge_lists: bool = False) -> "Dict":
    """Merges upd into dest, and returns dest. With merge_lists, a list gains the items that it lacks instead of being replaced."""
    if not isinstance(dest, Mapping) or not isinstance(upd, Mapping):
        raise TypeError(f"only dicts can be merged, not {type(dest).__name__} and {type(upd).__name__}")
    for key, new in list(upd.items()):
        old = dest.get(key) if recursive_update else None
        if isinstance(old, Mapping) and isinstance(new, Mapping):
            new = update(dest[key], upd[key], merge_lists=merge_lists)
        elif merge_lists and isinstance(old, list) and isinstance(new, list):
            new = copy.deepcopy(old) + [item for item in new if item not in old]
        dest[key] = new
    return dest


def merge_recurse(obj_a: "Dict", obj_b: "Dict", merge_lists: bool = False) -> "Dict":
    return update(copy.deepcopy(obj_a), obj_b, merge_lists=merge_lists)


def merge_list(obj_a: "Dict", obj_b: "Dict") -> "Dict":
    """Pairs the values of each key that both have. As in Salt, the keys are those of obj_a."""
    return {key: [item, obj_b[key]] if key in obj_b else item for key, item in obj_a.items()}


def merge_overwrite(obj_a: "Dict", obj_b: "Dict", merge_lists: bool = False) -> "Dict":
    """Replaces top-level values whole. As in Salt, obj_a is changed too, in the keys that it has."""
    obj_a.update({key: item for key, item in obj_b.items() if key in obj_a})
    return merge_recurse(obj_a, obj_b, merge_lists)


def merge(obj_a: "Dict", obj_b: "Dict", strategy: str = "smart", renderer: str = "yaml", merge_lists: bool = False) -> "Dict":
    """Returns obj_b merged over obj_a."""
    if strategy == "smart":
        strategy = "aggregate" if renderer.endswith("yamlex") or renderer.startswith("yamlex_") else "recurse"
    if strategy == "recurse":
        return merge_recurse(obj_a, obj_b, merge_lists)
    if strategy == "overwrite":
        return merge_overwrite(obj_a, obj_b, merge_lists)
    if strategy == "list":
        return merge_list(obj_a, obj_b)
    if strategy == "aggregate":
        # Without the tags of yamlex, only the top level is aggregated.
        return OrderedDict({**obj_a, **obj_b})
    if strategy != "none":
        import logging

        logging.getLogger(__name__).warning("unknown merging strategy '%s': using recurse", strategy)
    return merge_recurse(obj_a, obj_b)


def ensure_dict_key(in_dict: "Dict", keys: str, delimiter: str = DEFAULT_TARGET_DELIM, ordered_dict: bool = False) -> "Dict":
    _descend(in_dict, _split(keys, delimiter), ordered_dict)
    return in_dict


def set_dict_key_value(
    in_dict: "Dict", keys: str, value: object, delimiter: str = DEFAULT_TARGET_DELIM, ordered_dict: bool = False
) -> "Dict":
    *path, last = _split(keys, delimiter)
    _descend(in_dict, path, ordered_dict)[last] = value
    return in_dict


def update_dict_key_value(
    in_dict: "Dict", keys: str, value: object, delimiter: str = DEFAULT_TARGET_DELIM, ordered_dict: bool = False
) -> "Dict":
    _change(in_dict, _split(keys, delimiter), ordered_dict, OrderedDict() if ordered_dict else {}, "update", value)
    return in_dict


def append_dict_key_value(
    in_dict: "Dict", keys: str, value: object, delimiter: str = DEFAULT_TARGET_DELIM, ordered_dict: bool = False
) -> "Dict":
    _change(in_dict, _split(keys, delimiter), ordered_dict, [], "append", value)
    return in_dict


def extend_dict_key_value(
    in_dict: "Dict", keys: str, value: object, delimiter: str = DEFAULT_TARGET_DELIM, ordered_dict: bool = False
) -> "Dict":
    _change(in_dict, _split(keys, delimiter), ordered_dict, [], "extend", value)
    return in_dict


def _split(keys: str, delimiter: str) -> "list[str]":
    if not isinstance(keys, str):
        raise TypeError(f"a path of keys must be text, not {type(keys).__name__}")
    return keys.split(delimiter)


def _descend(branch: "Dict", path: "list[str]", ordered: bool) -> "Dict":
    """Returns the dict at path. Whatever else is on the way is replaced by a dict."""
    for key in path:
        if not isinstance(branch.get(key), dict):
            branch[key] = OrderedDict() if ordered else {}
        branch = branch[key]
    return branch


def _change(root: "Dict", path: "list[str]", ordered: bool, empty: object, method: str, value: object) -> None:
    parent, key = _descend(root, path[:-1], ordered), path[-1]
    if parent.get(key) is None:
        parent[key] = empty
    try:
        getattr(parent[key], method)(value)
    except (AttributeError, TypeError, ValueError) as error:
        raise SaltInvocationError(f"cannot {method} the {type(parent[key]).__name__} at '{key}' with a {type(value).__name__}") from error
