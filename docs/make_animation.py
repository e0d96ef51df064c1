"""Makes the manual's pictures of the browser view, from the real page.

    .venv/bin/python docs/make_animation.py

It writes images/browser.gif and images/mechanisms.png. images/rviz.png is a screenshot of
`ros2 launch clock_bringup sim.launch.py start_time:=5:08`.
"""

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

from PIL import Image, ImageDraw
from playwright.sync_api import Page, sync_playwright

IMAGES = Path(__file__).parent / "images"
SPEED = 0.1  # filmed slowly, as the CPU draws the page, and played in simulated time
SETTINGS = ["scenario:=realistic", "start_time:=5:08", "paused:=true", f"speed:={SPEED}"]
FLAGS = ["--disable-background-networking", "--disable-quic", "--enable-unsafe-swiftshader"]
FRAME = 0.08  # simulated seconds, at least
MECHANISMS = {  # settings, and how far to drag the scene round [px]
    "geared": (["start_time:=1:50"], (0, 0)),
    "cam": (["start_time:=10:09:56"], (0, 0)),
    "escapement": (["start_time:=10:09"], (0, 0)),
    "hooke": (["start_time:=10:09"], (25, 30)),
    "wall": (["start_time:=10:09"], (0, 0)),
    "arm": (["payload_mass:=2"], (0, 0)),
}
TILE = 280  # px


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


@contextmanager
def watching(tab: Page, *settings: str) -> Iterator[None]:
    """Starts a run, and opens its view in the tab."""
    own = f"namespace:=pictures{os.getpid()}"
    command = [sys.executable, "-m", "clock_lab", "run", "--view", own, *settings]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run:
        try:
            assert run.stdout
            tab.goto(run.stdout.readline().split()[-1])
            tab.get_by_role("slider").first.wait_for()
            tab.wait_for_timeout(3000)
            for close in tab.locator(".mantine-Notification-closeButton").all():  # software WebGL
                close.click()
            yield
        finally:
            run.terminate()


def record(tab: Page) -> list[tuple[float, bytes]]:
    with watching(tab, *SETTINGS):
        for _ in range(3):  # the plots need a few samples
            tab.get_by_role("button", name="Step").click(delay=200)
        tab.wait_for_timeout(1000)
        tab.get_by_role("button", name="Resume").click()
        with filming(tab) as shots:
            tab.wait_for_timeout(3000 / SPEED)
            tab.get_by_role("button", name="Nudge +").last.click()
            tab.mouse.move(0, 0)
            tab.wait_for_timeout(2200 / SPEED)
    return shots


def draw_mechanisms(tab: Page) -> None:
    sheet = Image.new("RGB", (3 * TILE, 2 * TILE))
    for index, (scenario, (settings, (right, down))) in enumerate(MECHANISMS.items()):
        with watching(tab, f"scenario:={scenario}", "paused:=true", *settings):
            tab.get_by_role("button", name="Resume").click()
            tab.wait_for_timeout(5000)
            tab.get_by_role("button", name="Pause").click()
            tab.mouse.move(600, 300)
            tab.mouse.down()
            tab.mouse.move(600 + right, 300 + down, steps=3)
            tab.mouse.up()
            tab.wait_for_timeout(1500)
            shot = Image.open(io.BytesIO(tab.locator("canvas[data-engine]").screenshot()))
        tile = shot.convert("RGB").resize((TILE, TILE), Image.Resampling.LANCZOS)
        colour = "white" if scenario == "wall" else "black"
        ImageDraw.Draw(tile).text((6, 4), scenario, colour, font_size=15)
        sheet.paste(tile, (TILE * (index % 3), TILE * (index // 3)))
    sheet.quantize(128, Image.Quantize.FASTOCTREE).save(IMAGES / "mechanisms.png", optimize=True)


def save(shots: list[tuple[float, bytes]]) -> None:
    times = [time for time, _ in shots]
    frames = [Image.open(io.BytesIO(png)).convert("RGB") for _, png in shots]
    palette = frames[-1].quantize(255, Image.Quantize.FASTOCTREE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    durations = [1000 * (b - a) for a, b in zip(times, [*times[1:], times[-1] + 1], strict=True)]
    first.save(
        IMAGES / "browser.gif",
        save_all=True,
        append_images=rest,
        duration=durations,
        loop=0,
        optimize=True,
    )


def main() -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        tab = browser.new_page(viewport={"width": 1250, "height": 560})  # the scene is square
        tab.set_default_timeout(180_000)
        draw_mechanisms(tab)
        tab.set_viewport_size({"width": 1130, "height": 690})
        save(record(tab))


if __name__ == "__main__":
    main()
