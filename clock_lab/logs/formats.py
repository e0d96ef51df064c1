"""Reads .mat, .npz, .json and .parquet files as named columns."""

import json
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from clock_core.errors import InputError
from clock_lab.logs import lerobot
from clock_lab.logs.frames import FrameLog
from clock_lab.logs.names import recognise

MAX_MEGABYTES = 2000
MAX_JSON_MEGABYTES = 200  # parsed, it takes about ten times as much memory
NUMBER_BYTES = 8


def check_size(size: float, megabytes: float | None = None) -> None:
    """Refuse a file, or what it unpacks to, of too many bytes."""
    if size > (limit := megabytes or MAX_MEGABYTES) * 1e6:
        raise InputError(f"it holds more than the limit of {limit:g} MB")


def _mat(path: Path) -> Mapping[str, Any]:
    from scipy.io import loadmat, whosmat

    with path.open("rb") as file:
        try:
            check_size(NUMBER_BYTES * sum(math.prod(shape) for _, shape, _ in whosmat(file)))
        except NotImplementedError:
            raise InputError("it is a MATLAB 7.3 file; save it with -v7") from None
        variables = loadmat(file, simplify_cells=True)
    return {name: value for name, value in variables.items() if not name.startswith("__")}


def _npz(path: Path) -> Mapping[str, Any]:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        assert archive.zip is not None
        check_size(sum(member.file_size for member in archive.zip.infolist()))
        arrays = dict.fromkeys(archive)
        for name in archive:
            with suppress(ValueError):  # a pickled object
                arrays[name] = archive[name]
    return arrays


def _json(path: Path) -> Mapping[str, Any]:
    check_size(path.stat().st_size, MAX_JSON_MEGABYTES)
    content = json.loads(path.read_bytes())
    if isinstance(content, dict):
        tables = [name for name, value in content.items() if _is_records(value)]
        if len(tables) > 1:
            raise InputError(f"it has several lists of records ({', '.join(tables[:8])}); keep one")
        content = content[tables[0]] if tables else content
    if _is_records(content):
        return _as_columns(content)
    if not isinstance(content, dict):
        raise InputError("it holds neither a list of records nor an object of columns")
    return content


def _parquet(path: Path) -> Mapping[str, Any]:
    import polars as pl

    table = pl.scan_parquet(path, glob=False)
    rows = table.select(pl.len()).collect().item()
    check_size(NUMBER_BYTES * rows * len(table.collect_schema()))
    return {
        column.name: column.to_list() if column.dtype.is_nested() else column.to_numpy()
        for column in table.collect()
    }


READERS: dict[str, Callable[[Path], Mapping[str, Any]]] = {
    ".mat": _mat,
    ".npz": _npz,
    ".json": _json,
    ".parquet": _parquet,
}


def read_file(path: Path, episode: str | None) -> FrameLog:
    """A file with a suffix of READERS. What is not as long as the log is left out."""
    suffix = path.suffix.lower()
    check_size(path.stat().st_size)
    try:
        arrays = dict(_arrays(READERS[suffix](path)))
    except InputError:
        raise
    except Exception as error:  # the libraries raise errors of many types for a damaged file
        cause = ascii(str(error).partition("\n")[0][:100])
        raise InputError(f"it is not a readable {suffix} file: {cause}") from None
    length = _length(arrays)
    columns: dict[str, np.ndarray] = {}
    ignored = []
    for name, values in arrays.items():
        if values.ndim > 2 or length not in values.shape:
            ignored += [repr(name)] if values.ndim else []
        elif values.size == length:
            columns[name] = values.ravel()
        else:
            series = values.T if len(values) == length else values
            columns |= {f"{name}_{i}": each for i, each in enumerate(series)}
    columns = lerobot.one_episode(columns, episode)
    log = lerobot.as_log(columns, path) if lerobot.STATE in arrays else FrameLog(columns)
    if ignored:
        log.notices.append(f"ignored, as not columns of {length} rows: {', '.join(ignored[:8])}")
    return log


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(v, dict) for v in value)


def _as_columns(records: list[dict[str, Any]]) -> dict[str, list[Any]]:
    names = dict.fromkeys(name for record in records for name in record)
    return {name: [record.get(name) for record in records] for name in names}


def _arrays(content: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    """Each value as an array. The fields of a structure are named `structure.field`."""
    for name, value in content.items():
        if isinstance(value, dict) and all(map(str.isdigit, value)):  # pandas numbers its rows
            value = list(value.values())
        if _is_records(value):
            value = _as_columns(value)
        if isinstance(value, dict):
            yield from _arrays(value, f"{prefix}{name}.")
            continue
        try:
            values = np.asarray(value)
        except ValueError:
            values = np.fromiter(value, object)  # rows of unequal lengths, which are no numbers
        if values.dtype.kind in "mM":
            values = (values - np.zeros((), values.dtype)) / np.timedelta64(1, "s")
        yield prefix + name, values


def _length(arrays: Mapping[str, np.ndarray]) -> int:
    """The number of rows: that of the time, or else the one that most of the numbers have."""
    tables = {name: v for name, v in arrays.items() if v.ndim in (1, 2) and v.size > 1}
    times = {name: v for name, v in tables.items() if recognise(0, name).quantity == "time"}
    sizes: Counter[int] = Counter()
    for values in (times or tables).values():
        sizes[max(values.shape)] += values.size
    if not sizes:
        raise InputError("it holds no column of two or more numbers")
    return sizes.most_common(1)[0][0]
