"""Seeded random numbers that depend only on (seed, stream, index).

With no generator state, a reset replays them, and Python and compiled code agree on them. Every
product stays below 2⁶³, where Python's integers and the machine's would part ways.
"""

import math


def _mix(bits: int) -> int:
    """A 32-bit xorshift-multiply hash, with constants from Chris Wellons' hash prospector."""
    bits &= 0xFFFFFFFF
    bits = ((bits ^ (bits >> 16)) * 0x21F0AAAD) & 0xFFFFFFFF
    bits = ((bits ^ (bits >> 15)) * 0x735A2D97) & 0xFFFFFFFF
    return bits ^ (bits >> 15)


def uniform(seed: int, stream: int, index: int) -> float:
    """A number strictly between 0 and 1."""
    key = _mix(_mix(seed + 0x9E3779B9) + stream)
    return (_mix(_mix(index + key) ^ key) + 0.5) / 4294967296.0


def gaussian(seed: int, stream: int, index: int) -> float:
    """A standard normal number, by the Box–Muller transform."""
    radius = math.sqrt(-2.0 * math.log(uniform(seed, stream, 2 * index)))
    return radius * math.cos(math.tau * uniform(seed, stream, 2 * index + 1))
