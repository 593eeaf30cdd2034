"""Converts between text, bytes and numbers."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Sequence, TypeVar

    Result = TypeVar("Result")

_TEXT_CHARACTERS = frozenset(map(chr, range(32, 127))) | frozenset("\b\t\n\r")
_MAX_OTHER_SHARE = 0.3


def to_bytes(s: "str | bytes | bytearray", encoding: "str | Sequence[str] | None" = None, errors: str = "strict") -> bytes:
    """Encodes text in UTF-8, or in the first of the given encodings that can hold it."""
    if isinstance(s, (bytes, bytearray)):
        return bytes(s)
    if not isinstance(s, str):
        raise TypeError(f"expected text or bytes, not {type(s).__name__}")
    return _first_that_fits(s.encode, encoding, errors)


def to_str(
    s: "str | bytes | bytearray", encoding: "str | Sequence[str] | None" = None, errors: str = "strict", normalize: bool = False
) -> str:
    """Decodes bytes as UTF-8, or by the first of the given encodings that fits. normalize composes accents."""
    if isinstance(s, (bytes, bytearray)):
        s = _first_that_fits(s.decode, encoding, errors)
    if not isinstance(s, str):
        raise TypeError(f"expected text or bytes, not {type(s).__name__}")
    if normalize:
        import unicodedata

        return unicodedata.normalize("NFC", s)
    return s


to_unicode = to_str


def _first_that_fits(convert: "Callable[[str, str], Result]", encoding: "str | Sequence[str] | None", errors: str) -> "Result":
    if encoding is None:
        encoding = "utf-8"
    names = [encoding] if isinstance(encoding, str) else encoding
    if not names:
        raise ValueError("the list of encodings is empty")
    for name in names[:-1]:
        try:
            return convert(name, errors)
        except UnicodeError:
            continue
    return convert(names[-1], errors)


def to_num(text: "Any") -> "Any":
    """Gives an int or a float, or the text itself if it is neither."""
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return text


def is_binary(data: object) -> bool:
    """Guesses: data is binary if it has a NUL, or too much that is not printable ASCII."""
    if isinstance(data, bytes):
        data = data.decode("latin-1")
    if not isinstance(data, str) or not data:
        return False
    others = sum(character not in _TEXT_CHARACTERS for character in data)
    return "\0" in data or others / len(data) > _MAX_OTHER_SHARE
