"""The clock_sim node: the plant and its topics, driven by the lockstep state machine."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from time import monotonic, sleep
from typing import Any

from sensor_msgs.msg import JointState

from clock_core.errors import InputError
from clock_core.machine.build import build_machine
from clock_core.machine.machine import Machine
from clock_core.maths.drive import limit_under, motor_torque
from clock_core.ros import topics
from clock_core.ros.node import Inbox, PolledNode
from clock_core.ros.parameters import LiveParameters, take_overrides
from clock_core.ros.wire import Joints
from clock_core.settings.kinds import Value
from clock_core.settings.values import Settings
from clock_sim.lockstep.answers import Command
from clock_sim.lockstep.graph import Graph
from clock_sim.lockstep.interface import NODE_SETTINGS, Fault, Pacer, Rules, in_lockstep
from clock_sim.lockstep.state_machine import AWAITING, FINISHED, LONG_WAIT, Lockstep
from clock_sim.node.claim import claim_topics
from clock_sim.node.commands import Commands
from clock_sim.node.diagnostics import WALL_CLOCK_STAMPS, Diagnostics, TimeAdvice
from clock_sim.node.discovery import GraphReader
from clock_sim.node.outputs import Outputs, offer_services
from clock_sim.plant.build import build_plant, runaway_error
from clock_sim.plant.period import move, restart, sense

UPKEEP_INTERVAL = 0.25  # s
STATE_LEAD = 0.002  # s for a state to reach a timer-driven controller before its time does


class SimNode(PolledNode):
    def __init__(
        self,
        parameters: Mapping[str, Value] | None = None,
        namespace: str = "",
        machine: Machine | None = None,
    ) -> None:
        """`machine` is the one that the parameters describe, if this process has built it."""
        super().__init__("clock_sim", parameters, namespace)
        created_at = monotonic()
        settings = take_overrides(self, NODE_SETTINGS)
        self._states_topic = self.resolve_topic_name(topics.STATES)
        self._claim = claim_topics(self._states_topic)
        self.machine = machine = machine or build_machine(settings)
        self.plant = build_plant(settings, machine)
        self.on_period: Callable[[], None] | None = None  # sees each state with its effort
        # Returns once the controller has handled all that it was sent. ROS keeps no order between
        # topics, so only with this does each state have a set place beside its time on /clock.
        self.barrier: Callable[[], bool] | None = None
        self._tick = 0  # periods since the last reset
        self._sensed, self._announced = True, False
        self._upkeep_at, self._upkeep_stamp, self._time_at = 0.0, -1, math.inf
        self._advice = TimeAdvice(self)

        self.commands = Commands(
            self, machine, self.plant, settings["command_timeout"], self._receive
        )
        self._pushes = Inbox(self, JointState, topics.DISTURBANCE, self._on_disturbance)
        self._outputs = Outputs(self, machine, self.plant, in_lockstep(settings))
        self._graph = GraphReader(self, [inbox.topic for inbox in self.commands.inboxes])
        self.lockstep = Lockstep(
            self, self._rules(settings), self.commands.driven, settings["speed"], created_at
        )
        self.lockstep.paused = settings["paused"]
        # ros2_control sends NaN until it is active, and for a joint that no controller has.
        self.commands.quiet = self.commands.allows_no_goal = settings["timer_driven"]
        self._diagnostics = Diagnostics(self, self.commands, machine.period_ns, monotonic())
        sense(self.plant, 0)
        offer_services(self, self.lockstep)
        LiveParameters(
            self, settings, [*machine.names, *machine.locked], self._resolve, self._apply
        )
        for notice in machine.notices:
            self.get_logger().warning(notice)

    def _rules(self, settings: Settings) -> Rules:
        period_ns = self.machine.period_ns
        command_topics = " or ".join(inbox.topic for inbox in self.commands.inboxes)
        return Rules(
            period_ns,
            duration_ns=self.machine.periods_in(settings["duration"]) * period_ns or math.inf,
            lockstep=in_lockstep(settings),
            drivers=settings["drivers"],
            repeatable=settings["repeatable"],
            timer_driven=settings["timer_driven"],
            answer_timeout=settings["answer_timeout"],
            driver_duties=f"reads {self._states_topic} or observations, "
            f"and publishes on {command_topics}",
        )

    @property
    def stamp(self) -> int:
        """Of the current state [ns]."""
        return self.lockstep.stamp

    @property
    def epoch(self) -> int:
        """The stamp of the first state since the last reset [ns]."""
        return self.lockstep.epoch

    @property
    def elapsed(self) -> float:
        """Simulated seconds since the run began, which is at stamp 0 unless it is timer-driven."""
        return (self.lockstep.stamp - self.lockstep.start) / 1e9

    def poll(self, now: float) -> bool:
        lockstep = self.lockstep
        if now >= self._time_at:
            self._time_at = math.inf
            if self.barrier:
                self.barrier()
            self._outputs.publish_time()
        busy = self.commands.drain()
        if (
            self.barrier
            and lockstep.rules.timer_driven
            and lockstep.phase is AWAITING
            and not lockstep.answers.owed
        ):
            self.barrier()  # a timer that fires twice must not answer the next state
            self.commands.drain()
        busy |= lockstep.poll(now)
        if now >= self._upkeep_at:
            self._upkeep(now)
        if lockstep.phase is FINISHED:
            self.finished = True
            self._outputs.flush()
        return busy

    def wake_at(self) -> float:
        return min(self.lockstep.wake_at(), self._upkeep_at, self._time_at)

    def interrupted(self) -> None:
        """A run has failed if it is stopped after a takeover, or early with a silent controller."""
        lockstep = self.lockstep
        if joint := lockstep.unresolved_takeover(monotonic()):
            raise InputError(
                f"two controllers drove {joint} ({', '.join(lockstep.delivery.graph.writers)}): "
                "one took over from another that had not left when the run was stopped"
            )
        if lockstep.rules.duration_ns == math.inf:
            return
        # The built-in controller gets the same Ctrl-C, so only an earlier silence counts for it.
        outside = lockstep.engaged and not lockstep.rules.repeatable
        while outside and lockstep.awaited() and not lockstep.waiting_for(monotonic()):
            sleep(LONG_WAIT / 100)
            self.commands.drain()
        stopped = f"stopped at {self.elapsed:g} s of {lockstep.rules.duration_ns / 1e9:g} s"
        if who := lockstep.waiting_for(monotonic()):
            raise InputError(f"{stopped}, while waiting for {who}")
        self.get_logger().info(stopped)

    def postpone(self) -> None:
        """Let a period pass on /clock and begin the run then, for a timer that has not answered."""
        self._outputs.set_time(self.stamp)
        self.lockstep.postpone()
        self.commands.quiet = True

    def destroy_node(self) -> None:
        super().destroy_node()
        if hasattr(self, "_claim"):  # Kilted also destroys a node whose constructor failed
            self._claim.close()

    # The state machine's Simulator

    def look(self) -> Graph:
        for inbox in self.commands.inboxes:
            inbox.suit_writers()
        return self._graph.graph()

    def send(self, stamp: int) -> None:
        if not self._announced:
            self._announce()
        rules = self.lockstep.rules
        if not self._tick and rules.lockstep and not rules.repeatable:
            self._advice.greet_drivers(self.lockstep.delivery.graph)
        if not self._sensed:
            sense(self.plant, self._tick)
            self._sensed = True
        if rules.timer_driven:
            if self._time_at < math.inf:  # the state before has yet to have its time
                self._outputs.publish_time()
            lead = min(STATE_LEAD, rules.period_ns / 4e9)
            self._time_at = 0.0 if self.barrier else monotonic() + lead
        elif self.barrier and self._outputs.time_is_read():
            self._outputs.set_time(stamp)
            self._outputs.publish_time()
            self.barrier()
        self._outputs.publish_state(stamp, with_time=not (rules.timer_driven or self.barrier))

    def move(self, unanswered: Collection[str]) -> None:
        self._pushes.drain()
        self.commands.quiet = False
        self.commands.close_period(unanswered)
        runaway = move(self.plant, self._tick)
        if runaway >= 0:
            raise runaway_error(self.machine.coordinates[runaway].name, self.elapsed)
        if self.on_period:
            self.on_period()
        self._tick += 1
        self._sensed = False

    def restart(self, epoch: int) -> None:
        restart(self.plant)
        self._tick, self._sensed, self.commands.quiet = 0, False, False
        self._outputs.publish_epoch(epoch)

    def reject(self, fault: Fault, topic: str, reason: str) -> None:
        self.commands.reject(fault, topic, reason)

    def _receive(self, command: Command, now: float) -> Collection[str]:
        if command.stamp >= WALL_CLOCK_STAMPS and self.lockstep.rules.lockstep:
            self._advice.wall_clock_stamp(command.topic)
        return self.lockstep.receive(command, now)

    def _announce(self) -> None:
        """Publish for the first time, now that discovery has had time to show another simulator."""
        self._graph.refuse_second_simulator()
        self._announced = True
        self._outputs.publish_description()
        self._outputs.publish_epoch(self.epoch)

    def _upkeep(self, now: float) -> None:
        lockstep, graph = self.lockstep, self.lockstep.delivery.graph
        self._upkeep_at = now + UPKEEP_INTERVAL
        self._pushes.suit_writers()
        if not self._announced and now < lockstep.found_at:
            self._upkeep_at = lockstep.found_at
            return
        if not self._announced:
            self._announce()
        if self.stamp == self._upkeep_stamp and self._time_at == math.inf:
            self._outputs.publish_time()  # for a node that joins while the run stands still
            self._outputs.publish_sample()
        self._upkeep_stamp = self.stamp
        self._diagnostics.report(now, self.stamp, lockstep.paused, lockstep.waiting_for(now))
        if graph.rivals:
            others = ", ".join(graph.rivals)
            self.warn("rivals", f"{others} also publishes {self._states_topic}; use a namespace")

    def _on_disturbance(self, message: Joints, _: object) -> None:
        names = self.machine.names
        if not self.accepts(self._pushes.topic, message.name, names, effort=message.effort):
            return
        torques = dict(zip(message.name, message.effort, strict=True))
        for joint in self.plant.joints:
            joint.disturbance = torques.get(names[joint.slot], joint.disturbance)

    def _motors(self, settings: Settings) -> Iterator[tuple[str, float, Mapping[str, Any]]]:
        """Each coordinate's name, its URDF's effort, and its settings."""
        for name in (coordinate.name for coordinate in self.machine.coordinates):
            yield name, self.machine.robot.joints[name].effort, settings.of(name)

    def _resolve(self, settings: Settings) -> dict[str, Value]:
        lockstep = self.lockstep.rules.lockstep
        if settings["speed"] == 0 and not lockstep:
            raise InputError("speed 0 needs lockstep, and this run started without it")
        limits = {
            f"{name}.motor_torque": motor_torque(effort, values)
            for name, effort, values in self._motors(settings)
        }
        payloads = zip(self.machine.names, self.machine.payloads, strict=True)
        masses = {f"{name}.payload_mass": payload.mass for name, payload in payloads}
        return {"lockstep": lockstep, **limits, **masses}

    def _apply(self, settings: Settings) -> None:
        motors = zip(self.plant.coordinates, self._motors(settings), strict=True)
        for motor, (name, effort, values) in motors:
            if (limit := limit_under(motor, effort, values)) > motor.input_limit:
                self.get_logger().info(
                    f"{name} has a stronger motor now; a controller uses it once its own "
                    "limit, such as max_effort, is raised too"
                )
            motor.input_limit = limit
        self.commands.limits_changed()
        lockstep = self.lockstep
        lockstep.answers.set_driven(self.commands.driven)
        if settings["paused"] != lockstep.paused:
            (lockstep.pause if settings["paused"] else lockstep.resume)()
        if settings["speed"] != lockstep.pacer.speed:
            lockstep.pacer = Pacer(settings["speed"], self.machine.period_ns)
