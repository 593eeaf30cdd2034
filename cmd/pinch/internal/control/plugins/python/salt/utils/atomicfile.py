"""Writes a file so that readers see all of the old content or all of the new."""

import os
import stat
import tempfile

from salt.utils import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def atomic_open(filename: "str | os.PathLike[str]", mode: str = "w") -> "_PendingFile":
    """Opens a temporary file that replaces filename when it is closed. It takes the old file's owner and mode, or else is private."""
    if "r" in mode or "a" in mode:
        raise TypeError(f"atomic_open replaces a whole file, so it cannot have the mode {mode!r}")
    return _PendingFile(os.path.abspath(filename), mode)


class _PendingFile:
    def __init__(self, path: str, mode: str) -> None:
        self._path = path
        descriptor, self._temporary = tempfile.mkstemp(prefix=".pinch-", dir=os.path.dirname(path))
        self._file = files.fopen(descriptor, mode)

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._file, name)

    def __enter__(self) -> "_PendingFile":
        return self

    def __exit__(self, kind: "type[BaseException] | None", *_: object) -> None:
        if kind is None:
            self.close()
        elif not self._file.closed:
            self._discard()

    def close(self) -> None:
        if self._file.closed:
            return
        try:
            self._file.flush()
            self._take_permissions()
            os.fsync(self._file.fileno())
            os.replace(self._temporary, self._path)
        except BaseException:
            self._discard()
            raise
        self._file.close()

    def _take_permissions(self) -> None:
        if os.path.isfile(self._path):
            old = os.stat(self._path)
            # The owner goes first, because a change of owner clears the setuid bit.
            os.fchown(self._file.fileno(), old.st_uid, old.st_gid)
            os.fchmod(self._file.fileno(), stat.S_IMODE(old.st_mode))

    def _discard(self) -> None:
        os.remove(self._temporary)
        self._file.close()
