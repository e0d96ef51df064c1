"""Which joints still owe an answer to the current state, and who has been answering for each."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from clock_sim.lockstep.graph import Driver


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
        self.handovers: list[tuple[str, Command]] = []  # each joint and that one, until judged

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
