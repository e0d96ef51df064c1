"""Mark controllers against a spec of cases and limits. Exit 0 if all pass, and 1 if not.

A submission is a law file, a ROS node script, or a command in quotes. Marking runs its code with
your rights: this is no sandbox.

  clock grade spec.yaml submissions/*/node.py --out marks.csv --reports reports
  clock grade spec.yaml my_law.py "ros2 run my_package my_node" --json
"""

from argparse import ArgumentParser, Namespace

from clock_lab.cli.arguments import add_out, add_results, show
from clock_lab.grading.marking import grade


def add_arguments(parser: ArgumentParser) -> None:
    # `protect_inputs` knows these two names, and keeps --out from replacing what they name.
    parser.add_argument("script", metavar="SPEC", help="a YAML file of cases and limits")
    parser.add_argument("words", nargs="+", metavar="SUBMISSION", help="a file or a command")
    add_out(parser, "FILE.csv", "a row for each submission and case")
    parser.add_argument("--reports", metavar="FOLDER", help="write a plot and a log of each")
    parser.add_argument(
        "--jobs", type=int, help="how many to mark at once; 4 per core if not given"
    )
    add_results(parser)


def execute(arguments: Namespace) -> int:
    options = {"jobs": arguments.jobs, "reports": arguments.reports}
    marks = grade(arguments.script, *arguments.words, progress=True, **options)
    show(marks, arguments)
    return 0 if marks.passed else 1
