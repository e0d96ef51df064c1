"""Decides which commands answer a state, and catches two controllers on one joint."""

from collections.abc import Callable, Collection

from clock_core.errors import InputError
from clock_sim.lockstep.answers import Answers, Command
from clock_sim.lockstep.delivery import Delivery
from clock_sim.lockstep.world import Rules, World

LINGER = 25.0  # s after which a killed node has left the graph; Fast DDS takes 20


class Referee:
    """`look(now)` refreshes the graph in `delivery`."""

    def __init__(
        self,
        world: World,
        rules: Rules,
        delivery: Delivery,
        answers: Answers,
        look: Callable[[float], None],
    ) -> None:
        self._world, self._rules, self._look = world, rules, look
        self._delivery, self._answers = delivery, answers
        self.repeated = -1  # the last stamp that went out twice
        self._gone_by = 0.0  # when every controller that was replaced must have left the graph

    def check_sender(self, command: Command, now: float) -> None:
        command.drivers, handovers = self._delivery.graph.drivers, len(self._answers.handovers)
        joint = self._answers.taken_over(command, self._look, now)
        if len(self._answers.handovers) > handovers:
            command.drivers, self._gone_by = self._delivery.graph.drivers, now + LINGER
        if joint and len(self._delivery.graph.writers) > 1:
            self._contested(joint, command.topic)

    def review_handovers(self, now: float) -> None:
        """A handover was a restart if one of the drivers from before it has left the graph.

        A killed node looks like a silent one until its lease runs out, so this may take that long.
        """
        drivers, handovers = self._delivery.graph.drivers, self._answers.handovers
        present = {driver.readers for driver in drivers}
        handovers[:] = [
            (joint, last)
            for joint, last in handovers
            if self._rules.lockstep
            and len(drivers) > self._rules.drivers
            and all(driver.readers in present for driver in last.drivers)
        ]
        if handovers and now >= self._gone_by:
            joint, last = handovers[0]
            self._contested(joint, last.topic)

    def judge(self, command: Command, stamp: int, now: float) -> Collection[str]:
        """The joints for which a command answers the state with this stamp.

        The first answer for each joint stands, so that no result depends on when a message arrives.
        """
        if not command.usable:
            self._look(now)
            if len(self._delivery.graph.writers) > self._rules.drivers:
                return ()  # it may be a stranger's, and must not stand in for the driver's
        if 0 < command.stamp < stamp:
            if command.stamp == self.repeated:
                return ()
            if not self._stamps_may_lag():
                self._check_extra(command, now)
                self._world.drop(
                    command.topic,
                    f"it is stamped {command.stamp / 1e9:g} s, which is before the current state; "
                    "copy the state's stamp, or leave it zero",
                )
                return ()
        answered = self._answers.settle(command.joints)
        if not answered and stamp != self.repeated and self._answers.driven & set(command.joints):
            self._check_extra(command, now)
            self._world.warn(
                "surplus",
                f"ignored a second command for one state on {command.topic}, so this run may not "
                "repeat; answer each state once, from its callback",
            )
        return answered

    def _stamps_may_lag(self) -> bool:
        """A node that stamps with now() may lag, as the clock and the state have no set order."""
        drivers = self._delivery.graph.drivers
        is_timed = self._rules.timer_driven or all(driver.reads_clock for driver in drivers)
        return self._rules.drivers == 1 and is_timed

    def _check_extra(self, command: Command, now: float) -> None:
        """End the run if a needless command comes of a second source of states or of commands."""
        self._look(now)
        graph = self._delivery.graph
        if graph.rivals:
            raise InputError(
                f"the controller also answers joint states from {', '.join(graph.rivals)}; "
                "stop that node, or give this run a namespace:=NAME"
            )
        if len(graph.drivers) > self._rules.drivers:
            self._contested(", ".join(command.joints), command.topic)

    def _contested(self, joint: str, topic: str) -> None:
        writers = ", ".join(self._delivery.graph.writers)
        text = (
            f"two controllers drive {joint} on {topic} ({writers}); "
            "stop one, or use controller:=none with your own"
        )
        if self._rules.lockstep:
            raise InputError(text)
        self._world.warn("contested", text)
