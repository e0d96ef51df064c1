"""Our bytes against rclpy's own."""

from hypothesis import given
from hypothesis import strategies as st
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import JointState
from std_msgs.msg import Header

from clock_core.ros.topics import to_stamp
from clock_core.ros.wire import Reader, WireFormat

text = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=9)
values = st.lists(st.floats(allow_nan=False), max_size=4)
contents = st.tuples(
    st.integers(0, 2 * 10**18), text, st.lists(text, max_size=4), values, values, values
)


def message_of(stamp, frame, names, position, velocity, effort):
    header = Header(stamp=to_stamp(stamp), frame_id=frame)
    return JointState(
        header=header, name=names, position=position, velocity=velocity, effort=effort
    )


@given(contents)
def test_rclpy_reads_what_we_pack_and_we_unpack_what_it_writes(content):
    stamp, frame, names, *columns = content
    layout = WireFormat(tuple(names), tuple(map(len, columns)), frame)
    assert deserialize_message(layout.pack(stamp, *columns), JointState) == message_of(*content)
    assert layout.unpack(serialize_message(message_of(*content))) == (
        stamp,
        *map(tuple, (names, *columns)),
        frame,
    )


@given(st.lists(contents, min_size=1, max_size=4))
def test_a_reader_follows_changing_layouts(series):
    reader = Reader()
    for content in [content for content in series for _ in range(2)]:
        stamp, *read, frame = reader.read(serialize_message(message_of(*content)))
        assert (stamp, frame, *map(list, read)) == content


def test_names_of_equal_length_are_not_confused():
    reader = Reader()
    for names in (["ab", "cd"], ["cd", "ab"]):
        assert list(reader.read(serialize_message(JointState(name=names))).name) == names
