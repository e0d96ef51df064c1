"""The results of marking, and their CSV."""

import csv
from dataclasses import asdict, dataclass, field
from typing import Any

from clock_core.files import FilePath, write_csv
from clock_lab.metrics.metrics import METRICS, Metrics
from clock_lab.results import Result, Table, as_columns

STATUSES = PASS, FAIL, TIMEOUT, CRASHED = "pass", "fail", "timeout", "crashed"  # best to worst


@dataclass
class CaseMark:
    status: str
    reason: str = ""
    repeats: bool | None = None  # whether a second run gave the same; None if there was none
    joints: dict[str, Metrics] = field(default_factory=dict)  # of a whole run that repeats


@dataclass
class SubmissionMark:
    kind: str  # law, node or command
    cases: dict[str, CaseMark] = field(default_factory=dict)

    @property
    def status(self) -> str:
        """The worst of its cases'."""
        return max((mark.status for mark in self.cases.values()), key=STATUSES.index)

    @property
    def cases_passed(self) -> int:
        return sum(mark.status == PASS for mark in self.cases.values())


@dataclass(repr=False)
class Marks(Result):
    """Each submission's mark in each case."""

    submissions: dict[str, SubmissionMark]
    joints: list[str]  # of all the cases
    notices: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return all(mark.status == PASS for mark in self.submissions.values())

    def to_dict(self) -> dict[str, Any]:
        marks = self.submissions.items()
        submissions = {name: {"status": mark.status} | asdict(mark) for name, mark in marks}
        return {"passed": self.passed, "submissions": submissions}

    def tables(self) -> list[Table]:
        cases = next(iter(self.submissions.values())).cases
        rows, remarks = [["", *cases, "passed"]], []
        for name, mark in self.submissions.items():
            statuses = [case.status for case in mark.cases.values()]
            rows.append([_printable(name), *statuses, f"{mark.cases_passed}/{len(cases)}"])
            if lines := _reasons(mark):
                remarks.append(Table(title="\n".join(["", _printable(name), *lines])))
        return [Table(rows), *remarks]

    def columns(self) -> dict[str, list[Any]]:
        """A row for each submission and case."""
        rows = [
            {"submission": name, "case": case, "status": mark.status, "reason": mark.reason}
            | {"repeats": mark.repeats}
            | {f"{j}.{m}": mark.joints.get(j, {}).get(m) for j in self.joints for m in METRICS}
            for name, submission in self.submissions.items()
            for case, mark in submission.cases.items()
        ]
        return as_columns(rows)

    def save(self, path: FilePath) -> None:
        """A CSV of `columns`, with all text quoted. A metric that a run lacks is blank."""
        columns = self.columns()
        columns["repeats"] = [{True: "yes", False: "no", None: ""}[x] for x in columns["repeats"]]
        write_csv(path, columns, zip(*columns.values(), strict=True), csv.QUOTE_NONNUMERIC)


def _reasons(mark: SubmissionMark) -> list[str]:
    """A line for each reason why it did not pass, with the cases that have it."""
    cases: dict[str, list[str]] = {}
    for name, case in mark.cases.items():
        if case.status != PASS:
            cases.setdefault(case.reason, []).append(name)
    return [
        f"  {'every case' if 1 < len(names) == len(mark.cases) else ', '.join(names)}: "
        + _printable(reason)
        for reason, names in cases.items()
    ]


def _printable(text: str) -> str:
    """A file's name must not steer the terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)
