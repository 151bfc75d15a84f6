"""Files and standard streams. A write is all or nothing; `-` is standard input or output."""

import errno
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from io import BufferedIOBase
from pathlib import Path, PosixPath
from typing import BinaryIO

from rsmcli.errors import InputError, OutputError, concerning

STANDARD = Path("-")
_CHUNK = 2**20
_SIGNATURES = {b"\x89HDF": "HDF5", b"SIMP": "FITS", b"\x1f\x8b": "FITS"}  # astropy opens gzipped FITS
_FIXES = {
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT, errno.EFBIG), "free some space, or write somewhere else"),
    errno.EPIPE: "the program that reads it stopped early",
}


@contextmanager
def _failing_as(name: object) -> Iterator[None]:
    """Give a failure to write the name that the user knows, not that of a scratch file."""
    try:
        yield
    except OSError as error:
        if error.errno not in _FIXES:
            raise
        cause = os.strerror(error.errno).lower()
        raise OutputError(f"{name}: cannot be written ({cause}); {_FIXES[error.errno]}") from error


@contextmanager
def _scratch(folder: Path | None, name: object) -> Iterator[Path]:
    with _failing_as(name):
        made = tempfile.TemporaryDirectory(prefix=".rsm-", dir=folder)
    with made:
        yield Path(made.name) / "part"


def _spool_name() -> str:
    return f"a scratch file in {tempfile.gettempdir()} ($TMPDIR)"


@contextmanager
def spooled(stream: BufferedIOBase | BinaryIO) -> Iterator[Path]:
    """A scratch file with all that `stream` holds."""
    with _scratch(None, _spool_name()) as scratch:
        with _failing_as(_spool_name()), scratch.open("wb") as file:
            shutil.copyfileobj(stream, file, _CHUNK)
        yield scratch


class _Local(PosixPath):
    """A file that `reading` has yielded."""


@contextmanager
def reading(path: Path) -> Iterator[Path]:
    """A seekable file with the content of `path`. An `InputError` raised inside gets its name."""
    if isinstance(path, _Local):  # an outer block has checked it, and will name it
        yield path
        return
    with concerning("standard input" if path == STANDARD else path):
        if path.is_dir():
            raise InputError("this is a folder, not a file")
        if path != STANDARD and not path.exists():
            raise InputError("no such file")
        if path != STANDARD and not os.access(path, os.R_OK):
            raise InputError("you have no permission to read it")
        if path != STANDARD and path.is_file():
            yield _not_empty(path)
            return
        if path == STANDARD and sys.stdin.isatty():
            raise InputError("it is a terminal; name a file, or pipe one in")
        with sys.stdin.buffer if path == STANDARD else path.open("rb") as stream, spooled(stream) as local:
            yield _not_empty(local)


def _not_empty(path: Path) -> Path:
    if not path.stat().st_size:
        raise InputError("it is empty; did the step that writes it fail?")
    return _Local(path)


def container(path: Path) -> str:
    """ "HDF5", "FITS" or "text", from the first bytes of a local file."""
    with path.open("rb") as file:
        start = file.read(4)
    return next((name for magic, name in _SIGNATURES.items() if start.startswith(magic)), "text")


def read_text(path: Path) -> str:
    """The content of a local UTF-8 file."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError("this is not UTF-8 text; save it as UTF-8") from error


def check_destination(path: Path | None, binary: bool = False) -> None:
    """Refuse, before any work is done, an output that could not be written."""
    if path is None or path == STANDARD:
        if binary and sys.stdout.isatty():
            raise InputError("binary output cannot go to a terminal; give -o FILE, or pipe it on")
    elif path.is_dir():
        raise InputError(f"{path}: this is a folder; name a file in it")
    elif not path.parent.is_dir():
        raise InputError(f"{path}: the folder {path.parent} does not exist; make it first")
    elif not _is_stream(path) and not os.access(path.resolve().parent, os.W_OK):
        raise InputError(f"{path}: the folder is read-only; write somewhere else")
    elif path.exists() and not os.access(path, os.W_OK):  # a rename would replace it all the same
        raise InputError(f"{path}: the file is read-only; remove it, or choose another name")


def make_folder(path: Path) -> None:
    """Make an output folder, if it is not there, and see that it can be written."""
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{path}: this cannot be an output folder ({error.strerror})") from error
    if not os.access(path, os.W_OK):
        raise InputError(f"{path}: the folder is read-only; write somewhere else")


def _is_stream(path: Path) -> bool:
    return path.exists() and not path.is_file()


@contextmanager
def writing(path: Path | None) -> Iterator[Path]:
    """A scratch file that becomes `path` (standard output if None) once the block has succeeded."""
    path = path or STANDARD
    if path != STANDARD and not _is_stream(path):
        # Beside the target, because a rename is atomic only within one file system.
        with _scratch(path.resolve().parent, path) as scratch, _failing_as(path):
            yield scratch
            scratch.replace(path.resolve())
        return
    with _scratch(None, _spool_name()) as scratch:
        with _failing_as(_spool_name()):
            yield scratch
        with (
            _failing_as("standard output" if path == STANDARD else path),
            scratch.open("rb") as finished,
            nullcontext(sys.stdout.buffer) if path == STANDARD else path.open("wb") as stream,
        ):
            shutil.copyfileobj(finished, stream, _CHUNK)
            stream.flush()


def write_text(path: Path | None, text: str) -> None:
    """Write UTF-8 text, atomically."""
    write_bytes(path, text.encode())


def write_bytes(path: Path | None, content: bytes) -> None:
    """Write a whole file, atomically."""
    with writing(path) as scratch:
        scratch.write_bytes(content)
