"""The clock_controller node: answers each joint state with commands. It knows only topics.

With `controller:=none` it sends no commands, and passes each state on with its targets.
"""

import time
from collections.abc import Mapping, Sequence
from time import monotonic

from builtin_interfaces.msg import Time
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.duration import Duration
from sensor_msgs.msg import JointState

from clock_control.build import build_control, revolutions
from clock_control.defaults import with_defaults, with_tracking
from clock_control.law.interpreter import Interpreter
from clock_control.law.loading import NO_LAW, load_law
from clock_control.law.settings import LAW_GAINS, NODE_SETTINGS, local_time, under
from clock_control.maths.control import Control
from clock_control.node.controller import UNIX_STAMPS, Controller, Stamps, shows_time, start_of_day
from clock_control.node.outputs import Outputs
from clock_control.node.targets import Targets
from clock_control.notices import control_notices
from clock_core.errors import unknown
from clock_core.machine.build import build_machine
from clock_core.machine.machine import Machine
from clock_core.maths.servo import rest_command
from clock_core.ros import topics
from clock_core.ros.node import Inbox, PolledNode
from clock_core.ros.parameters import LiveParameters, take_overrides
from clock_core.ros.process import interruptible
from clock_core.ros.wire import CommandFormat, Joints
from clock_core.settings.kinds import Value, seconds_of_day
from clock_core.settings.values import Settings, given_or

MAX_POSITION = 1e15  # a reading beyond this is no position
SURVEY_INTERVAL = 0.5  # s
PATIENCE = 3.0  # s without a simulator before the node says what it waits for
STOP_COPIES = 3  # of the last command, since a best-effort reader may miss one
STOP_INTERVAL = 0.01  # s between them
STOP_TIMEOUT = 1.0  # s for reliable readers to acknowledge them
SIMULATOR_FRAMES, HARDWARE = (topics.FREE_RUNNING_FRAME, topics.LOCKSTEP_FRAME), "hardware"

interruptible(load_law, Interpreter.__call__)


class ControllerNode(PolledNode):
    def __init__(
        self,
        parameters: Mapping[str, Value] | None = None,
        namespace: str = "",
        name: str = "clock_controller",
        machine: Machine | None = None,
    ) -> None:
        """`machine` is the one that the parameters describe, if this process has built it."""
        self._to_stop: set[str] = set()  # the joints on which our last command would stand
        super().__init__(name, parameters, namespace)
        self._stamp = 0  # of the latest state
        self._shown_start: str | None = None
        settings = self._read_settings()
        machine = machine or build_machine(with_tracking(settings))
        settings = self._settle(with_defaults(settings, machine))
        names = [coordinate.name for coordinate in machine.coordinates]
        driven = settings["joints"].split(",") if settings["joints"] else names
        for joint in set(driven) - set(names):
            raise unknown("driven joint", joint, names)
        self.controller = Controller(settings, machine, [names.index(joint) for joint in driven])
        # The joints that it aims, by their places in joint_states.
        self.slots = [j.slot for i in self.controller.own for j in machine.coordinates[i].joints]
        self._slot_of = {joint: slot for slot, joint in enumerate(machine.names)}
        self._efforts = [0.0] * len(machine.names)
        self._stamps, self._survey_at, self._patient_until = Stamps(), 0.0, monotonic() + PATIENCE
        self._last_state: Joints | None = None
        self._heard: Sequence[str] | None = None  # the names in that state
        self._source: str | None = None  # of that state: a simulator's frame, or HARDWARE
        self._second = -1  # of its stamp
        self._apply(settings)

        has_law = settings["controller"] != NO_LAW
        self._commands = has_law and self.create_publisher(JointState, topics.COMMANDS, 10)
        self._outputs = Outputs(self, self.controller, relays=not has_law)
        self._epochs = Inbox(self, Time, topics.EPOCH, self._on_epoch, topics.LATCHED)
        self._targets = Targets(self, self.controller, has_law)
        self._states = Inbox(self, JointState, topics.STATES, self._on_state)
        shown = [machine.names[slot] for slot in self.slots]
        shown = shown if settings["joints"] else [*machine.names, *machine.locked]
        LiveParameters(self, settings, shown, self._resolve, self._apply, self._settle)
        if gains := [settings.gain_name(field.name) for field in settings.law.gains]:
            descriptor = ParameterDescriptor(description="The law's gains.", read_only=True)
            self.declare_parameter(LAW_GAINS, gains, descriptor)
        for notice in control_notices(settings, machine, self.control):
            self.get_logger().warning(notice)

    @property
    def control(self) -> Control:
        return self.controller.control

    def poll(self, now: float) -> bool:
        if now >= self._survey_at:
            self._survey_at = now + SURVEY_INTERVAL
            for inbox in (self._states, *self._targets.inboxes):
                inbox.suit_writers()
            if now > self._patient_until and not self.count_publishers(self._states.topic):
                self._patient_until = float("inf")
                self.get_logger().info(
                    f"waiting for a simulator or a robot on {self._states.topic}"
                )
        return self._states.drain()

    def stop(self) -> None:
        """Stop each joint, since a drive keeps its last command, and wait for that to arrive.

        A position servo gets its measured position, and any other drive zero.
        """
        if not (self._to_stop and self._commands):
            return
        pairs = zip(self.controller.machine.coordinates, self.control.trackers, strict=True)
        # A joint with no usable state yet has had no command, and has no position to hold.
        moving = [(c, t.position) for c, t in pairs if c.name in self._to_stop and t.stamp >= 0]
        commands = [rest_command(coordinate.drive, position) for coordinate, position in moving]
        stop = CommandFormat([coordinate.info for coordinate, _ in moving]).pack(
            self._stamp, commands
        )
        self._to_stop.clear()
        for _ in range(STOP_COPIES if moving else 0):
            self._commands.publish(stop)
            time.sleep(STOP_INTERVAL)
        self._commands.wait_for_all_acked(Duration(seconds=STOP_TIMEOUT))

    def destroy_node(self) -> None:
        self.stop()
        if hasattr(self, "_targets"):  # Kilted also destroys a node whose constructor failed
            self._targets.close()
        super().destroy_node()

    def _read_settings(self) -> Settings:
        """The law comes first, since it declares its gains."""
        law = (
            {"controller": self.get_parameter("controller").value}
            if self.has_parameter("controller")
            else {}
        )
        if self.has_parameter(LAW_GAINS):  # from a parameter dump
            self.set_descriptor(LAW_GAINS, ParameterDescriptor(dynamic_typing=True))
            self.undeclare_parameter(LAW_GAINS)
        chosen = under(Settings(NODE_SETTINGS), law)
        return chosen.updated(take_overrides(self, chosen.declared.values()).given | chosen.given)

    def _on_state(self, state: Joints, _: object) -> None:
        self._epochs.drain()
        if state.name != self._heard:
            self._learn_layout(state.name)
        if not self.controller.served:
            return
        # Our simulator never stamps with Unix time, so another node has passed such a state on.
        is_ours = state.frame in SIMULATOR_FRAMES and state.stamp < UNIX_STAMPS
        if (source := state.frame if is_ours else HARDWARE) != self._source:
            self._change_source(source)
        if source != topics.LOCKSTEP_FRAME:  # which waits, and could take a zero for an answer
            self._to_stop.update(self._command_layout.names)
        self._targets.before_state(state.stamp)
        if not (self._is_repeat(state) or self._answer(state)):
            return
        if self._commands:
            self._commands.publish(self._command)
        self._outputs.publish(state)

    def _change_source(self, source: str) -> None:
        if source == HARDWARE:
            if self._source:
                self._targets.drop()  # they were meant for the simulator
            self.get_logger().info(
                "the states are not our simulator's, so offset:=auto is the pose at the first one",
                once=True,
            )
        self._source, self._last_state = source, None
        self._to_stop.clear()

    def _is_repeat(self, state: Joints) -> bool:
        """True if the last answer stands, so that the law's memory sees each state once."""
        last = self._last_state
        if last is None or state.stamp != last.stamp or state.name != last.name:
            return False
        # Hardware that stamps nothing must still take up a new target or gain while at rest.
        return tuple(state.position) == tuple(last.position) and not (
            self.controller.changed and not state.stamp
        )

    def _answer(self, state: Joints) -> bool:
        """Run the law on a state. False if the state is unusable."""
        control, positions, stamp = self.control, state.position, state.stamp
        for index, slot in self._inputs:
            if index >= len(positions) or not abs(positions[index]) < MAX_POSITION:
                name = self.controller.machine.names[slot]
                self.warn("state", f"ignored a state with no finite position for {name}")
                return False
            control.model.measured[slot] = positions[index]
        for index, slot in self._with_current:
            known = index < len(state.effort) and abs(state.effort[index]) < MAX_POSITION
            self._efforts[slot] = state.effort[index] if known else 0.0
        if stamp // 10**9 != self._second:
            self._second = stamp // 10**9
            start = start_of_day(stamp, self._start_time, self._started_at)
            for signal in control.signals:
                signal.start_time = start
        if not stamp and self._last_state and not self._last_state.stamp:
            self._on_second_zero_stamp(tuple(positions) == tuple(self._last_state.position))
        epoch = None if self._source == HARDWARE else self._stamps.epoch_at(stamp)
        commands = self.controller.answer(stamp, epoch, self._efforts)
        self._command = self._command_layout.pack(stamp, commands)
        self._stamp, self._last_state = stamp, state
        self._targets.after_state(stamp)
        return True

    def _on_second_zero_stamp(self, is_same: bool) -> None:
        if not is_same:
            self.warn("stamps", "states have no stamps, so references and trajectories stand still")
        elif self.control.model.joints[self.controller.served[0]].first:
            for tracker in self.control.trackers:
                tracker.stamp = -1  # a run that is paused at its start begins afresh

    def _learn_layout(self, names: Sequence[str]) -> None:
        """Find the coordinates that states with these names can serve, and their places there."""
        controller, machine = self.controller, self.controller.machine
        found = {self._slot_of[name]: i for i, name in enumerate(names) if name in self._slot_of}
        served, read = [], set()
        for i in controller.own:
            slots = controller.needs(i)
            if slots <= found.keys():
                served.append(i)
                read |= slots | {j.slot for j in machine.coordinates[i].joints if j.slot in found}
            elif self.control.trackers[i].slot in found:
                lacking = ", ".join(machine.names[slot] for slot in slots - found.keys())
                self.warn(
                    "layout", f"{controller.names[i]} cannot be driven: states lack {lacking}"
                )
        controller.serve(served)
        self._heard, self._inputs = names, [(found[slot], slot) for slot in read]
        with_current = {
            tracker.slot for tracker in self.control.trackers if tracker.amps_per_torque
        }
        self._with_current = [entry for entry in self._inputs if entry[1] in with_current]
        self._command_layout = CommandFormat([machine.coordinates[i].info for i in served])
        self._outputs.describe(names)

    def _on_epoch(self, message: Time, _: object) -> None:
        self._stamps.announced_epoch = topics.nanoseconds(message)

    def _settle(self, settings: Settings) -> Settings:
        """`start_time:=now` means that the hands are to show the local time at this moment."""
        if settings["start_time"] != "now":
            chosen = self._shown_start not in (None, settings["start_time"])
            return settings.updated({"started_at": None}) if chosen else settings
        ago = self._stamp / 1e9
        return settings.updated(
            {"start_time": local_time(ago), "started_at": max(time.time() - ago, 0)}
        )

    def _resolve(self, settings: Settings) -> dict[str, Value]:
        machine = self.controller.machine
        control = build_control(settings, machine)  # raises if they do not suit the law
        hands = revolutions(settings, [*machine.names, *machine.locked])
        shown: dict[str, Value] = {f"{joint}.revolution": turn for joint, turn in hands.items()}
        for signal in filter(shows_time, control.signals):  # other joints' depend on the pose found
            hand = machine.names[signal.slot]
            shown[f"{hand}.offset"] = given_or(settings.of(hand)["offset"], signal.offset)
        for joint, payload in zip(machine.names, machine.payloads, strict=True):
            shown[f"{joint}.payload_mass"] = payload.mass
        for coordinate in machine.coordinates:
            limit = settings.of(coordinate.name)["max_effort"]
            shown[f"{coordinate.name}.max_effort"] = given_or(limit, coordinate.info.command_limit)
        return shown

    def _apply(self, settings: Settings) -> None:
        self.controller.change(settings)
        self._shown_start = settings["start_time"]
        self._start_time = seconds_of_day(settings["start_time"])
        self._started_at: float | None = settings["started_at"]
        self._heard = None
        self._second = -1
