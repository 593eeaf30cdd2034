"""The JSON serializer."""

from salt.serializers import DeserializationError, SerializationError
from salt.utils import json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

available = True


def serialize(obj: object, **options: "Any") -> "str | None":
    """Returns the text, or writes it to the file that the option fp gives."""
    try:
        if "fp" not in options:
            return json.dumps(obj, **options)
        json.dump(obj, **options)
        return None
    except Exception as error:
        raise SerializationError(error) from error


def deserialize(stream_or_string: "Any", **options: "Any") -> "Any":
    load = json.loads if isinstance(stream_or_string, (str, bytes)) else json.load
    try:
        return load(stream_or_string, **options)
    except Exception as error:
        raise DeserializationError(error) from error
