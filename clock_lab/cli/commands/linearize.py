"""Print A and B of the continuous plant, dx/dt = A·x + B·u, as python-control takes them.

clock linearize scenario:=wall
clock linearize scenario:=wall --at minute_joint=180deg --json
"""

from argparse import ArgumentParser, Namespace

import numpy as np

from clock_lab.analysis.linearize import linearize
from clock_lab.cli.arguments import add_results, add_settings, read_settings
from clock_lab.cli.pose_option import add_pose_option, read_pose
from clock_lab.printing import print_json, print_notices, print_table

ROUNDING = 1e-9  # of a row's largest entry; the table shows less as 0


def add_arguments(parser: ArgumentParser) -> None:
    add_settings(parser)
    add_pose_option(parser)
    add_results(parser)


def execute(arguments: Namespace) -> None:
    model = linearize(at=read_pose(arguments), **read_settings(arguments.settings))
    print_notices(model.notices)
    if arguments.json:
        fields = ("A", "B", "states", "inputs", "state", "command")
        print_json({name: np.asarray(getattr(model, name)).tolist() for name in fields})
        return
    for title, matrix, columns in (("A", model.A, model.states), ("B", model.B, model.inputs)):
        sizes = np.abs(matrix)
        shown = np.where(sizes > ROUNDING * sizes.max(axis=1, keepdims=True, initial=0), matrix, 0)
        rows = [[name, *row] for name, row in zip(model.states, shown.tolist(), strict=True)]
        print_table([[title, *columns], *rows])
        print()
    point = zip([*model.states, *model.inputs], [*model.state, *model.command], strict=True)
    print_table([["about", "value"], *([name, float(value)] for name, value in point)])
