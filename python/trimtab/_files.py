"""Reads files up to a limit, and writes them so that each appears whole or not at all."""

import contextlib
import errno
import gzip
import io
import os
import secrets
import shutil
import zlib
from pathlib import Path

from .errors import Error


def read_whole(path: str | os.PathLike[str], limit: int, advice: str) -> bytes:
    """The content, unpacked if it is gzipped."""
    # Unlike a bytearray, this becomes bytes without a copy.
    with open(path, "rb") as stored, io.BytesIO() as content:
        file = gzip.GzipFile(fileobj=stored) if stored.peek().startswith(b"\x1f\x8b") else stored
        try:
            while content.write(file.read(2**20)):
                if content.tell() > limit:
                    raise Error(f"is larger than the limit of {limit // 2**20} MiB; {advice}", code="too-large")
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise Error(f"cannot be read: {error}", code="damaged") from None
        return content.getvalue()


def write_whole(path: str | os.PathLike[str], content: bytes, *, modified_ms: int | None = None) -> None:
    """After a failure, whatever was at `path` is still there. A link is followed, and a file keeps its permissions."""
    given, target = Path(path), Path(os.path.realpath(path))
    try:
        if given.exists() and not target.is_file():
            # A device or a pipe cannot be replaced.
            given.write_bytes(content)
        else:
            _replace(target, content, modified_ms)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def _replace(target: Path, content: bytes, modified_ms: int | None) -> None:
    old = target.stat() if target.exists() else None
    if old and not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    # `tempfile` would make it private, whatever the umask.
    temporary = target.with_name(f".trimtab-{secrets.token_hex(8)}.tmp")
    try:
        with temporary.open("xb") as file:
            if old:
                shutil.copymode(target, temporary)
                with contextlib.suppress(PermissionError, AttributeError):
                    os.chown(temporary, old.st_uid, old.st_gid)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if modified_ms is not None:
            os.utime(temporary, (modified_ms / 1000,) * 2)
        temporary.replace(target)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise
