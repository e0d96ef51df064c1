"""Runs the commands of identify.md, and renews its pictures and printed output.

.venv/bin/python docs/make_identify_figures.py
"""

import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

DOCS = Path(__file__).resolve().parent
BLOCK = re.compile(r"(```bash\n((?:.*\n)*?)```\n)(\n```text\n(?:.*\n)*?```\n)?")


def run_block(block: re.Match, folder: str) -> str:
    """Run a block's offline commands. A text block after it gets the last one's output."""
    output = ""
    for words in map(shlex.split, block[2].splitlines()):
        if words[0] == "./clock" and words[1] != "run":
            command = [sys.executable, "-m", "clock_lab", *words[1:]]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
            output = done.stderr + done.stdout
    return f"{block[1]}\n```text\n{output}```\n" if block[3] else block[1]


if __name__ == "__main__":
    page = DOCS / "identify.md"
    with tempfile.TemporaryDirectory() as folder:
        text = BLOCK.sub(lambda block: run_block(block, folder), page.read_text("utf-8"))
        for picture in Path(folder).glob("*.png"):
            shutil.copy(picture, DOCS / f"images/identify_{picture.name}")
    page.write_text(text, "utf-8")
