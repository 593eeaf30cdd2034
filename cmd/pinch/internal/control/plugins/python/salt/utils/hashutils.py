"""Digests and Base64. Text counts as its UTF-8."""

import base64
import hashlib

from salt.utils.stringutils import to_bytes


def md5_digest(instr: "str | bytes") -> str:
    return hashlib.md5(to_bytes(instr)).hexdigest()


def sha1_digest(instr: "str | bytes") -> str:
    return hashlib.sha1(to_bytes(instr)).hexdigest()


def sha256_digest(instr: "str | bytes") -> str:
    return hashlib.sha256(to_bytes(instr)).hexdigest()


def sha512_digest(instr: "str | bytes") -> str:
    return hashlib.sha512(to_bytes(instr)).hexdigest()


def get_hash(path: str, form: str = "sha256", chunk_size: int = 65536) -> str:
    digest = hashlib.new(form)
    with open(path, "rb") as file:
        for chunk in iter(lambda: file.read(chunk_size), b""):
            digest.update(chunk)
    return digest.hexdigest()


def base64_b64encode(instr: "str | bytes") -> str:
    return base64.b64encode(to_bytes(instr)).decode()


def base64_b64decode(instr: "str | bytes") -> "str | bytes":
    return _text_if_possible(base64.b64decode(to_bytes(instr)))


def base64_encodestring(instr: "str | bytes") -> str:
    """Gives lines of 76 characters, as in MIME."""
    return base64.encodebytes(to_bytes(instr)).decode()


def base64_decodestring(instr: "str | bytes") -> "str | bytes":
    return _text_if_possible(base64.decodebytes(to_bytes(instr)))


def _text_if_possible(data: bytes) -> "str | bytes":
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data
