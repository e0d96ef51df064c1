"""Mark controllers against a spec of cases and limits. Exit 0 if all pass, and 1 if not.

A submission is a law file, a ROS node script, or a command in quotes. Marking runs its code with
your rights: this is no sandbox.

  clock grade spec.yaml submissions/*/node.py --out marks.csv --reports reports
  clock grade spec.yaml my_law.py "ros2 run my_package my_node" --json
"""

from argparse import ArgumentParser, Namespace

from clock_lab.cli.arguments import add_out, add_results
from clock_lab.grading.marking import grade
from clock_lab.grading.marks import PASS, Marks
from clock_lab.printing import print_json, print_table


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
    if arguments.out:
        marks.save(arguments.out)
    if arguments.json:
        print_json(marks.as_dict())
    else:
        _print_marks(marks)
    return 0 if marks.passed else 1


def _print_marks(marks: Marks) -> None:
    cases = next(iter(marks.submissions.values())).cases
    rows = [["", *cases, "passed"]]
    for name, mark in marks.submissions.items():
        statuses = [own.status for own in mark.cases.values()]
        rows.append([_printable(name), *statuses, f"{mark.cases_passed}/{len(cases)}"])
    print_table(rows)
    for name, mark in marks.submissions.items():
        by_reason: dict[str, list[str]] = {}
        for case, own in mark.cases.items():
            if own.status != PASS:
                by_reason.setdefault(own.reason, []).append(case)
        if by_reason:
            print(f"\n{_printable(name)}")
        for reason, names in by_reason.items():
            where = "every case" if 1 < len(names) == len(cases) else ", ".join(names)
            print(f"  {where}: {_printable(reason)}")


def _printable(text: str) -> str:
    """A file's name must not steer the terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)
