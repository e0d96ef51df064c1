"""What applies to the whole run: its status, pause, step and reset, and setting the time."""

import re

from clock_control.settings import local_time
from clock_core.settings.kinds import seconds_of_day
from clock_lab.browser.link import SIM, Link
from clock_lab.browser.page import Page

DAY = 86_400_000  # ms


class Controls:
    def __init__(self, page: Page, link: Link) -> None:
        self._page, self._link = page, link
        self.controllers: list[str] = []  # the built-in controller nodes
        self._buttons = page.gui.add_button_group("Run", ["Pause", "Resume", "Step", "Reset"])
        self._buttons.on_click(page.handler(self._trigger))
        self._time = page.gui.add_text("Time of day", "10:10", hint="H:MM[:SS], or now")
        self._set = page.gui.add_button("Set the time")
        self._set.on_click(page.handler(lambda _: self._set_time(self._time.value.strip())))
        self.look(tells_time=False)

    def look(self, tells_time: bool) -> None:
        """Offer what the nodes that are there can do."""
        names = self._link.node_names()
        self.controllers = sorted(n for n in names if re.fullmatch(r"clock\d*_controller", n))
        self._buttons.visible = SIM in names
        self._time.visible = self._set.visible = tells_time

    def draw(self) -> None:
        report = self._link.report
        if not (report and self._buttons.visible):
            status = f"waiting for a simulation in {self._link.get_namespace()}"
        elif report.get("paused") == "true":
            status = f"paused at {self._link.time:.3f} s"
        elif awaited := report.get("waiting_for"):
            status = f"at {self._link.time:.3f} s, waiting for {awaited}"
        else:
            speed = float(report.get("real_time_factor", "nan"))
            status = f"running at {self._link.time:.1f} s, speed {speed:.1f}×"
        self._page.status.show(status)

    def _trigger(self, button: str) -> None:
        def done(fault: str) -> None:
            self._page.fault.show(fault)
            if not fault and button != "Reset" and self._link.report:
                # The simulator's own word on this is up to a second away.
                self._link.report["paused"] = str(button != "Resume").lower()

        self._link.calls.trigger(f"{SIM}/{button.lower()}", done)

    def _set_time(self, text: str) -> None:
        try:
            wanted = seconds_of_day(local_time() if text.lower() == "now" else text)
        except ValueError:
            self._page.fault.show(f"the time must be H:MM[:SS] or now, not {text!r}")
            return
        start = round(1000 * (wanted - self._link.time)) % DAY  # the time of day at stamp 0
        value = f"{start // 3_600_000}:{start // 60_000 % 60:02}:{start % 60_000 / 1000:06.3f}"
        for node in self.controllers:
            self._link.calls.set(node, "start_time", value, self._page.fault.show)
