"""The clock_controller node: answers each joint state with efforts. It knows only topics."""

import time
from collections.abc import Mapping, Sequence

from builtin_interfaces.msg import Time
from sensor_msgs.msg import JointState

from clock_control.maths.control import Control, control_axis
from clock_control.settings import JOINTS, SETTINGS, build_control, control_notices, local_time
from clock_core.errors import InputError, unknown
from clock_core.model.machine import build_machine
from clock_core.ros import topics
from clock_core.ros.inbox import Inbox
from clock_core.ros.node import PolledNode
from clock_core.ros.parameters import LiveParameters, take_overrides
from clock_core.ros.wire import Joints, Layout
from clock_core.settings.kinds import Value
from clock_core.settings.values import Settings

UNIX_STAMPS = 10**18  # ns; a stamp after 2001 is a date, not a simulator's time
MAX_ANGLE = 1e15  # rad; a reading beyond this is no angle
SURVEY_INTERVAL = 0.5  # s


class ControllerNode(PolledNode):
    def __init__(
        self,
        parameters: Mapping[str, Value] | None = None,
        namespace: str = "",
        name: str = "clock_controller",
    ) -> None:
        super().__init__(name, parameters, namespace)
        settings = take_overrides(self, [*SETTINGS, JOINTS])
        if settings["controller"] == "none":
            raise InputError("controller:=none means that this node is not started")
        self._stamp = 0  # of the latest state
        settings = self._settle(settings)
        machine = build_machine(settings)
        drives = {drive.name: drive for drive in machine.coordinates}
        self._driven = settings["joints"].split(",") if settings["joints"] else list(drives)
        for joint in set(self._driven) - set(drives):
            raise unknown("driven joint", joint, drives)
        self._robot, self._names = machine.robot, machine.names
        self._slots = {joint: slot for slot, joint in enumerate(machine.names)}
        own_drives = [drives[joint] for joint in self._driven]
        self.control = build_control(settings, machine, own_drives)
        self._heard: Sequence[str] | None = None  # the names in the last state
        self._epoch = self._announced_epoch = 0
        self._unix_epoch: int | None = None
        self._survey_at = 0.0

        self._commands = self.create_publisher(JointState, topics.COMMANDS, 10)
        self._reference = self.create_publisher(JointState, "~/reference", 10)
        self._error = self.create_publisher(JointState, "~/error", 10)
        self._epochs = Inbox(self, Time, topics.EPOCH, self._on_epoch, topics.LATCHED)
        self._targets = Inbox(self, JointState, topics.TARGETS, self._on_targets)
        self._states = Inbox(self, JointState, topics.STATES, self._on_state)
        own = [machine.names[joint.slot] for joint in self.control.joints]
        shown = own if settings["joints"] else [*machine.names, *machine.locked]
        LiveParameters(self, settings, shown, self._resolve, self._apply, self._settle)
        for notice in control_notices(self.control, own_drives):
            self.get_logger().warning(notice)

    def poll(self, now: float) -> bool:
        if now >= self._survey_at:
            self._survey_at = now + SURVEY_INTERVAL
            self._states.suit_writers()
            self._targets.suit_writers()
        return self._states.drain()

    def _on_state(self, state: Joints, _: object) -> None:
        self._epochs.drain()
        self._targets.drain()
        if state.name != self._heard:
            self._learn_layout(state.name)
        if not self._axes:
            return
        control, angles = self.control, state.position
        for index, slot in self._inputs:
            if index >= len(angles) or not abs(angles[index]) < MAX_ANGLE:
                self.warn(
                    "state", f"ignored a state with no finite position for {self._names[slot]}"
                )
                return
            control.measured[slot] = angles[index]
        stamp, epoch = state.stamp, self._epoch_at(state.stamp)
        self._stamp = stamp
        efforts = [control_axis(control, i, stamp, epoch) for i in self._axes]
        self._commands.publish(self._command.pack(stamp, (), (), efforts))
        if self._reference.get_subscription_count() or self._error.get_subscription_count():
            self._publish_plots(stamp)

    def _learn_layout(self, names: Sequence[str]) -> None:
        """Find the axes that states with these names can serve, and where their angles are."""
        control = self.control
        found = {self._slots[name]: i for i, name in enumerate(names) if name in self._slots}
        self._heard, self._axes, needed, plotted = names, [], set(), []
        for i, (loop, shape) in enumerate(zip(control.loops, control.shapes, strict=True)):
            motor = control.joints[loop.first].slot
            slots = {motor, shape.slot, shape.balance, loop.before, loop.after} - {-1}
            if slots <= found.keys():
                self._axes.append(i)
                needed |= slots
                plotted += [
                    j.slot for j in control.joints[loop.first : loop.last] if j.slot in found
                ]
            elif motor in found:
                lacking = ", ".join(self._names[slot] for slot in slots - found.keys())
                self.warn("layout", f"{self._driven[i]} cannot be driven: states lack {lacking}")
        self._inputs = [(found[slot], slot) for slot in needed.union(plotted)]
        self._plotted = sorted(plotted)
        self._command = Layout(tuple(self._driven[i] for i in self._axes), (0, 0, len(self._axes)))
        self._plot = Layout(
            tuple(self._names[slot] for slot in self._plotted), (len(plotted), 0, 0)
        )

    def _on_epoch(self, message: Time, _: object) -> None:
        self._announced_epoch = topics.nanoseconds(message)

    def _epoch_at(self, stamp: int) -> int:
        if stamp >= UNIX_STAMPS:
            offset = float(time.localtime(stamp // 10**9).tm_gmtoff)
            for shape in self.control.shapes:
                shape.start_time = offset
            self._unix_epoch = min(self._unix_epoch or stamp, stamp)
            return self._unix_epoch
        if self._announced_epoch <= stamp:
            self._epoch = self._announced_epoch
        return self._epoch if self._epoch <= stamp else 0

    def _on_targets(self, message: Joints, _: object) -> None:
        """Positions replace the named joints' references. A message with no names restores all."""
        topic, names, angles = self._targets.topic, message.name, message.position
        rates = message.velocity or [0.0] * len(names)
        if not self.accepts(topic, names, self._names, position=angles, velocity=rates):
            return
        targets = dict(zip(names, zip(angles, rates, strict=True), strict=True))
        for loop in self.control.loops:
            loop.overridden = loop.overridden and bool(names)
            for joint in self.control.joints[loop.first : loop.last]:
                if target := targets.get(self._names[joint.slot]):
                    loop.overridden = True
                    loop.override_angle = (target[0] - joint.offset) / joint.ratio
                    loop.override_rate = target[1] / joint.ratio

    def _publish_plots(self, stamp: int) -> None:
        references = [self.control.references[slot] for slot in self._plotted]
        errors = [self.control.references[s] - self.control.measured[s] for s in self._plotted]
        self._reference.publish(self._plot.pack(stamp, references, (), ()))
        self._error.publish(self._plot.pack(stamp, errors, (), ()))

    def _settle(self, settings: Settings) -> Settings:
        """`start_time:=now` means that the hands are to show the local time at this moment."""
        if settings["start_time"] != "now":
            return settings
        return settings.updated({"start_time": local_time(self._stamp / 1e9)})

    def _build(self, settings: Settings) -> Control:
        machine = build_machine(settings, self._robot)
        drives = {drive.name: drive for drive in machine.coordinates}
        return build_control(settings, machine, [drives[joint] for joint in self._driven])

    def _resolve(self, settings: Settings) -> dict[str, Value]:
        gains = zip(self._driven, self._build(settings).gains, strict=True)
        return {f"{joint}.max_effort": own.max_effort for joint, own in gains}

    def _apply(self, settings: Settings) -> None:
        fresh = self._build(settings)
        self.control = self.control._replace(gains=fresh.gains, shapes=fresh.shapes)
        self._heard = None
