"""The YAML serializer. Unlike salt.utils.yaml, it sorts every dict, escapes other alphabets, and reads 0644 as octal."""

from pinch_runtime import api
from salt.serializers import DeserializationError, SerializationError
from salt.utils import yaml

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

available = True


def serialize(obj: object, **options: "Any") -> str:
    try:
        text = yaml._write("salt.serializers.yaml.serialize", obj, options, sort_ordered=True)
    except (TypeError, yaml.YAMLError) as error:
        raise SerializationError(error) from error
    ending = "\n...\n" if text.endswith("\n...\n") else "\n"
    return text[: -len(ending)]


def deserialize(stream_or_string: "Any", **options: "Any") -> "Any":
    for name in options:
        api.unsupported(f"salt.serializers.yaml.deserialize({name}=...)")
    try:
        return yaml._read(stream_or_string, octal=True)
    except (TypeError, yaml.YAMLError) as error:
        raise DeserializationError(error) from error
