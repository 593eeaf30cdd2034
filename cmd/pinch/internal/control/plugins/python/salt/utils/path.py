"""Finds programs and joins paths."""

import os

from salt.utils import args, stringutils

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Iterable

# Searched after PATH, which under cron or sudo often lacks them.
_SYSTEM_FOLDERS = ("/sbin", "/bin", "/usr/sbin", "/usr/bin", "/usr/local/sbin", "/usr/local/bin")


def which(exe: "str | None" = None) -> "str | None":
    """Returns the path of a program. As in Salt, one in the current folder comes first."""
    if not exe:
        return None
    folders = (*os.environ.get("PATH", "").split(os.pathsep), *_SYSTEM_FOLDERS)
    for candidate in (exe, *(join(folder, exe) for folder in folders)):
        if os.path.isfile(candidate) and os.access(candidate, os.X_OK):
            return candidate
    return None


def which_bin(exes: "Iterable[str] | None") -> "str | None":
    """Returns the path of the first program that is found."""
    return next(filter(None, map(which, exes or ())), None)


def join(*parts: "str | bytes", use_posixpath: bool = False, **kwargs: object) -> str:
    """Joins and normalizes. Unlike in os.path.join, a later part that starts with / does not replace those before it."""
    unknown = args.clean_kwargs(**kwargs)
    if unknown:
        args.invalid_kwargs(unknown)
    if not parts:
        return ""
    first, *rest = (os.path.normpath(stringutils.to_str(part)) for part in parts)
    return os.path.normpath(os.path.join(first, *(part.lstrip("/") for part in rest)))
