"""The controller's references along a recorded motion."""

from collections.abc import MutableSequence, Sequence

from clock_control.maths.control import Control, observe


def aim_along(
    control: Control,
    stamps: Sequence[int],
    measured: Sequence[Sequence[float]],
    references: Sequence[MutableSequence[float]],
) -> None:
    for tracker in control.trackers:
        tracker.stamp = -1
    for row in range(len(stamps)):
        for slot in range(len(control.model.measured)):
            control.model.measured[slot] = measured[row][slot]
        for i in range(len(control.trackers)):
            observe(control, i, stamps[row], 0, 0.0)
        for slot in range(len(control.model.measured)):
            references[row][slot] = control.references[slot]
