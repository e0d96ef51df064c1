"""Reads a rosbag2 recording as columns, which have the names that PlotJuggler would give them.

A recorder that crashes leaves no metadata and no index, and the libraries then read nothing. So
raw messages are taken from the MCAP or SQLite files, as far as those are whole.
"""

import io
import os
import re
import shutil
import sqlite3
import struct
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO, NamedTuple

import lz4.frame
import numpy as np
import zstandard
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore

from clock_core.errors import InputError
from clock_lab.logs.columns import choose_topic
from clock_lab.logs.names import Column

JOINT_STATE = "sensor_msgs/msg/JointState"
NUMBERS = [f"std_msgs/msg/Float{bits}{form}" for bits in (32, 64) for form in ("", "MultiArray")]
FIELDS = ("position", "velocity", "effort")
MCAP_MAGIC, ZSTD_MAGIC, SQLITE_MAGIC = b"\x89MCAP0\r\n", b"\x28\xb5\x2f\xfd", b"SQLite f"
SCHEMA_RECORD, CHANNEL, MESSAGE, CHUNK, DATA_END = 3, 4, 5, 6, 15  # MCAP's record types
DAMAGE = (
    EOFError,
    struct.error,
    sqlite3.DatabaseError,
    zstandard.ZstdError,
    RuntimeError,
    UnicodeError,
)
Wanted = Callable[[str, str], bool]  # of a topic and its type


class Message(NamedTuple):
    topic: str  # with a leading slash
    type: str
    arrival: int  # ns, by the recorder's clock
    data: bytes


class BagLog:
    """A row for each message on one topic of joint states.

    The controller's reference, and topics of plain numbers such as commands, are fitted to those
    rows.
    """

    def __init__(self, path: Path, topic: str | None, given: Mapping[str, str]) -> None:
        self.columns: list[Column] = []
        self.skipped = 0  # messages
        self.lost: np.ndarray | int = 0
        self.notices: list[str] = []
        self.clock_times: set[int] = set()
        self._values: list[np.ndarray] = []

        recorded = set()

        def wanted(name: str, kind: str) -> bool:
            recorded.add(name)
            named = any(name in value for value in given.values())
            return kind == JOINT_STATE or (
                kind in NUMBERS and (named or Column(0, name).hint() == "effort")
            )

        topics: dict[str, list[Message]] = defaultdict(list)
        for message in read_messages(path, wanted, self.notices):
            topics[message.topic].append(message)
        offered = sorted(name for name, each in topics.items() if each[0].type == JOINT_STATE)
        if not offered:
            listing = ", ".join(sorted(recorded)[:12]) or "none"
            verb = "gave" if self.notices else "holds"
            problem = f"it {verb} no {JOINT_STATE} messages (its topics: {listing})"
            raise InputError("; ".join([problem, *self.notices]))
        references = [name for name in offered if name.endswith("/reference")]
        states = choose_topic(
            offered if topic else [n for n in offered if n not in references] or offered, topic
        )
        stamps, arrivals = self._add_states(topics[states])
        for name, messages in topics.items():
            if name in references and name.rsplit("/", 2)[0] == states.rpartition("/")[0]:
                self._add_references(messages, stamps)
            elif name not in offered:
                self._add_numbers(messages, arrivals)

    def read(self, columns: Sequence[Column]) -> dict[int, np.ndarray]:
        return {column.place: self._values[column.place] for column in columns}

    def labels(self, column: Column) -> np.ndarray:
        return self._values[column.place].astype(str)

    def _add(self, values: np.ndarray, name: str, *meaning: str) -> None:
        self.columns.append(Column(len(self.columns), name, *meaning))
        self._values.append(values)

    def _decoded(self, messages: list[Message]) -> Iterator[tuple[int, Any]]:
        store = get_typestore(Stores.ROS2_JAZZY)
        for message in messages:
            try:
                yield message.arrival, store.deserialize_cdr(message.data, message.type)
            except (SerdeError, AssertionError, ValueError, IndexError):
                self.skipped += 1

    def _add_states(self, messages: list[Message]) -> tuple[np.ndarray, np.ndarray]:
        """Add the times and each joint's columns. Return the stamps and arrival times, in ns."""
        topic, times = messages[0].topic, array("q")
        forms: dict[Any, tuple[array[int], array[float]]] = defaultdict(
            lambda: (array("q"), array("d"))
        )
        for arrival, state in self._decoded(messages):
            fields = [getattr(state, field) for field in FIELDS]
            rows, numbers = forms[tuple(state.name), tuple(map(len, fields))]
            rows.append(len(times) // 2)
            for field in fields:
                numbers.extend(field.tolist())
            times.extend((_stamp(state), arrival))
        stamps, arrivals = np.array(times).reshape(-1, 2).T
        self._add(stamps / 1e9, f"{topic}/header/stamp", "time", topic, "header", "s")
        self._add(arrivals / 1e9, "__time", "time", "", "", "s")

        # Messages of two forms that interleave are from two publishers. A joint's real driver is
        # the one that gives efforts, or else the busier one.
        joints: dict[str, np.ndarray] = {
            name: np.full((3, len(stamps)), np.nan) for names, _ in forms for name in names
        }
        taken = {name: np.zeros(len(stamps), bool) for name in joints}
        for form in sorted(forms, key=lambda form: (not form[1][2], -len(forms[form][0]))):
            (names, counts), rows_of_form = form, np.array(forms[form][0])
            fields = np.split(
                np.array(forms[form][1]).reshape(len(rows_of_form), -1),
                np.cumsum(counts[:2]),
                axis=1,
            )
            for i, name in enumerate(names):
                free = ~taken[name][rows_of_form]
                for column, field in zip(joints[name], fields, strict=True):
                    if i < field.shape[1]:
                        column[rows_of_form[free]] = field[free, i]
                taken[name][rows_of_form[0] : rows_of_form[-1] + 1] |= i < counts[0]
        for name, columns in joints.items():
            for field, values in zip(FIELDS, columns, strict=True):
                if not np.isnan(values).all():
                    self._add(values, f"{topic}/{name}/{field}", field, topic, name)
        return stamps, arrivals

    def _add_references(self, messages: list[Message], stamps: np.ndarray) -> None:
        series = defaultdict(list)
        for _, state in self._decoded(messages):
            for joint, angle in zip(state.name, state.position, strict=False):
                series[joint].append((_stamp(state), angle))
        topic = messages[0].topic
        for joint, samples in series.items():
            values = np.interp(stamps, *np.transpose(sorted(samples)))
            self._add(values, f"{topic}/{joint}/position", "reference", topic, joint)

    def _add_numbers(self, messages: list[Message], arrivals: np.ndarray) -> None:
        """Each row takes the last number to arrive before the next row did."""
        series = defaultdict(list)
        for arrival, message in self._decoded(messages):
            for i, value in enumerate(np.atleast_1d(message.data)):
                series[f"data.{i}" if np.ndim(message.data) else "data"].append((arrival, value))
        for name, samples in series.items():
            times, values = zip(*samples, strict=True)
            latest = np.searchsorted(
                times, np.append(arrivals[1:], max(arrivals[-1], times[-1]) + 1)
            )
            self._add(np.array([np.nan, *values])[latest], f"{messages[0].topic}/{name}")


def _stamp(message: Any) -> int:
    return int(message.header.stamp.sec * 10**9 + message.header.stamp.nanosec)


def read_messages(path: Path, wanted: Wanted, notices: list[str]) -> Iterator[Message]:
    """The wanted messages of a folder or a file. A file that is cut short adds a notice."""
    for file in _storage_files(path):
        outcome = "no message could be read from it"
        try:
            for message in _read_file(file, wanted):
                outcome = "what comes before that was read"
                packed = message.data.startswith(ZSTD_MAGIC)  # `--compression-mode message`
                yield message._replace(data=_unzstd(message.data)) if packed else message
        except DAMAGE:
            notices.append(f"{file.name} is cut short or damaged; {outcome}")


def _storage_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = {
        file.name.removesuffix(".zstd"): file  # an unpacked copy comes later, and wins
        for file in sorted(path.iterdir(), reverse=True)
        if re.search(r"\.(mcap|db3)(\.zstd)?$", file.name)
    }
    if not found:
        raise InputError("it is not a rosbag2 recording: the folder has no .mcap or .db3 file")
    splits = {name: _split_of(name) for name in found}
    if len({bag for bag, _ in splits.values()}) > 1 or len(set(splits.values())) < len(splits):
        raise InputError(f"the folder holds several recordings; name one, such as {min(found)}")
    return [found[name] for name in sorted(found, key=splits.__getitem__)]


def _split_of(file: str) -> tuple[str, int]:
    """A file's recording, and its number in that: `NAME_3`, or since Lyrical `3_NAME_DATE`."""
    stem = file.rpartition(".")[0]
    match = re.fullmatch(r"(?P<number>\d+)_(?P<bag>.*)_\d{4}(_\d\d){2}-\d\d(_\d\d){2}", stem)
    match = match or re.fullmatch(r"(?P<bag>.*)_(?P<number>\d+)", stem)
    return (match["bag"], int(match["number"])) if match else (stem, -1)


def _read_file(path: Path, wanted: Wanted) -> Iterator[Message]:
    with path.open("rb") as file:
        magic = file.read(8)
        if magic == MCAP_MAGIC:
            yield from _read_mcap(file, wanted)
        elif magic == SQLITE_MAGIC:
            yield from _read_sqlite(path, wanted)
        elif magic.startswith(ZSTD_MAGIC):
            with TemporaryDirectory() as folder:
                file.seek(0)
                with (unpacked := Path(folder, path.stem)).open("wb") as copy:
                    zstandard.ZstdDecompressor().copy_stream(file, copy)
                yield from _read_file(unpacked, wanted)
        elif magic.startswith(b"#ROSBAG"):
            raise InputError(
                f"it is a ROS 1 bag; convert it with `rosbags-convert --src {path.name} --dst NEW`"
            )
        elif len(magic) < 8:
            raise EOFError
        else:
            raise InputError(
                f"it is not a readable rosbag2 recording: {path.name} is neither MCAP nor SQLite"
            )


def _unzstd(data: bytes) -> bytes:
    return zstandard.ZstdDecompressor().decompressobj().decompress(data)


def _read_sqlite(path: Path, wanted: Wanted) -> Iterator[Message]:
    with path.open("rb") as file:
        [page_size] = struct.unpack(">H", file.read(18)[16:])
    torn = path.stat().st_size % (65536 if page_size < 512 else page_size)  # bytes of a last page
    journal = path.with_name(f"{path.name}-wal")  # holds the last messages before a crash
    with TemporaryDirectory() as folder:
        address = f"{path.absolute().as_uri()}?immutable=1"
        if torn or journal.is_file():  # mend a copy, since SQLite would read a torn page as zeros
            copy = shutil.copyfile(path, Path(folder, path.name))
            os.truncate(copy, copy.stat().st_size - torn)
            if journal.is_file():
                shutil.copyfile(journal, Path(folder, journal.name))
            address = copy.as_uri()
        with closing(sqlite3.connect(address, uri=True)) as database:
            database.execute("PRAGMA writable_schema = ON")  # or SQLite refuses a file cut short
            rows = database.execute("SELECT id, name, type FROM topics").fetchall()
            topics = {key: ("/" + name.lstrip("/"), kind) for key, name, kind in rows}
            keys = [key for key, topic in topics.items() if wanted(*topic)]
            marks = ",".join("?" * len(keys))
            query = f"SELECT topic_id, timestamp, data FROM messages WHERE topic_id IN ({marks})"
            for key, arrival, data in database.execute(query, keys):
                yield Message(*topics[key], arrival, data or b"")


def _read_mcap(file: BinaryIO, wanted: Wanted) -> Iterator[Message]:
    types: dict[int, str] = {}
    channels: dict[int, tuple[str, str]] = {}
    for kind, record in _records(file):
        if kind == MESSAGE:
            key, _, arrival = struct.unpack_from("<HIQ", record)
            if key in channels:
                yield Message(*channels[key], arrival, record[22:])
        elif kind == SCHEMA_RECORD:
            types[struct.unpack_from("<H", record)[0]] = _text(record, 2)
        elif kind == CHANNEL:
            key, schema = struct.unpack_from("<HH", record)
            topic = "/" + _text(record, 4).lstrip("/"), types.get(schema, "")
            if wanted(*topic):
                channels[key] = topic
        elif kind == DATA_END:
            return
    raise EOFError


def _records(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """Each whole record's type and content. The records of a chunk take its place."""
    start, end = file.tell(), file.seek(0, io.SEEK_END)
    file.seek(start)
    while header := file.read(9):
        kind, size = struct.unpack("<BQ", header)
        record = file.read(min(size, end))
        if kind == CHUNK:
            compression = _text(record, 28)
            data = record[40 + len(compression) :]
            if compression:
                data = (
                    _unzstd(data)
                    if compression == "zstd"
                    else lz4.frame.LZ4FrameDecompressor().decompress(data)
                )
            yield from _records(io.BytesIO(data))
        elif len(record) < size or not kind:
            raise EOFError
        else:
            yield kind, record


def _text(record: bytes, at: int) -> str:
    return record[at + 4 : at + 4 + struct.unpack_from("<I", record, at)[0]].decode()
