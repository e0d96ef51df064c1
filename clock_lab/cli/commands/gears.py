"""Work out an ideal gear train, or find tooth counts for a ratio (output speed over input speed).

clock gears 30 75 20                   # a simple train: each gear meshes with the next
clock gears 50:60 20:40 --speed 10     # a compound train: 60 and 20 share a shaft
clock gears --ratio 1/12               # the reverse; write --ratio=-1/12 to turn the other way
"""

from argparse import ArgumentParser, Namespace

from clock_core.errors import InputError
from clock_lab.cli.arguments import add_results, show
from clock_lab.clockwork.gear_trains import find_gears, gears, read_ratio


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("teeth", nargs="*", help="tooth counts, or stages as driver:driven")
    parser.add_argument("--ratio", help="find a train for this ratio")
    parser.add_argument("--min-teeth", type=int, default=12, help="in that search; default 12")
    parser.add_argument("--max-teeth", type=int, default=120, help="default 120")
    parser.add_argument("--speed", type=float, default=1.0, help="of the input; default 1")
    parser.add_argument("--torque", type=float, default=1.0, help="on the input; default 1")
    parser.add_argument(
        "--inertia",
        type=float,
        nargs="+",
        default=[],
        help="of the output, or of each shaft in turn",
    )
    add_results(parser)


def execute(arguments: Namespace) -> None:
    if bool(arguments.teeth) == bool(arguments.ratio):
        raise InputError("give either tooth counts, as in 30 75 20, or --ratio")
    if arguments.ratio:
        stages = find_gears(arguments.ratio, arguments.min_teeth, arguments.max_teeth)
    else:
        stages = _stages(arguments.teeth)
    train = gears(
        *stages, speed=arguments.speed, torque=arguments.torque, inertias=arguments.inertia
    )
    if arguments.ratio and (error := train.ratio / read_ratio(arguments.ratio) - 1):
        train.notices.append(
            f"no train gives it exactly; this one is off by {float(error):.2g} of it"
        )
    show(train, arguments)


def _stages(words: list[str]) -> list[list[int]]:
    words = " ".join(words).replace(",", " ").split()
    stages = [word.split(":") for word in words] if any(":" in w for w in words) else [words]
    try:
        return [[int(count) for count in stage] for stage in stages]
    except ValueError:
        raise InputError(f"tooth counts are whole numbers, not {' '.join(words)!r}") from None
