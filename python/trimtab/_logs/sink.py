"""The file that a controller logs to. `log.rs` does the writing."""

import contextlib
import errno
import io
import os
import re
import sys
import warnings
import weakref
from typing import IO, TypeAlias

from ..errors import Error

if sys.platform != "win32":
    import fcntl

SEGMENT_START = b"TRIML"

Target: TypeAlias = "str | os.PathLike[str] | IO[bytes]"

_FRAME_START = re.compile(rb"TRIM[LDE]\x01")
_HEAD_BYTES = 2**16
# What may be wrong with the disk, rather than with the path that was given.
_DISK_TROUBLE = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EROFS}


class _Claim:
    """An open log. Controllers in one process share its lock, since one often takes over from another."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.file = open(path, "ab", buffering=0)  # noqa: SIM115
        self.write = self.file.write
        weakref.finalize(self, self.file.close)


# By process, since a forked child is another writer, and then by device and inode.
_claims: "weakref.WeakValueDictionary[tuple[int, int, int], _Claim]" = weakref.WeakValueDictionary()


def open_sink(target: Target) -> tuple[object, str | None]:
    """A stream, or else the claim on a file and its path. Only a path that is wrong or taken is refused."""
    if not isinstance(target, str | os.PathLike):
        if not hasattr(target, "write") or isinstance(target, io.TextIOBase):
            raise Error(f"must be a path or a file opened in binary mode, not {target!r:.60}", "log")
        if isinstance(target, io.BufferedIOBase | io.FileIO) and not target.writable():
            raise io.UnsupportedOperation("log: the file is not open for writing")
        return target, None
    path = os.path.abspath(target)
    if os.path.exists(path) and not os.path.isfile(path):
        return _Claim(path), None
    try:
        return claim(path), path
    except OSError as error:
        if error.errno not in _DISK_TROUBLE:
            raise
        return None, path


def claim(path: str | os.PathLike[str]) -> _Claim:
    claimed = _Claim(path)
    found = os.fstat(claimed.file.fileno())
    if shared := _claims.get(key := (os.getpid(), found.st_dev, found.st_ino)):
        return shared
    with contextlib.suppress(PermissionError), open(path, "rb") as existing:
        if not is_log(existing):
            raise Error(f"{path} holds something other than a decision log", "log")
    try:
        if sys.platform != "win32":
            fcntl.flock(claimed.file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise Error(f"another process is writing to {path}; give each writer a log of its own", "log") from None
    except OSError:
        pass  # A file system without locks still takes a log.
    _claims[key] = claimed
    return claimed


def warn_of_loss(error: Exception) -> None:
    warnings.warn(f"the decision log has lost a record: {error}", RuntimeWarning, stacklevel=2)


def is_log(file: io.BufferedIOBase) -> bool:
    """Whether the file may be a log, whose start may have been cut off, damaged, or left as zeros by a power cut."""
    while (head := file.read(_HEAD_BYTES)) and not head.strip(b"\0"):
        pass
    head = (head + file.read(_HEAD_BYTES)).strip(b"\0")
    return SEGMENT_START.startswith(head) or head.startswith(SEGMENT_START) or bool(_FRAME_START.search(head))
