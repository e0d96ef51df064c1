"""Which joints are the hands of a clock."""

import re
from collections.abc import Iterable
from functools import lru_cache

from clock_core.settings.values import Settings, given_or

SECONDS_PER_TURN = {"hour": 43200.0, "minute": 3600.0, "second": 60.0}


def revolutions(settings: Settings, joints: Iterable[str]) -> dict[str, float]:
    """Each joint's time per turn as a hand [s], or 0 if it is none.

    "second" also counts joints, so it makes a hand only beside an hour or a minute hand.
    """
    by_name = {joint: _by_name(joint) for joint in joints}
    if max(by_name.values(), default=0.0) == SECONDS_PER_TURN["second"]:
        by_name = dict.fromkeys(by_name, 0.0)
    if not settings.is_given("revolution"):
        return by_name
    return {j: given_or(settings.of(j)["revolution"], seconds) for j, seconds in by_name.items()}


@lru_cache(maxsize=8192)
def _by_name(joint: str) -> float:
    words = re.split(r"[^a-z]+", joint.lower())
    return next((seconds for hand, seconds in SECONDS_PER_TURN.items() if hand in words), 0.0)
