"""Ordered dicts."""

from collections import OrderedDict as OrderedDict

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable


class DefaultOrderedDict(OrderedDict):  # type: ignore[type-arg]
    """An OrderedDict that makes the value of a missing key, as a defaultdict does."""

    def __init__(self, default_factory: "Callable[[], Any] | None" = None, *args: "Any", **kwargs: "Any") -> None:
        if default_factory is not None and not callable(default_factory):
            raise TypeError("default_factory must be callable or None")
        super().__init__(*args, **kwargs)
        self.default_factory = default_factory

    def __missing__(self, key: object) -> "Any":
        if self.default_factory is None:
            raise KeyError(key)
        self[key] = self.default_factory()
        return self[key]

    def copy(self) -> "DefaultOrderedDict":
        return type(self)(self.default_factory, self)
