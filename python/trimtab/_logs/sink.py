"""The file that a controller logs to."""

import contextlib
import errno
import io
import os
import re
import stat
import sys
import threading
import warnings
import weakref
from typing import IO, TypeAlias

if sys.platform != "win32":
    import fcntl

SEGMENT_START = b"TRIML"

Target: TypeAlias = "str | os.PathLike[str] | IO[bytes]"

_FRAME_START = re.compile(rb"TRIM[LDE]\x01")
_HEAD_BYTES = 2**16
# What may be wrong with the disk, rather than with the path that was given.
_DISK_TROUBLE = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EROFS}


class _Writer:
    """An open log. Controllers in one process share it, since one often takes over from another that still exists."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.turn = threading.Lock()
        # The sink whose segment the file ends in, and the length at which it left the file.
        self.holder: object = None
        self.length = 0
        self.identity: tuple[int, int] | None = None

    def write(self, holder: object, data: bytes, begins_segment: bool) -> None:
        with self.turn:
            if self.holder is not holder and not begins_segment:
                raise ValueError("another controller wrote to the log during this step")
            self.holder = None
            written = self.file.write(data)
            if isinstance(written, int) and written < len(data):
                raise OSError(f"only {written} of {len(data)} bytes could be written")
            if hasattr(self.file, "flush"):
                self.file.flush()
            self.holder, self.length = holder, self.file.tell() if self.identity else 0


# By process, since a forked child is another writer, and then by device and inode.
_writers: "weakref.WeakValueDictionary[tuple[int, int, int], _Writer]" = weakref.WeakValueDictionary()


def _open(path: str) -> _Writer:
    writer = _Writer(open(path, "ab", buffering=0))  # noqa: SIM115
    weakref.finalize(writer, writer.file.close)
    found = os.fstat(writer.file.fileno())
    if not stat.S_ISREG(found.st_mode):
        return writer
    if shared := _writers.get(key := (os.getpid(), found.st_dev, found.st_ino)):
        return shared
    with contextlib.suppress(PermissionError), open(path, "rb") as existing:
        if not is_log(existing):
            raise ValueError(f"log: {path} holds something other than a decision log")
    try:
        if sys.platform != "win32":
            fcntl.flock(writer.file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise ValueError(f"log: another process is writing to {path}; give each writer a log of its own") from None
    except OSError:
        pass  # A file system without locks still takes a log.
    writer.identity, _writers[key] = key[1:], writer
    return writer


class Sink:
    """Appends records, and knows when the next must begin a segment.

    A path that is wrong or taken is refused at the start. Any other failure only warns, so that decisions go on.
    """

    def __init__(self, target: Target, segment: bytes) -> None:
        self._path: str | None = None
        self._writer: _Writer | None = None
        self._token = object()
        if isinstance(target, str | os.PathLike):
            self._path = os.path.abspath(target)
            try:
                self._writer = _open(self._path)
            except OSError as error:
                if error.errno not in _DISK_TROUBLE:
                    raise
        elif hasattr(target, "write") and not isinstance(target, io.TextIOBase):
            if isinstance(target, io.BufferedIOBase | io.FileIO) and not target.writable():
                raise io.UnsupportedOperation("log: the file is not open for writing")
            self._writer = _Writer(target)
        else:
            raise ValueError(f"log: must be a path or a file opened in binary mode, not {target!r:.60}")
        self.append(segment, b"")

    def needs_segment(self) -> bool:
        writer = self._writer
        if self._path is not None and writer and writer.identity:
            found = None
            with contextlib.suppress(OSError):
                found = os.stat(self._path)
            if found is None or (found.st_dev, found.st_ino) != writer.identity:
                # It has been rotated.
                self._writer = None
            elif found.st_size != writer.length:
                return True
        return self._writer is None or self._writer.holder is not self._token

    def interrupt(self) -> None:
        self._token = object()

    def append(self, segment: bytes, record: bytes) -> None:
        try:
            if self._writer is None:
                self._writer = _open(str(self._path))
            self._writer.write(self._token, segment + record, bool(segment))
        except (OSError, ValueError) as error:
            warnings.warn(f"the decision log has lost a record: {error}", RuntimeWarning, stacklevel=2)


def is_log(file: io.BufferedIOBase) -> bool:
    """Whether the file may be a log, whose start may have been cut off, damaged, or left as zeros by a power cut."""
    while (head := file.read(_HEAD_BYTES)) and not head.strip(b"\0"):
        pass
    head = (head + file.read(_HEAD_BYTES)).strip(b"\0")
    return SEGMENT_START.startswith(head) or head.startswith(SEGMENT_START) or bool(_FRAME_START.search(head))
