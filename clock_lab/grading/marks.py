"""The results of marking, and their CSV."""

import csv
from dataclasses import asdict, dataclass, field
from typing import Any

from clock_bringup.saving import FilePath, as_text, replacing
from clock_lab.traces.metrics import UNITS, Figures

STATUSES = PASS, FAIL, TIMEOUT, CRASHED = "pass", "fail", "timeout", "crashed"  # best to worst


@dataclass
class CaseMark:
    status: str
    reason: str = ""
    repeats: bool | None = None  # whether a second run gave the same; None if there was none
    joints: dict[str, Figures] = field(default_factory=dict)  # of a whole run that repeats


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


@dataclass
class Marks:
    submissions: dict[str, SubmissionMark]
    joints: list[str]  # of all the cases

    @property
    def passed(self) -> bool:
        return all(mark.status == PASS for mark in self.submissions.values())

    def as_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        marks = self.submissions.items()
        submissions = {name: {"status": mark.status} | asdict(mark) for name, mark in marks}
        return {"passed": self.passed, "submissions": submissions}

    def save(self, path: FilePath) -> None:
        """A CSV with a row for each submission and case. A metric that a run lacks is blank."""
        columns = [(joint, metric) for joint in self.joints for metric in UNITS]
        header = ["submission", "case", "status", "reason", "repeats", *map(".".join, columns)]
        with (
            replacing(path) as partial,
            partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
        ):
            writer = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
            writer.writerow(map(as_text, header))
            for name, submission in self.submissions.items():
                for case, mark in submission.cases.items():
                    repeats = {True: "yes", False: "no", None: ""}[mark.repeats]
                    texts = map(as_text, (name, case, mark.status, mark.reason, repeats))
                    numbers = (mark.joints.get(joint, {}).get(metric) for joint, metric in columns)
                    writer.writerow([*texts, *numbers])
