"""Takes raw messages from rosbag2's files, MCAP or SQLite, as far as they are whole.

A recorder that crashes leaves no metadata and no index, and the libraries then read nothing.
Neither is used here, and nor is the definition of any type, so an odd topic does no harm.
"""

import io
import os
import re
import shutil
import sqlite3
import struct
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, NamedTuple

import lz4.frame
import zstandard

from clock_core.errors import InputError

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


def read_messages(path: Path, wanted: Wanted, notices: list[str]) -> Iterator[Message]:
    """The wanted messages of a folder or a file. A file that is cut short adds a notice."""
    for file in _storage_files(path):
        try:
            for message in _read_file(file, wanted):
                packed = message.data.startswith(ZSTD_MAGIC)  # `--compression-mode message`
                yield message._replace(data=_unzstd(message.data)) if packed else message
        except DAMAGE:
            notices.append(f"{file.name} is cut short or damaged; what comes before that was read")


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
    if len({re.sub(r"(_\d+)?\.\w+$", "", name) for name in found}) > 1:
        raise InputError(f"the folder holds several recordings; name one, such as {min(found)}")
    return [found[name] for name in sorted(found, key=lambda name: (len(name), name))]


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
