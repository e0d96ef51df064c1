"""Which joints still owe an answer to the current state, and who has been answering for each."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Command(NamedTuple):
    """What lockstep needs to know of a command."""

    topic: str
    number: int | None  # its place in its publisher's sequence, where the middleware tells
    stamp: int  # ns; 0 for none
    joints: Sequence[str]
    usable: bool  # False for NaN, a wrong length and the like


class Answers:
    def __init__(self, driven: Iterable[str]) -> None:
        self.driven = frozenset(driven)
        self.owed = set(self.driven)
        self._latest: dict[str, Command] = {}  # by joint

    def await_all(self) -> None:
        self.owed = set(self.driven)

    def await_unstamped_again(self, stamp: int) -> None:
        """Before a repeat: a second answer with no stamp would pass for the next state's."""
        stamped = {joint for joint, last in self._latest.items() if 0 < last.stamp == stamp}
        self.owed |= self.driven - stamped

    def settle(self, joints: Sequence[str]) -> set[str]:
        """Mark joints as answered, and return those that were owed."""
        answered = self.owed.intersection(joints)
        self.owed -= answered
        return answered

    def set_driven(self, driven: Iterable[str]) -> None:
        self.driven = frozenset(driven)
        self.owed &= self.driven

    def taken_over(self, command: Command) -> str | None:
        """Record a command. Return a joint whose last one came from another publisher, if any.

        ROS does not say who sent a message. But one publisher's numbers rise, so with two of them
        a number falls, or the topic changes, within any three commands that alternate.
        """
        latest, contested = self._latest, None
        topic, number = command.topic, command.number
        for joint in command.joints:
            if joint in self.driven:
                last, latest[joint] = latest.get(joint), command
                if last and (last.topic != topic or (number and number <= (last.number or 0))):
                    contested = joint
        return contested

    def forget_publishers(self) -> None:
        self._latest.clear()
