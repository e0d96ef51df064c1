"""Which things are joined to which. SciPy has this, but the ROS packages do not need SciPy."""

from collections.abc import Iterable, Sequence


def connected(count: int, links: Iterable[Sequence[int]]) -> list[list[int]]:
    """The connected components of a graph on `range(count)`, in order of their first members."""
    found = [[i] for i in range(count)]
    for one, other in links:
        kept, merged = found[one], found[other]
        if kept is not merged:
            kept, merged = sorted((kept, merged), key=len, reverse=True)
            kept += merged
            for i in merged:
                found[i] = kept
    return [sorted(group) for group in {id(group): group for group in found}.values()]
