"""Python's json, but other alphabets are written as they are."""

import json
from json import JSONEncoder as JSONEncoder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import IO, Any


def import_json() -> "Any":
    return json


def loads(s: "str | bytes", _json_module: "Any" = json, **kwargs: "Any") -> "Any":
    return _json_module.loads(s, **kwargs)


def load(fp: "IO[Any]", _json_module: "Any" = json, **kwargs: "Any") -> "Any":
    return _json_module.load(fp, **kwargs)


def dumps(obj: object, _json_module: "Any" = json, ensure_ascii: bool = False, **kwargs: "Any") -> str:
    text: str = _json_module.dumps(obj, ensure_ascii=ensure_ascii, **kwargs)
    return text


def dump(obj: object, fp: "IO[str]", **kwargs: "Any") -> None:
    fp.write(dumps(obj, **kwargs))


def find_json(raw: str) -> "Any":
    """Reads the JSON that ends a program's output, and passes over the lines before it."""
    start = 0
    for line in raw.splitlines(keepends=True):
        try:
            return json.loads(raw[start:])
        except ValueError:
            start += len(line)
    raise ValueError("the text does not end with JSON")
