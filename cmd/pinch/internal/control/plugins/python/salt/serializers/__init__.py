"""Serializers turn data into text and back. They all fail with these errors."""

from salt.exceptions import SaltException, SaltRenderError


class DeserializationError(SaltRenderError, RuntimeError):
    pass


class SerializationError(SaltException, RuntimeError):
    pass
