"""Exceptions as pinch shows them: the file and line in the tree first, and no frame of this runtime."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from traceback import FrameSummary
    from types import FrameType
    from typing import NoReturn

RUNTIME = os.path.dirname(os.path.dirname(__file__)) + os.sep
MAX_FRAMES = 12

# origins maps the tree's files and folders, as they are on this machine, to what the user calls them.
origins: "dict[str, str]" = {}
interrupted = False
_sources: "dict[str, str]" = {}
_requests: "list[Request]" = []


class UnsupportedError(Exception):
    """Something of Salt's that pinch lacks. It fails the request even if a module catches it."""


class PlainError(Exception):
    """Says all that there is to say, without a traceback."""


class Request:
    """Notes the first unsupported thing that is used while a request is carried out."""

    def __init__(self) -> None:
        self.unsupported: "dict[str, object] | None" = None

    def __enter__(self) -> "Request":
        _requests.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        _requests.remove(self)


def unsupported(name: str, hint: str = "") -> "NoReturn":
    import traceback

    error = UnsupportedError(f"{name} is not supported by pinch{hint}")
    report = _report(str(error), list(traceback.extract_stack()), traced=False)
    for request in _requests:
        request.unsupported = request.unsupported or dict(report, unsupported=True)
    raise error


def any_unsupported() -> bool:
    return bool(_requests) and _requests[-1].unsupported is not None


def from_pinch(failure: "dict[str, str]") -> Exception:
    name = "SaltInvocationError" if failure["kind"] == "argument" else "CommandExecutionError"
    error: Exception = getattr(__import__("salt.exceptions").exceptions, name)(failure["message"])
    return error


def origin(path: str) -> "str | None":
    """Return what the user calls a file, if it is the tree's."""
    rest = ""
    while path not in origins:
        path, name = os.path.split(path)
        if not name:
            return None
        rest = "/" + name + rest
    return origins[path] + rest


def describe(error: BaseException) -> "dict[str, object]":
    import traceback

    frames = list(traceback.extract_tb(error.__traceback__))
    if isinstance(error, SyntaxError) and error.filename and origin(error.filename):
        return {"message": f"{type(error).__name__}: {error.msg}", "file": origin(error.filename), "line": error.lineno}
    deliberate = isinstance(error, PlainError) or any(base.__name__ == "SaltException" for base in type(error).__mro__)
    if deliberate:
        return _report(str(error), frames, traced=False)
    message = "".join(traceback.format_exception_only(type(error), error)).strip()
    if isinstance(error, ImportError):  # What there is to import depends on the interpreter: 3.12 has no distutils.
        message += f", under {sys.executable} ({sys.version.split()[0]})"
    return _report(message, frames, traced=True)


def _report(message: str, frames: "list[FrameSummary]", traced: bool) -> "dict[str, object]":
    frames = [frame for frame in frames if not frame.filename.startswith((RUNTIME, "<frozen importlib"))]
    report: "dict[str, object]" = {"message": message.encode(errors="backslashreplace").decode()}
    for frame in frames:
        if origin(frame.filename):
            report.update(file=origin(frame.filename), line=frame.lineno)
    if traced and frames:
        lines = ["Traceback (most recent call last):"]
        for frame in frames[-MAX_FRAMES:]:
            lines.append(f'  File "{origin(frame.filename) or frame.filename}", line {frame.lineno}, in {frame.name}')
            code = _line_of(frame)
            lines += ["    " + code] if code else []
        report["trace"] = "\n".join(lines)
    return report


def _line_of(frame: "FrameSummary") -> "str | None":
    if frame.filename not in _sources:
        return frame.line
    return "".join(_sources[frame.filename].split("\n")[(frame.lineno or 1) - 1 : frame.lineno]).strip()


def remember_source(path: str, name: str, text: str) -> None:
    """Make a text that is run without a file count as the tree's."""
    origins[path], _sources[path] = name, text


def interrupt(_: int, frame: "FrameType | None") -> None:
    """Say where the tree's code was before it can catch the exception. pinch quotes that, and decides the result."""
    import traceback

    global interrupted
    interrupted = True
    report = _report("", list(traceback.extract_stack(frame)), traced=False)
    if "file" in report:
        os.write(2, f"\ninterrupted at {report['file']}:{report['line']}\n".encode(sys.getfilesystemencoding(), "replace"))
    raise KeyboardInterrupt
