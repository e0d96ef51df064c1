"""Records docs/images/browser.gif from the real page: .venv/bin/python docs/make_animation.py"""

import base64
import io
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from PIL import Image
from playwright.sync_api import Page, sync_playwright

GIF = Path(__file__).parent / "images" / "browser.gif"
SPEED = 0.1  # filmed slowly, as the CPU draws the page, and played in simulated time
SETTINGS = ["scenario:=realistic", "start_time:=5:08", "paused:=true", f"speed:={SPEED}"]
FLAGS = ["--disable-background-networking", "--disable-quic", "--enable-unsafe-swiftshader"]
FRAME = 0.06  # simulated seconds, at least


@contextmanager
def filming(tab: Page) -> Iterator[list[tuple[float, bytes]]]:
    """Collects pictures of the tab, with the simulated times at which they were drawn."""
    shots: list[tuple[float, bytes]] = []
    session = tab.context.new_cdp_session(tab)

    def keep(frame: dict[str, Any]) -> None:
        time = SPEED * frame["metadata"]["timestamp"]
        if not shots or time - shots[-1][0] >= FRAME:
            shots.append((time, base64.b64decode(frame["data"])))
        session.send("Page.screencastFrameAck", {"sessionId": frame["sessionId"]})

    session.on("Page.screencastFrame", keep)
    session.send("Page.startScreencast", {"format": "png"})
    yield shots
    session.send("Page.stopScreencast")


def record(url: str) -> list[tuple[float, bytes]]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        tab = browser.new_page(viewport={"width": 1130, "height": 570})
        tab.goto(url)
        tab.get_by_role("slider").first.wait_for()
        tab.wait_for_timeout(3000)
        for close in tab.locator(".mantine-Notification-closeButton").all():  # on software WebGL
            close.click()
        tab.get_by_role("textbox").first.fill("5:08")
        tab.get_by_role("button", name="Step").click(click_count=2)  # the plots need two samples
        tab.wait_for_timeout(1000)
        tab.get_by_role("button", name="Resume").click()
        with filming(tab) as shots:
            tab.wait_for_timeout(3500 / SPEED)
            tab.get_by_role("button", name="Nudge +").last.click()
            tab.wait_for_timeout(1000 / SPEED)
            tab.mouse.move(0, 0)
            tab.wait_for_timeout(1500 / SPEED)
        return shots


def save(shots: list[tuple[float, bytes]]) -> None:
    times = [time for time, _ in shots]
    frames = [Image.open(io.BytesIO(png)).convert("RGB") for _, png in shots]
    palette = frames[-1].quantize(255, Image.Quantize.FASTOCTREE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    durations = [1000 * (b - a) for a, b in zip(times, [*times[1:], times[-1] + 1], strict=True)]
    first.save(GIF, save_all=True, append_images=rest, duration=durations, loop=0, optimize=True)


def main() -> None:
    own = f"namespace:=animation{os.getpid()}"
    command = [sys.executable, "-m", "clock_lab", "run", "--view", own, *SETTINGS]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run:
        try:
            assert run.stdout
            shots = record(run.stdout.readline().split()[-1])
        finally:
            run.terminate()
    save(shots)


if __name__ == "__main__":
    main()
