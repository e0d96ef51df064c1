"""Logs in other formats than CSV, and logs in several files."""

import json
import pickle

import numpy as np
import polars as pl
import pytest
from scipy.io import savemat

from clock_lab import InputError
from clock_lab.logs import formats
from clock_lab.logs.reading import read_log
from recordings import csv_text

TIME = np.arange(200) / 100
ANGLE, TORQUE = np.sin(TIME), np.cos(TIME)
PLAIN = {"time": TIME, "position": ANGLE, "torque": TORQUE}
ROWS = read_log(PLAIN).rows
BOTH = np.column_stack([ANGLE, -ANGLE])


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    writers = {
        ".csv": lambda file: file.write(csv_text(content).encode()),
        ".mat": lambda file: savemat(file, content, do_compression=True),
        ".npz": lambda file: np.savez_compressed(file, **content),
        ".json": lambda file: file.write(json.dumps(content, default=np.ndarray.tolist).encode()),
        ".parquet": lambda file: pl.DataFrame(content).write_parquet(file),
    }
    with path.open("wb") as file:
        writers[path.suffix.lower()](file)
    return path


def is_plain(trace):
    return np.array_equal(trace.rows, ROWS, equal_nan=True)


@pytest.mark.parametrize("name", ["a.mat", "a.npz", "a.json", "a.parquet", "A.MAT", "a+b.csv"])
def test_each_format_gives_the_same_samples(tmp_path, name):
    assert is_plain(read_log(write(tmp_path / name, PLAIN)))


@pytest.mark.parametrize("name", ["a.mat", "a.npz", "a.json"])
def test_a_matrix_gives_columns_and_what_has_another_length_is_ignored(tmp_path, name):
    content = {"table": np.ones(5000), "kp": 3, "t": TIME[:, None], "q": BOTH, "tau": 2 * BOTH.T}
    trace = read_log(write(tmp_path / name, content))
    assert trace.joints == ["joint0", "joint1"]
    assert np.array_equal([trace["joint1.position"], trace["joint0.effort"]], [-ANGLE, 2 * ANGLE])
    assert trace.notices == ["ignored, as not columns of 200 rows: 'table'"]


def test_a_matlab_structure_is_read(tmp_path):
    assert is_plain(read_log(write(tmp_path / "a.mat", {"run": PLAIN})))


def test_nothing_is_unpickled(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    assert is_plain(read_log(write(tmp_path / "a.npz", PLAIN | {"config": Trap()})))
    (tmp_path / "b.npz").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(InputError, match=r"not a readable \.npz"):
        read_log(tmp_path / "b.npz")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "content",
    [
        pl.DataFrame(PLAIN).to_dicts(),
        {"mass": 1, "time": "noon", "entries": pl.DataFrame(PLAIN).to_dicts()},
        {name: dict(enumerate(values)) for name, values in PLAIN.items()},
    ],
    ids=["records", "beside_scalars", "pandas"],
)
def test_json_comes_in_several_forms(tmp_path, content):
    assert is_plain(read_log(write(tmp_path / "a.json", content)))


def test_a_servos_supply_and_load_are_no_command(tmp_path):
    columns = {"timestamp": TIME, "position": ANGLE, "goal_position": TORQUE}
    entries = pl.DataFrame(columns | {"load": 5, "input_volts": 12.4, "torque_enable": True})
    trace = read_log(write(tmp_path / "a.json", {"kp": 32, "entries": entries.to_dicts()}))
    assert np.array_equal(trace["joint.reference"], TORQUE)
    assert np.isnan(trace["joint.effort"]).all()
    assert trace.extra_columns == []


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        *((f"a{s}", b"\xff\x00junk" * 99, f"not a readable {s} file") for s in formats.READERS),
        ("a.xlsx", np.random.default_rng(0).bytes(9999), r"CSV in UTF-8, \.mat, \.npz"),
        ("a.mat", b"MATLAB 7.3".ljust(124) + b"\0\2IM", "-v7"),
        ("a.json", b'{"a": [{"t": 0}], "b": [{"t": 0}]}', "several lists of records"),
        ("a.json", b"[1, 2]", "neither"),
        ("a.json", b'{"a": 1}', "no column"),
    ],
    ids=range(9),
)
def test_a_file_that_is_no_log_gets_one_line(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause) as refused:
        read_log(tmp_path / name)
    assert str(refused.value).isprintable()


@pytest.mark.parametrize("suffix", [".csv", *formats.READERS])
def test_the_limit_is_on_what_a_file_unpacks_to(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(formats, "MAX_MEGABYTES", 0.1)
    with pytest.raises(InputError, match=r"limit of 0\.1 MB"):
        read_log(write(tmp_path / f"a{suffix}", dict.fromkeys(PLAIN, np.zeros(20_000))))


def lerobot_file(root, episodes=0):
    content = {"action": 2 * BOTH, "observation.state": BOTH.tolist(), "timestamp": TIME}
    return write(root / "data/chunk-000/a.parquet", content | {"episode_index": episodes})


@pytest.mark.parametrize(
    ("names", "joint"),
    [(["pan.pos", "lift.pos"], "lift"), ({"motors": ["pan", "lift"]}, "lift"), (None, "joint1")],
)
def test_a_lerobot_episode_needs_its_unit_and_takes_its_names(tmp_path, names, joint):
    if names:
        features = {"action": {"names": names}, "observation.state": {"names": names}}
        write(tmp_path / "meta/info.json", {"features": features})
    with pytest.raises(InputError, match=r"no unit.*--columns position=:deg"):
        read_log(lerobot_file(tmp_path))
    trace = read_log(lerobot_file(tmp_path), columns="position=:deg")
    assert trace[f"{joint}.position"] == pytest.approx(-np.radians(ANGLE))
    assert trace[f"{joint}.reference"] == pytest.approx(-2 * np.radians(ANGLE))


def test_one_of_several_episodes_must_be_chosen(tmp_path):
    file = lerobot_file(tmp_path, np.arange(200) // 100)
    with pytest.raises(InputError, match=r"2 episodes.*episode=0"):
        read_log(file, columns="position=:rad")
    trace = read_log(file, columns="position=:rad,episode=1")
    assert np.array_equal(trace["joint0.position"], ANGLE[100:])
    with pytest.raises(InputError, match="needs a LeRobot file"):
        read_log(PLAIN, columns="episode=1")


def joined(tmp_path, first, second, suffix=".csv", **options):
    files = write(tmp_path / "c++/a.csv", first), write(tmp_path / f"b{suffix}", second)
    return read_log("+".join(map(str, files)), **options)


@pytest.mark.parametrize("suffix", [".csv", ".npz"])
@pytest.mark.parametrize(
    ("first", "second", "columns"),
    [
        ({"t": TIME, "position": ANGLE}, {"time": TIME, "torque": TORQUE}, None),
        ({k: v[90:] for k, v in PLAIN.items()}, {k: v[:90] for k, v in PLAIN.items()}, None),
        ({"position": ANGLE}, {"torque": TORQUE}, "time=100Hz"),
    ],
    ids=["columns", "stretches", "no_time"],
)
def test_parts_of_a_log_are_joined(tmp_path, first, second, columns, suffix):
    trace = joined(tmp_path, first, second, suffix, columns=columns)
    assert is_plain(trace)
    assert trace.skipped_rows == 0


def test_parts_may_be_sampled_at_different_times(tmp_path):
    trace = joined(tmp_path, {"t": TIME, "q": ANGLE}, {"t": TIME[::2] + 0.003, "tau": TORQUE[::2]})
    sampled = ~np.isnan(trace["joint.position"])
    assert np.array_equal(trace["joint.position"][sampled], ANGLE)
    assert np.array_equal(trace["joint.effort"][sampled][1::2], TORQUE[::2])


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ({"t": TIME, "q": TORQUE}, "same column for the same times"),
        ({"t": TIME + 50, "tau": TORQUE}, "do not overlap"),
        ({"t_ms": 1000 * TIME, "tau": TORQUE}, "same unit"),
        ({"t": TIME % 1, "tau": TORQUE}, r"b\.csv: time jumps back"),
        ({"t": TIME, "heat": TORQUE}, "none of its columns"),
    ],
)
def test_files_that_are_not_parts_of_one_log_are_refused(tmp_path, second, cause):
    with pytest.raises(InputError, match=cause):
        joined(tmp_path, {"t": TIME, "q": ANGLE}, second)


def test_a_missing_part_is_named(tmp_path):
    with pytest.raises(InputError, match=r"there is no 'absent\.csv'"):
        read_log(f"{write(tmp_path / 'a.csv', PLAIN)}+absent.csv")
