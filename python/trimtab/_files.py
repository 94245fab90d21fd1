"""Writes files so that each appears whole or not at all."""

import contextlib
import errno
import os
import secrets
import shutil
from pathlib import Path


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
