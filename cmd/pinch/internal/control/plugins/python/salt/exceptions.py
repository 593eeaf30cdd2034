"""Salt's exception classes, with its hierarchy and its wording."""

import time
from collections import OrderedDict

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Iterator

_CONTEXT_LINES = 5


class SaltException(Exception):
    def __init__(self, message: object = "") -> None:
        self.message = self.strerror = str(message)
        super().__init__(self.message)

    def pack(self) -> "dict[str, object]":
        return {"message": str(self), "args": self.args}


class CommandExecutionError(SaltException):
    """A function has failed. The text of the error ends with info, laid out as by --out=nested."""

    def __init__(self, message: object = "", info: "Any" = None) -> None:
        self.error = _text(message)
        self.info = info
        super().__init__(_with_info(self.error, info))
        if isinstance(info, dict):
            info = {key: item for key, item in info.items() if key != "changes"}
        self.strerror_without_changes = _with_info(self.error, info)


def _text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _with_info(message: str, info: object) -> str:
    if not info:
        return message
    if message:
        message += " " if message[-1] in ".?!" else ". "
    return message + "Additional info follows:\n\n" + "\n".join(_outline(info, "")).rstrip()


def _outline(value: object, indent: str, bullet: str = "") -> "Iterator[str]":
    if isinstance(value, dict):
        if indent:
            yield indent + "-" * 10
        for key in _ordered_keys(value):
            yield f"{indent}{key}:"
            yield from _outline(value[key], indent + "    ")
    elif isinstance(value, (list, tuple)):
        for item in value:
            if isinstance(item, (dict, list, tuple)):
                yield indent + "|_"
                yield from _outline(item, indent + "  ")
            else:
                yield from _outline(item, indent, "- ")
    else:
        for line in _text(value).splitlines():
            yield indent + bullet + line
            bullet = " " * len(bullet)


def _ordered_keys(mapping: "dict[Any, Any]") -> "list[Any]":
    if isinstance(mapping, OrderedDict):
        return list(mapping)
    try:
        return sorted(mapping)
    except TypeError:
        return sorted(mapping, key=str)


class SaltRenderError(SaltException):
    """A file cannot be rendered. Given its text and a line number, the error quotes the lines around that one."""

    def __init__(
        self,
        message: object,
        line_num: "int | None" = None,
        buf: str = "",
        marker: str = "    <======================",
        trace: "str | None" = None,
    ) -> None:
        self.error = message
        self.line_num = line_num
        self.buffer = buf
        self.context = ""
        text = f"{message}\n{trace}\n" if trace else str(message)
        if line_num and buf:
            self.context = _excerpt(buf, line_num, marker)
            text += f"; line {line_num}\n\n{self.context}"
        super().__init__(text)


def _excerpt(text: str, number: int, marker: str) -> str:
    lines = text.splitlines()
    if number > len(lines):
        return text
    lines[number - 1] += marker
    start, end = max(0, number - 1 - _CONTEXT_LINES), number + _CONTEXT_LINES
    above = ["[...]"] if start > 0 else []
    below = ["[...]"] if end < len(lines) else []
    return "\n".join(["---", *above, *lines[start:end], *below, "---"])


class SaltInvocationError(SaltException, TypeError):
    """A function was given the wrong arguments."""


class FileLockError(SaltException):
    def __init__(self, message: object, time_start: "float | None" = None) -> None:
        super().__init__(message)
        self.time_start = time.time() if time_start is None else time_start


class SaltClientTimeout(SaltException):
    def __init__(self, message: object, jid: "str | None" = None) -> None:
        super().__init__(message)
        self.jid = jid


class SaltSystemExit(SystemExit):
    def __init__(self, code: int = 0, msg: "str | None" = None) -> None:
        # As in Salt, the message takes the place of the code.
        super().__init__(msg)


class SaltCloudException(SaltException):
    pass


class SaltCloudSystemExit(SaltCloudException):
    def __init__(self, message: object, exit_code: int = 1) -> None:
        super().__init__(message)
        self.exit_code = exit_code


class SaltCloudConfigError(SaltCloudException):
    pass


class SaltCloudExecutionFailure(SaltCloudException):
    pass


class SaltCloudExecutionTimeout(SaltCloudException):
    pass


class SaltCloudNotFound(SaltCloudException):
    pass


class SaltCloudPasswordError(SaltCloudException):
    pass


class ArgumentValueError(CommandExecutionError):
    pass


class CheckError(CommandExecutionError):
    pass


class InvalidConfigError(CommandExecutionError):
    pass


class InvalidEntityError(CommandExecutionError):
    pass


class AuthenticationError(SaltException):
    pass


class AuthorizationError(SaltException):
    pass


class CommandNotFoundError(SaltException):
    pass


class EauthAuthenticationError(SaltException):
    pass


class FileserverConfigError(SaltException):
    pass


class InvalidKeyError(SaltException):
    pass


class LoaderError(SaltException):
    pass


class MinionError(SaltException):
    pass


class NotImplemented(SaltException):
    pass


class PkgParseError(SaltException):
    pass


class PublishError(SaltException):
    pass


class SaltCacheError(SaltException):
    pass


class SaltClientError(SaltException):
    pass


class SaltConfigurationError(SaltException):
    pass


class SaltDaemonNotRunning(SaltException):
    pass


class SaltDeserializationError(SaltException):
    pass


class SaltMasterError(SaltException):
    pass


class SaltNoMinionsFound(SaltException):
    pass


class SaltReqTimeoutError(SaltException):
    pass


class SaltRunnerError(SaltException):
    pass


class SaltWheelError(SaltException):
    pass


class TemplateError(SaltException):
    pass


class TimedProcTimeoutError(SaltException):
    pass


class TimeoutError(SaltException):
    pass


class TokenAuthenticationError(SaltException):
    pass
