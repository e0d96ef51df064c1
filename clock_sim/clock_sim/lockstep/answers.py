"""Matches commands to states: which joints still owe an answer, and who answers for each."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from clock_core.errors import InputError
from clock_sim.lockstep.graph import Delivery, Driver
from clock_sim.lockstep.interface import Fault, Rules, Simulator

LINGER = 25.0  # s after which a killed node has left the graph; Fast DDS takes 20


@dataclass(slots=True)
class Command:
    """What lockstep needs to know of a command."""

    topic: str
    number: int | None  # its place in its publisher's sequence, where the middleware tells
    stamp: int  # ns; 0 for none
    joints: Sequence[str]
    usable: bool  # False for NaN, a wrong length and the like
    drivers: Sequence[Driver] = ()  # those in the graph when it came

    def follows(self, other: "Command") -> bool:
        """Could it be the next message of the other's publisher?"""
        return self.topic == other.topic and self.number == (other.number or -1) + 1


class Answers:
    def __init__(self, driven: Iterable[str]) -> None:
        self.driven = frozenset(driven)
        self.owed = set(self.driven)
        self._latest: dict[str, Command] = {}  # by joint
        self._replaced: dict[str, Command] = {}  # the last one before the joint changed hands
        self._may_change_hands: set[str] = set()
        self.handovers: list[tuple[str, Command]] = []  # each joint and that one, until reviewed

    def await_all(self) -> None:
        self.owed = set(self.driven)

    def await_unstamped_again(self, stamp: int) -> None:
        """Before a repeat: a second answer with no stamp would pass for the next state's."""
        stamped = {joint for joint, last in self._latest.items() if 0 < last.stamp == stamp}
        self.owed |= self.driven - (stamped - self._may_change_hands)

    def settle(self, joints: Sequence[str]) -> set[str]:
        """Mark joints as answered, and return those that were owed."""
        answered = self.owed.intersection(joints)
        self.owed -= answered
        return answered

    def set_driven(self, driven: Iterable[str]) -> None:
        self.driven = frozenset(driven)
        self.owed &= self.driven

    def taken_over(self, command: Command, look: Callable[[float], None], now: float) -> str | None:
        """Record a command. Return a joint that it shows to have two publishers, if there is one.

        ROS does not say who sent a message. But one publisher's numbers rise, so with two of them
        a number falls, or the topic changes, within any three commands that alternate. `look`
        is called then, to learn of a driver that has only just joined.
        """
        latest, replaced, contested = self._latest, self._replaced, None
        topic, number = command.topic, command.number
        for joint in command.joints:
            if joint not in self.driven:
                continue
            last, latest[joint] = latest.get(joint), command
            if last is None:
                continue
            if last.topic != topic or (number and number <= (last.number or 0)):
                look(now)
                if joint in self._may_change_hands:
                    self._may_change_hands.remove(joint)
                    replaced[joint] = last
                    self.handovers.append((joint, last))
                else:
                    contested = joint
            elif (
                joint in replaced and command.follows(replaced[joint]) and not command.follows(last)
            ):
                contested = joint
        return contested

    def allow_handover(self) -> None:
        """A driver has joined. It may be a restarted one, so each joint may change hands once."""
        self._may_change_hands = set(self._latest)


class CommandFilter:
    """Decides which commands answer a state, and catches two controllers on one joint.

    `look(now)` refreshes the graph in `delivery`.
    """

    def __init__(
        self,
        simulator: Simulator,
        rules: Rules,
        delivery: Delivery,
        answers: Answers,
        look: Callable[[float], None],
    ) -> None:
        self._simulator, self._rules, self._look = simulator, rules, look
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

    def answered_joints(self, command: Command, stamp: int, now: float) -> Collection[str]:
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
                self._simulator.reject(
                    Fault.STALE,
                    command.topic,
                    f"it is stamped {command.stamp / 1e9:g} s, which is before the current state; "
                    "copy the state's stamp, or leave it zero",
                )
                return ()
        answered = self._answers.settle(command.joints)
        if not answered and stamp != self.repeated and self._answers.driven & set(command.joints):
            self._check_extra(command, now)
            self._simulator.reject(
                Fault.DUPLICATE,
                command.topic,
                "this run may not repeat; answer each state once, from its callback",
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
        self._simulator.warn("contested", text)
