"""The `--at` option of the commands that linearise."""

from argparse import ArgumentParser, Namespace

from clock_core.errors import InputError


def add_pose_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--at",
        action="append",
        default=[],
        metavar="JOINT=ANGLE",
        help="linearise there, as in pole=180deg; repeat it or use commas for more joints",
    )


def read_pose(arguments: Namespace) -> dict[str, str]:
    angles = {}
    for word in (word for words in arguments.at for word in words.split(",")):
        joint, _, angle = (part.strip() for part in word.replace(":=", "=").rpartition("="))
        if not joint:
            raise InputError(f"--at takes JOINT=ANGLE, as in pole=180deg, not {word!r}")
        if joint in angles:
            raise InputError(f"--at gives {joint} twice")
        angles[joint] = angle
    return angles
