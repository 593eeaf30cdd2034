"""Says how two dicts differ."""

import copy
from collections.abc import Mapping

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Collection, Iterator

    Dict = Mapping[Any, Any]
    Path = tuple[Any, ...]


def diff(current_dict: "Dict", past_dict: "Dict") -> "DictDiffer":
    return DictDiffer(current_dict, past_dict)


class DictDiffer:
    """Compares the top level. Each method gives a set of keys."""

    def __init__(self, current_dict: "Dict", past_dict: "Dict") -> None:
        self.current_dict = current_dict
        self.past_dict = past_dict
        self.set_current = set(current_dict)
        self.set_past = set(past_dict)
        self.intersect = self.set_current & self.set_past

    def added(self) -> "Collection[Any]":
        return self.set_current - self.set_past

    def removed(self) -> "Collection[Any]":
        return self.set_past - self.set_current

    def changed(self) -> "Collection[Any]":
        return {key for key in self.intersect if self.past_dict[key] != self.current_dict[key]}

    def unchanged(self) -> "Collection[Any]":
        return {key for key in self.intersect if self.past_dict[key] == self.current_dict[key]}


def deep_diff(old: "Dict", new: "Dict", ignore: "Collection[Any] | None" = None) -> "dict[str, Any]":
    """Returns copies of old and new without what they have in common. A side that has nothing left is absent."""
    sides = zip(("old", "new"), _without_common(old, new, ignore or ()))
    return {side: copy.deepcopy(rest) for side, rest in sides if rest}


def _without_common(old: "Dict", new: "Dict", ignore: "Collection[Any]") -> "tuple[Dict, Dict]":
    old_rest = {key: old[key] for key in old if key not in ignore}
    new_rest = {key: new[key] for key in new if key not in ignore}
    for key in old_rest.keys() & new_rest.keys():
        if isinstance(old[key], Mapping) and isinstance(new[key], Mapping):
            old_rest[key], new_rest[key] = _without_common(old[key], new[key], ignore)
        if old_rest[key] == new_rest[key]:
            del old_rest[key], new_rest[key]
    return old_rest, new_rest


def recursive_diff(past_dict: "Dict", current_dict: "Dict", ignore_missing_keys: bool = True) -> "RecursiveDictDiffer":
    return RecursiveDictDiffer(past_dict, current_dict, ignore_missing_keys)


class RecursiveDictDiffer(DictDiffer):
    """Compares every level. Each method gives a sorted list of paths such as "a.b"."""

    NONE_VALUE = "<_null_>"  # Stands for the value of a key that is absent.

    def __init__(self, past_dict: "Dict", current_dict: "Dict", ignore_missing_keys: bool) -> None:
        super().__init__(current_dict, past_dict)
        self.ignore_missing_keys = ignore_missing_keys
        self._changes = list(self._compare(past_dict, current_dict, ()))

    def _compare(self, past: "Dict", current: "Dict", parent: "Path") -> "Iterator[tuple[Path, Any, Any]]":
        for key, new in current.items():
            old = past.get(key, self.NONE_VALUE)
            if isinstance(old, dict) and isinstance(new, dict):
                yield from self._compare(old, new, (*parent, key))
            elif old != new:
                yield (*parent, key), old, new
        if not self.ignore_missing_keys:
            yield from (((*parent, key), old, self.NONE_VALUE) for key, old in past.items() if key not in current)

    def added(self, include_nested: bool = False, separator: str = ".") -> "list[str]":
        return _joined([found for path, old, new in self._changes for found in self._gained(path, old, new, include_nested)], separator)

    def removed(self, include_nested: bool = False, separator: str = ".") -> "list[str]":
        return _joined([found for path, old, new in self._changes for found in self._gained(path, new, old, include_nested)], separator)

    def _gained(self, path: "Path", before: object, after: object, include_nested: bool) -> "Iterator[Path]":
        """Gives the paths, at or under path, that only after has. A dict in place of another value counts at every depth."""
        is_new = before == self.NONE_VALUE
        if is_new:
            yield path
        if isinstance(after, dict) and (include_nested or not is_new):
            for key, item in after.items():
                yield from self._gained((*path, key), self.NONE_VALUE, item, include_nested=True)

    def changed(self, separator: str = ".") -> "list[str]":
        # To Salt, a value that has become a dict is not changed: its keys are added.
        paths = [path for path, old, new in self._changes if self.NONE_VALUE not in (old, new) and not isinstance(new, dict)]
        return _joined(paths, separator)

    def unchanged(self, separator: str = ".") -> "list[str]":
        changed = {path for path, _, _ in self._changes}
        above_changed = {path[:depth] for path in changed for depth in range(len(path))}

        def walk(current: "Dict", parent: "Path") -> "Iterator[Path]":
            for key, item in current.items():
                path = (*parent, key)
                if path in above_changed:
                    yield from walk(item, path)
                elif path not in changed:
                    yield path

        return _joined(list(walk(self.current_dict, ())), separator)

    @property
    def diffs(self) -> "dict[Any, Any]":
        return self._tree(lambda old, new: {"new": new, "old": old})

    @property
    def new_values(self) -> "dict[Any, Any]":
        return self._tree(lambda old, new: new)

    @property
    def old_values(self) -> "dict[Any, Any]":
        return self._tree(lambda old, new: old)

    @property
    def changes_str(self) -> str:
        return "\n".join(_outline(self._tree(lambda old, new: f"from {self._describe(old)} to {self._describe(new)}"), ""))

    def _tree(self, leaf: "Callable[[Any, Any], object]") -> "dict[Any, Any]":
        tree: "dict[Any, Any]" = {}
        for path, old, new in self._changes:
            branch = tree
            for key in path[:-1]:
                branch = branch.setdefault(key, {})
            branch[path[-1]] = leaf(old, new)
        return tree

    def _describe(self, value: object) -> str:
        if value == self.NONE_VALUE:
            return "nothing"
        if isinstance(value, list):
            value = ", ".join(map(str, value))
        return f"'{value}'" if isinstance(value, str) else str(value)


def _joined(paths: "list[Path]", separator: str) -> "list[str]":
    return sorted(separator.join(map(str, path)) for path in paths)


def _outline(tree: "dict[Any, Any]", indent: str) -> "Iterator[str]":
    for key in sorted(tree):
        if isinstance(tree[key], dict):
            yield f"{indent}{key}:"
            yield from _outline(tree[key], indent + "  ")
        else:
            yield f"{indent}{key} {tree[key]}"
