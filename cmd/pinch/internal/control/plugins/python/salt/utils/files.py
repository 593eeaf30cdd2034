"""Opens, copies and inspects files."""

import contextlib
import os
import stat

from salt.utils import stringutils

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import IO, Any, Iterator

TEMPFILE_PREFIX = "__salt.tmp."

_SAMPLE_BYTES = 2048


def fopen(file: "Any", mode: str = "r", buffering: int = -1, *args: "Any", binary: bool = False, **kwargs: "Any") -> "IO[Any]":
    """Is open, but text is UTF-8 whatever the locale, and its line endings are left as they are."""
    if file in (0, 1, 2):
        raise TypeError(f"{file!r} would open one of the standard streams")
    if binary and "b" not in mode:
        mode = mode.replace("t", "") + "b"
    kwargs.update(zip(("encoding", "errors", "newline", "closefd", "opener"), args))
    if "b" not in mode:
        kwargs["encoding"] = kwargs.get("encoding") or "utf-8"
        kwargs["newline"] = kwargs.get("newline") or ""
    elif buffering == 1:
        buffering = -1  # Bytes have no lines to buffer by.
    return open(file, mode, buffering, **kwargs)


@contextlib.contextmanager
def flopen(file: "Any", mode: str = "r", *args: "Any", **kwargs: "Any") -> "Iterator[IO[Any]]":
    """Is fopen under a lock, which is exclusive for the modes w and a, and otherwise shared."""
    import fcntl

    # Emptying the file must wait for the lock, or its holder would lose what it is reading.
    def open_whole(path: str, flags: int) -> int:
        return os.open(path, flags & ~os.O_TRUNC, 0o666)

    with fopen(file, mode, *args, **{"opener": open_whole, **kwargs}) as opened:
        fcntl.flock(opened, fcntl.LOCK_EX if "w" in mode or "a" in mode else fcntl.LOCK_SH)
        if "w" in mode and stat.S_ISREG(os.fstat(opened.fileno()).st_mode):
            opened.truncate(0)
        yield opened


@contextlib.contextmanager
def fpopen(file: "Any", *args: "Any", uid: int = -1, gid: int = -1, mode: "int | None" = None, **kwargs: "Any") -> "Iterator[IO[Any]]":
    """Is fopen for a file that gets an owner and permissions before anything is written. Here mode means the permissions."""

    # A new file is never open to others, even for a moment.
    def create(path: str, flags: int) -> int:
        return os.open(path, flags, 0o666 if mode is None else mode)

    with fopen(file, *args, **{"opener": create, **kwargs}) as opened:
        old = os.fstat(opened.fileno())
        if uid not in (-1, old.st_uid) or gid not in (-1, old.st_gid):
            os.fchown(opened.fileno(), uid, gid)
        if mode is not None and mode != stat.S_IMODE(os.fstat(opened.fileno()).st_mode):
            os.fchmod(opened.fileno(), mode)
        yield opened


def mkstemp(suffix: str = "", prefix: str = TEMPFILE_PREFIX, dir: "str | None" = None, text: bool = False, close_fd: bool = True) -> "Any":
    """Makes a private file and returns its path. With close_fd=False it returns an open descriptor and the path."""
    import tempfile

    descriptor, path = tempfile.mkstemp(suffix, prefix, dir, text)
    if not close_fd:
        return descriptor, path
    os.close(descriptor)
    return path


def safe_rm(tgt: str) -> None:
    with contextlib.suppress(OSError):
        os.remove(tgt)


@contextlib.contextmanager
def set_umask(mask: "int | None") -> "Iterator[None]":
    with contextlib.ExitStack() as stack:
        if mask is not None:
            stack.callback(os.umask, os.umask(mask))
        yield


def backup_minion(path: str, bkroot: str) -> None:
    """Copies a file, with its owner and mode, to the same path under bkroot. The name gets the time at its end."""
    import datetime
    import shutil

    old = os.stat(path)
    backup = os.path.join(bkroot, os.fspath(path).lstrip("/")) + datetime.datetime.now().strftime("_%a_%b_%d_%H:%M:%S_%f_%Y")
    os.makedirs(os.path.dirname(backup), exist_ok=True)
    with open(path, "rb") as source, fpopen(backup, "wb", uid=old.st_uid, gid=old.st_gid, mode=stat.S_IMODE(old.st_mode)) as target:
        shutil.copyfileobj(source, target)


def copyfile(source: str, dest: str, backup_mode: str = "", cachedir: str = "") -> None:
    """Replaces dest in one step, as atomic_open does. The backup modes "minion" and "both" first keep the old file under cachedir."""
    import shutil

    from salt.utils.atomicfile import atomic_open

    if not os.path.isfile(source):
        raise OSError(f"cannot copy {source}: no such file")
    if not os.path.isdir(os.path.dirname(dest)):
        raise OSError(f"cannot copy to {dest}: its path names no folder that exists")
    if backup_mode in ("minion", "both") and cachedir and os.path.exists(dest):
        backup_minion(dest, os.path.join(cachedir, "file_backup"))
    with open(source, "rb") as content, atomic_open(dest, "wb") as target:
        shutil.copyfileobj(content, target)


def is_binary(path: str) -> bool:
    """Guesses from the start of a file. One that cannot be read is not binary."""
    if not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as file:
            return stringutils.is_binary(file.read(_SAMPLE_BYTES).decode())
    except UnicodeDecodeError:
        return True
    except OSError:
        return False


def is_text(fp_: "Any", blocksize: int = 512) -> bool:
    """Guesses from the start of a file, given as a path or opened for bytes. It is more lenient than is_binary."""
    if not hasattr(fp_, "read"):
        try:
            with open(fp_, "rb") as file:
                return is_text(file, blocksize)
        except OSError:
            return False
    sample = fp_.read(blocksize)
    if b"\0" in sample:
        return False
    try:
        sample.decode()
    except UnicodeDecodeError:
        # A form feed counts as text only here.
        return not stringutils.is_binary(sample.replace(b"\f", b" "))
    return True
