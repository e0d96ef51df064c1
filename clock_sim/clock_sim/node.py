"""The clock_sim node: publishes a state, takes the answer, waits for the wall clock, and moves."""

import math
from collections.abc import Callable, Mapping
from time import monotonic

from rclpy.parameter import Parameter
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger

from clock_core.errors import InputError
from clock_core.model.machine import build_machine, motor_limit
from clock_core.ros import topics
from clock_core.ros.inbox import Inbox
from clock_core.ros.node import PolledNode
from clock_core.ros.parameters import LiveParameters, take_overrides
from clock_core.ros.wire import Joints
from clock_core.settings.kinds import Value
from clock_core.settings.values import Settings
from clock_sim.build import build_plant, runaway_error
from clock_sim.diagnostics import Diagnostics
from clock_sim.lockstep.commands import Commands
from clock_sim.lockstep.intake import Intake
from clock_sim.maths.plant import move, restart, sense
from clock_sim.outputs import Outputs
from clock_sim.pacing import Pacer
from clock_sim.settings.run import REPEATABLE, SETTINGS, count_periods, in_lockstep

DISCOVERY_TIME = 0.12  # s until nodes that were there first have found us; Fast DDS takes 0.1
EPOCH_LEAD = 0.1  # s between an epoch and its state; two topics have no order of their own
SURVEY_INTERVAL, EAGER_INTERVAL = 0.25, 0.05  # s between looks at the graph, with a driver or none
LONG_WAIT = 1.0  # s after which a wait is reported


class SimNode(PolledNode):
    def __init__(self, parameters: Mapping[str, Value] | None = None, namespace: str = "") -> None:
        super().__init__("clock_sim", parameters, namespace)
        found_at = monotonic() + DISCOVERY_TIME
        settings = take_overrides(self, [*SETTINGS, REPEATABLE])
        self.machine = machine = build_machine(settings)
        self.plant = build_plant(settings, machine)
        self.stamp = self.epoch = 0  # of the current state, and of the last reset [ns]
        self.paused: bool = settings["paused"]
        self.on_period: Callable[[], None] | None = None  # sees each state with its effort
        self._lockstep = in_lockstep(settings)
        self._repeatable = settings["repeatable"] or not self._lockstep
        self._end = count_periods(settings["duration"], machine) * machine.period_ns or math.inf
        self._timeout_periods = settings["command_timeout"] * 1e9 / machine.period_ns
        self._tick = 0
        self._single_steps = 0
        self._resetting = False
        self._sent_at: float | None = None  # None until the current state has gone out
        self._survey_at = self._wake_at = 0.0

        self._commands = Commands(machine, self.plant.coordinates, self.warn)
        self._intake = Intake(self, self._commands, self._lockstep, settings["drivers"])
        self._audience = self._intake.audience
        self._pushes = Inbox(self, JointState, topics.DISTURBANCE, self._on_disturbance)
        self._outputs = Outputs(self, machine, self.plant)
        self._pacer = Pacer(settings["speed"], machine.period_ns)
        self._diagnostics = Diagnostics(self, self._commands, machine.period_ns, monotonic())
        self._begin_epoch(found_at)
        for action in (self.pause, self.resume, self.step, self.reset):
            self._offer(action)
        LiveParameters(
            self, settings, [*machine.names, *machine.locked], self._resolve, self._apply
        )
        for notice in machine.notices():
            self.get_logger().warning(notice)

    def pause(self) -> str:
        self.paused, self._single_steps = True, 0
        return f"paused at {self.stamp / 1e9:g} s"

    def resume(self) -> str:
        if self.paused:
            self._pacer.release()
        self.paused, self._single_steps, self._survey_at = False, 0, 0.0
        return f"running from {self.stamp / 1e9:g} s"

    def step(self) -> str:
        self.paused, self._survey_at = True, 0.0
        self._single_steps += 1
        return f"stepping to {(self.stamp + self._single_steps * self.machine.period_ns) / 1e9:g} s"

    def reset(self) -> str:
        """Restart once the current state is answered, so that no old answer meets the new state."""
        if self.stamp == 0 and not self._audience.engaged and self._lockstep:
            return "already at the initial state"
        self._resetting, self._survey_at = True, 0.0
        return f"the initial state follows at {(self.stamp + self.machine.period_ns) / 1e9:g} s"

    def _offer(self, action: Callable[[], str]) -> None:
        def serve(_: Trigger.Request, __: Trigger.Response) -> Trigger.Response:
            message, waiting_for = action(), self.waiting_for(monotonic())
            if self.get_parameter("paused").value != self.paused:
                self.set_parameters([Parameter("paused", value=self.paused)])
            message += f"; still waiting for {waiting_for}" if waiting_for else ""
            return Trigger.Response(success=True, message=message)

        self.create_service(Trigger, f"clock_sim/{action.__name__}", serve)

    def poll(self, now: float) -> bool:
        busy = self._intake.drain()
        if now >= self._survey_at:
            self._survey(now)
        self._wake_at = self._next_move(now)
        if now < self._wake_at:
            self.paced = self._wake_at < math.inf and not self._commands.awaited
            return busy
        if self._sent_at is not None:
            self._move(now)
        if not self.finished and now >= self._not_before:
            self._send(now)
        return True

    def wake_at(self) -> float:
        return min(self._wake_at, self._survey_at)

    def _next_move(self, now: float) -> float:
        """When the current state is to be sent or, once it has been, to be left."""
        if self._lockstep and self._commands.driven and not self._audience.engaged:
            return math.inf  # the survey sends the first state
        if self._sent_at is None:
            return self._not_before
        awaited = self._commands.awaited
        if awaited and self._lockstep:
            return 0.0 if self._resetting and self._audience.missing() else math.inf
        if self._resetting or self._single_steps or (self.stamp >= self._end and not awaited):
            return self._sent_at + self._pacer.patience() if awaited else 0.0
        if self.paused:
            return math.inf
        due = self._pacer.due(now, self.stamp)
        return max(due, self._sent_at + self._pacer.patience()) if awaited else due

    def _move(self, now: float) -> None:
        self._pushes.drain()
        self._intake.stamp = None
        self._commands.close_period(self._timeout_periods)
        runaway = move(self.plant, self._tick)
        if runaway >= 0:
            raise runaway_error(self.machine.coordinates[runaway].name, self.stamp / 1e9)
        if self.on_period:
            self.on_period()
        if self.stamp >= self._end:
            self.finished = True
            self._outputs.flush()
            return
        self.stamp += self.machine.period_ns
        if self._resetting:
            restart(self.plant)
            self._begin_epoch(now + EPOCH_LEAD)
        else:
            self._single_steps = max(self._single_steps - 1, 0)
            self._tick += 1
            sense(self.plant, self._tick)
            self._sent_at = None

    def _begin_epoch(self, not_before: float) -> None:
        self._tick, self._resetting, self._sent_at, self._not_before = 0, False, None, not_before
        self.epoch = self.stamp
        sense(self.plant, 0)
        self._outputs.publish_epoch(self.stamp)

    def _send(self, now: float) -> None:
        if self._sent_at is None:
            self._intake.stamp = self.stamp
        else:
            self._intake.state_repeated()
        self._sent_at = now
        self._outputs.publish_state(self.stamp)
        self._audience.state_sent()

    def _survey(self, now: float) -> None:
        """Look at who is there: serve newcomers, and report waits and clashes."""
        self._survey_at = now + (SURVEY_INTERVAL if self._audience.engaged else EAGER_INTERVAL)
        self._audience.survey(now)
        self._pushes.suit_writers()
        if now < self._not_before:
            self._survey_at = self._not_before
        else:
            self._serve_newcomers(now)
        waiting_for = self.waiting_for(now)
        if waiting_for:
            self.warn("waiting", f"at {self.stamp / 1e9:g} s, waiting for {waiting_for}")
        self._diagnostics.report(now, self.stamp, self.paused, waiting_for)
        self._intake.report_clashes()
        if (count := self.count_publishers(self._outputs.topic)) > 1:
            self.warn(
                "twin",
                f"{count} nodes publish {self._outputs.topic}; if another simulator is running, "
                "stop it or give each a namespace",
            )

    def _serve_newcomers(self, now: float) -> None:
        audience, awaited = self._audience, self._lockstep and self._commands.awaited
        if awaited and audience.driver_needs_state(now):
            if audience.some_driver_has_state():
                self.warn(
                    "repeat",
                    f"the state at {self.stamp / 1e9:g} s goes out again for a controller that has "
                    "not answered it; one with memory may see it twice",
                )
            self._commands.forget_origins()
            self._pacer.release()
            self._send(now)
            return
        # An answer that is on its way could not be told from the answer to a repeat.
        idle = self._sent_at is None or now - self._sent_at > LONG_WAIT
        if idle and audience.viewer_needs_state(now, self._repeatable and not awaited):
            self._send(now)

    def waiting_for(self, now: float) -> str:
        """Whom lockstep has been waiting for, if that has lasted a while."""
        audience = self._audience
        since = self._sent_at if audience.engaged and self._sent_at else self._not_before
        if not (self._lockstep and self._commands.awaited) or now - since < LONG_WAIT:
            return ""
        if audience.missing() or audience.unserved_driver():
            return audience.missing()
        joints, writers = ", ".join(sorted(self._commands.awaited)), ", ".join(audience.writers)
        hint = "; answer from the state's callback, as simulated time stands still until then"
        return f"a command for {joints} from {writers}{hint * audience.sole_driver_reads_clock}"

    def _on_disturbance(self, message: Joints, _: object) -> None:
        names = self.machine.names
        if not self.accepts(self._pushes.topic, message.name, names, effort=message.effort):
            return
        torques = dict(zip(message.name, message.effort, strict=True))
        for joint in self.plant.joints:
            joint.disturbance = torques.get(names[joint.slot], joint.disturbance)

    def _limits(self, settings: Settings) -> dict[str, float]:
        joints = self.machine.robot.joints
        names = (drive.name for drive in self.machine.coordinates)
        return {name: motor_limit(joints[name], settings.of(name)) for name in names}

    def _resolve(self, settings: Settings) -> dict[str, Value]:
        if settings["speed"] == 0 and not self._lockstep:
            raise InputError("speed 0 needs lockstep, and this run started without it")
        limits = {f"{name}.motor_torque": limit for name, limit in self._limits(settings).items()}
        return {"lockstep": self._lockstep, **limits}

    def _apply(self, settings: Settings) -> None:
        limits = self._limits(settings).items()
        for motor, (name, limit) in zip(self.plant.coordinates, limits, strict=True):
            if limit > motor.effort_limit:
                self.get_logger().info(
                    f"{name} has a stronger motor now; a controller uses it once its own "
                    "limit, such as max_effort, is raised too"
                )
            motor.effort_limit = limit
        self._commands.limits_changed()
        if settings["paused"] != self.paused:
            (self.pause if settings["paused"] else self.resume)()
        if settings["speed"] != self._pacer.speed:
            self._pacer = Pacer(settings["speed"], self.machine.period_ns)
