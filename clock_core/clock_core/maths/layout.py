"""The work area: the floats that a mechanism's generated code reads and writes.

Each joint has a block, and a coordinate uses that of its own joint. The lower triangle of the mass
matrix follows the last block.
"""

COMPILED = True

# Read by the rigid-body code. RATIO and SLOPE are a mimic joint's derivatives by its coordinate.
POSITION, VELOCITY, RATIO, SLOPE = range(4)
# Written by it. BEARING is the square of gravity's load on the joint's bearing.
GRAVITY, CORIOLIS, BEARING = range(4, 7)
# Read by the solver. ADDED is inertia on the diagonal, and FREE is 1, or 0 to hold the coordinate.
FORCE, ADDED, FREE = range(7, 10)
# Written by it. MOBILITY is 1 / the coordinate's inertia, with the joints that it carries free.
ACCELERATION, MOBILITY = range(10, 12)
BLOCK = 12


def triangle(i: int, k: int) -> int:
    """The index of a symmetric matrix's entry (i, k) in its lower triangle, row by row."""
    return (i * (i + 1) >> 1) + k if i >= k else (k * (k + 1) >> 1) + i
