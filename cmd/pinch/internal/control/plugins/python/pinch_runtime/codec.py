"""Values in the encoding of pinch's package wire. They cross by value, and arrive as Python's plain types."""

import os
import struct
from collections import OrderedDict, deque
from collections.abc import Iterator, Mapping, MappingView, Set

from . import errors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection
    from typing import Any

NONE, FALSE, TRUE, INT, BIG_INT, FLOAT, STRING, BYTES, LIST, TUPLE, SET, DICT, ORDERED_DICT = range(13)
MAX_DEPTH = 200
MAX_BYTES = 64 << 20
MAX_ITEMS = 1 << 20


class UnsendableError(errors.PlainError):
    """A value that pinch has no type for, or that is past a limit."""


class Proxy:
    """Stands for a value that is fetched when it is first used."""

    def value(self) -> "Any":
        raise NotImplementedError


def encode(value: object) -> bytearray:
    out = bytearray()
    _put(out, value, 0)
    return out


def _put_number(out: bytearray, n: int) -> None:
    while n > 127:
        out.append(n & 127 | 128)
        n >>= 7
    out.append(n)


def _put_data(out: bytearray, tag: int, data: "bytes | bytearray") -> None:
    out.append(tag)
    _put_number(out, len(data))
    out += data


def _put_items(out: bytearray, tag: int, items: "Collection[object]", depth: int) -> None:
    out.append(tag)
    _put_number(out, len(items))
    for item in items:
        _put(out, item, depth + 1)


def _put(out: bytearray, value: object, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise UnsendableError(f"data is nested more than {MAX_DEPTH} levels deep, or contains itself")
    if isinstance(value, str):
        _put_data(out, STRING, str.encode(value, "utf-8", "surrogateescape"))
    elif value is None:
        out.append(NONE)
    elif isinstance(value, bool):
        out.append(TRUE if value else FALSE)
    elif isinstance(value, int):
        _put_int(out, int(value))
    elif isinstance(value, (dict, Mapping)):
        out.append(ORDERED_DICT if isinstance(value, OrderedDict) else DICT)
        _put_number(out, len(value))
        for key, item in value.items():
            _put(out, key, depth + 1)
            _put(out, item, depth + 1)
    elif isinstance(value, list):
        _put_items(out, LIST, value, depth)
    elif isinstance(value, tuple):
        _put_items(out, TUPLE, value, depth)
    elif isinstance(value, float):
        out.append(FLOAT)
        _put_number(out, int.from_bytes(struct.pack(">d", value), "big"))
    elif isinstance(value, (bytes, bytearray)):
        _put_data(out, BYTES, value)
    elif isinstance(value, Set) and not isinstance(value, MappingView):
        _put_items(out, SET, sorted(value, key=repr), depth)  # Their own order differs from run to run.
    else:
        _put(out, _simpler(value), depth + 1)
    if len(out) > MAX_BYTES:
        raise UnsendableError(f"the data is larger than the limit of {MAX_BYTES >> 20} MB")


def _put_int(out: bytearray, n: int) -> None:
    if -(1 << 63) <= n < 1 << 63:
        out.append(INT)
        _put_number(out, n << 1 ^ n >> 63)
    else:
        _put_data(out, BIG_INT, format(n, "x").encode())


def _simpler(value: object) -> object:
    if isinstance(value, Proxy):
        return value.value()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, BaseException):
        return str(value)
    if not isinstance(value, (Iterator, MappingView, range, deque)):
        raise UnsendableError(f"a value of the type {type(value).__name__} cannot leave Python")
    items = [item for _, item in zip(range(MAX_ITEMS + 1), value)]  # type: ignore[arg-type]
    if len(items) > MAX_ITEMS:
        raise UnsendableError(f"an iterator gives more than the limit of {MAX_ITEMS} items")
    return items


def decode(data: bytes) -> "Any":
    return _Reader(data).value()


class _Reader:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.at = 0

    def number(self) -> int:
        n = shift = 0
        while True:
            byte = self.data[self.at]
            self.at += 1
            n |= (byte & 127) << shift
            if byte < 128:
                return n
            shift += 7

    def take(self, length: int) -> bytes:
        self.at += length
        return self.data[self.at - length : self.at]

    def value(self) -> "Any":
        tag = self.data[self.at]
        self.at += 1
        if tag <= TRUE:
            return (None, False, True)[tag]
        n = self.number()
        if tag == STRING:
            return self.take(n).decode("utf-8", "surrogateescape")
        if tag == INT:
            return n >> 1 ^ -(n & 1)
        if tag in (DICT, ORDERED_DICT):
            # Before Python 3.8 a dict comprehension reads the value first.
            return dict([(self.value(), self.value()) for _ in range(n)])  # noqa: C404
        if tag == FLOAT:
            return struct.unpack(">d", n.to_bytes(8, "big"))[0]
        if tag == BYTES:
            return self.take(n)
        if tag == BIG_INT:
            return int(self.take(n), 16)
        items = [self.value() for _ in range(n)]
        return items if tag == LIST else tuple(items) if tag == TUPLE else set(items)
