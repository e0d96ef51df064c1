"""Runs a page of the manual as a reader would, for the tests and for make_figures.py.

A code block whose first line is a comment with a file's name is saved as that file. Each `./clock`
line of a bash block is run, and so is any other Python block.
"""

import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(
    r"^```(\w+)\n(.*?)^```\n(?:\n```text\n(?P<shown>.*?)^```\n)?", re.DOTALL | re.MULTILINE
)
EXACT = ("first-steps.md", "labs.md", "laws.md")  # the output that these show is the whole output


def run_page(page: Path, folder: Path) -> Iterator[tuple[re.Match[str], str]]:
    """Each block that was run, with what it printed."""
    (folder / "examples").symlink_to(ROOT / "examples")
    (folder / "tests").symlink_to(ROOT / "tests")
    for block in BLOCK.finditer(page.read_text("utf-8")):
        language, code = block[1], block[2]
        if file := re.match(r"(?:#|<!--) ([\w-]+\.(?:py|yaml|csv|urdf))\b.*\n", code):
            (folder / file[1]).write_text(code, "utf-8")
        elif language == "python" and "import clock_lab" in code:
            yield block, _run([sys.executable, "-c", code], folder)
        elif language == "bash":
            for text, name in re.findall(r"^printf '(.*)' > (\S+)", code, re.MULTILINE):
                (folder / name).write_text(text.replace("\\n", "\n"), "utf-8")
            lines = re.findall(
                r"^\./clock (?!test|view)(.*)", code.replace("\\\n", " "), re.MULTILINE
            )
            yield (
                block,
                "".join(
                    _run(_command(line, folder), folder, int(line.endswith("# exits 1")))
                    for line in lines
                ),
            )


def with_output(page: Path, folder: Path) -> str:
    """The page's text, with what its commands print now."""
    text = page.read_text("utf-8")
    for block, output in reversed(list(run_page(page, folder))):
        if block["shown"] is not None:
            text = text[: block.start("shown")] + output + text[block.end("shown") :]
    return text


def _command(line: str, folder: Path) -> list[str]:
    """A live run is cut short, and never waits for a user's node."""
    words = shlex.split(line, comments=True)
    if words[0] in ("run", "webots"):
        words.append(f"namespace:=page_{re.sub(r'[^a-z0-9]', '_', folder.name.lower())}")
        if "duration" not in line:
            words.append("duration:=0.5")
        if "controller:=none" in line:
            words += ["lockstep:=false", "speed:=20"]
    return [sys.executable, "-m", "clock_lab", *words]


def _run(command: list[str], folder: Path, status: int = 0) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
    if done.returncode != status:
        raise RuntimeError(f"{shlex.join(command)} failed:\n{done.stderr}")
    return done.stdout
