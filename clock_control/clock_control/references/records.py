"""What a reference is made from: its settings, and how far a coordinate has got."""

from dataclasses import dataclass

from clock_core.compiling.records import Index

Motion = tuple[float, float, float]  # a value, and its first and second derivatives


@dataclass(slots=True)
class Signal:
    """One coordinate's reference. Fields without a comment are the settings of the same names."""

    reference: int  # a place in REFERENCES
    tracks_velocity: bool
    is_command: bool  # the law passes it on as it is, so nothing is aimed at
    is_idle: bool  # no motor aims at it, and the user gave the joint no reference of its own
    slot: Index  # of the joint that follows the reference
    ratio: float  # from the coordinate to that joint
    ratio_offset: float
    cos_bend: float  # of a Hooke's joint on the way that is to be corrected for; otherwise 1
    bend_ratio: float  # from the coordinate to that Hooke's joint
    bend_offset: float
    balance: int  # the slot of the oscillator whose beats are counted, or −1
    start_time: float  # seconds since midnight at stamp 0
    revolution: float
    offset: float
    amplitude: float
    rate: float
    frequency: float
    final_frequency: float
    sweep_time: float
    step_time: float
    tick: float
    cam_rise: float
    cam_return: float


@dataclass(slots=True)
class Tracker:
    """What the controller remembers about one coordinate, apart from its law's memory."""

    first: Index  # its slice of the model's joints
    last: Index
    slot: Index  # its place in joint_states
    amps_per_torque: float  # 0 on a torque drive
    period: float  # the latest time between two states
    stamp: int = -1  # of the latest state [ns]
    elapsed: float = 0.0  # since the start or the last reset
    position: float = 0.0
    command: float = 0.0  # the answer to the latest state
    travel: float = 0.0  # where a speed reference will have led by the next state
    overridden: bool = False  # joint_targets has replaced the reference with the next two
    override_position: float = 0.0
    override_velocity: float = 0.0
    turns: float = 0.0  # whole turns between the time's angle and the hand
    beats: int = -1  # −1 until counting starts
    balance_was_below: bool = False
