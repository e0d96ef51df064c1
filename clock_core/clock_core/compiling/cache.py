"""Keeps compiled code on disk. A cache that is damaged, full or read-only only costs time."""

import hashlib
import os
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, TypeVar

Result = TypeVar("Result")


def folder_for(*sources: str | bytes) -> Path:
    """A folder named for everything that the code in it was compiled from.

    Numba's own check would miss an edit to a function in another file.
    """
    import numba

    digest = hashlib.sha256(f"{numba.__version__} {sys.version} {__file__}".encode())
    for path in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(path.read_bytes())
    for source in sources:
        digest.update(source.encode() if isinstance(source, str) else source)
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return home / "clock-testbed" / digest.hexdigest()[:20]


def store_source(folder: Path, source: str) -> Path:
    """Write generated source, since Numba caches only functions that have a file."""
    path = folder / "generated.py"
    with suppress(OSError):
        if not path.exists() or path.read_bytes() != source.encode():
            folder.mkdir(parents=True, exist_ok=True)
            partial = path.with_suffix(f".{os.getpid()}")
            partial.write_bytes(source.encode())
            partial.replace(path)
    return path


def dispatcher_in(folder: Path, function: Callable[..., Any], **options: Any) -> Any:
    """A Numba dispatcher that caches in this folder, or nowhere if the folder cannot be written."""
    import numba

    for path in _entries(folder):  # Numba would run damaged machine code as it stands
        with suppress(OSError):
            if not _checksum_file(path).exists():
                path.unlink()
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        with suppress(RuntimeError):  # Numba found no folder at all
            dispatcher = numba.njit(cache=True, **options)(function)
            if Path(dispatcher.stats.cache_path).is_relative_to(folder):
                return dispatcher
    finally:
        numba.config.CACHE_DIR = users_folder
    return numba.njit(**options)(function)


def despite_cache(folder: Path, dispatcher: Any, compile_or_call: Callable[[], Result]) -> Result:
    """Try again without the cached files if reading or writing them fails.

    Code that could not be saved is still in memory, so the last attempt needs no disk.
    """
    compilations = len(dispatcher.stats.cache_misses)
    try:
        for _ in range(2):
            try:
                return compile_or_call()
            except (OSError, EOFError, UnpicklingError):
                for entry in folder.glob("*/"):
                    shutil.rmtree(entry, ignore_errors=True)
        return compile_or_call()
    finally:
        if len(dispatcher.stats.cache_misses) > compilations:
            for path in _entries(folder):
                with suppress(OSError):
                    _checksum_file(path).touch()


def _entries(folder: Path) -> list[Path]:
    """Numba's indices and compiled code."""
    with suppress(OSError):
        return list(folder.glob("*/*.nb[ic]"))
    return []


def _checksum_file(path: Path) -> Path:
    """An empty file, named for an entry's contents, that exists if they are as they were saved."""
    return path.with_name(f"{hashlib.sha256(path.read_bytes()).hexdigest()[:20]}.checksum")
