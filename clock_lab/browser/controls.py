"""What applies to the whole run: its status, pause, step and reset, and setting the time."""

from datetime import datetime
from typing import Any

from std_srvs.srv import Trigger

from clock_bringup.drawing.readouts import slowest_hand, time_aimed_at
from clock_core.settings.kinds import seconds_of_day
from clock_lab.browser.entries import BOX
from clock_lab.browser.link import SIM, ViewerNode
from clock_lab.browser.page import Click, Page
from clock_lab.browser.run import Run

DAY = 86_400_000  # ms


class Controls:
    def __init__(self, page: Page, link: ViewerNode) -> None:
        self._page, self._link = page, link
        self._run: Run | None = None
        self._waiting: tuple[str, int] | None = None  # what was done while paused, and when
        buttons = page.gui.add_button_group("Run", ["Pause", "Resume", "Step", "Reset"])
        buttons.on_click(page.handler(self._trigger))
        inputs = [BOX, 'type="button" value="Set the time"']
        self._time = page.entries.add("Time of day", "H:MM[:SS], or now", inputs, self._set_time)
        self._time.placeholder, self._time.element.visible = "5:08", False

    def draw(self, run: Run | None) -> None:
        self._run, link = run, self._link
        running = bool(run and SIM in run.present and link.report)
        references = run.aimed(run.robot.joints) if run else {}
        self._time.element.visible = bool(run and slowest_hand(run.setting, self._hands(run)))
        self._time.enabled = running
        if self._waiting and link.report:
            stands = running and link.paused and link.stamp == self._waiting[1]
            self._waiting = self._waiting if stands else None

        if not running:
            status = f"waiting for a simulation in {link.get_namespace()}"
        elif link.paused:
            status = f"paused at {link.time:.3f} s"
        elif awaited := link.report.get("waiting_for"):
            status = f"at {link.time:.3f} s, waiting for {awaited}"
        else:
            speed = float(link.report.get("real_time_factor", "nan"))
            status = f"running at {link.time:.1f} s, speed {speed:.{1 if speed > 0.5 else 2}f}×"
        if self._waiting and running:
            status += f"; {self._waiting[0]} is waiting for Resume or Step"
        elif running and run and not run.held and (time := time_aimed_at(run.setting, references)):
            status += f"; aiming at {time}"
        self._page.status.show(status)

    def report(self, what: str, fault: str = "") -> None:
        """Say how a user's action went: what went wrong, or that it waits for the run to go on."""
        self._page.message.show(fault)
        # The first report, which says whether the run is paused, can be a second away.
        if fault:
            self._waiting = None
        elif self._link.paused or not self._link.report:
            self._waiting = what, self._link.stamp

    def _hands(self, run: Run) -> list[str]:
        return (
            [name for name in run.machine.names if run.controller_of(name)] if run.machine else []
        )

    def _trigger(self, click: Click) -> None:
        button = click.button
        self._page.message.show("")

        def done(response: Any) -> None:
            if not response:
                self._page.message.show(f"{SIM} does not answer")
            elif button != "Reset" and self._link.report:
                # The simulator's own word on this is up to a second away.
                self._link.report["paused"] = str(button != "Resume").lower()

        self._link.calls.begin(Trigger, f"{SIM}/{button.lower()}", done)

    def _set_time(self, text: str, _: bool) -> None:
        if text.lower() == "now":
            text = datetime.now().strftime("%H:%M:%S.%f")
        try:
            wanted = seconds_of_day(text)
        except ValueError:
            self._page.message.show(f"the time must be H:MM[:SS] or now, not {text!r}")
            return
        start = round(1000 * (wanted - self._link.time)) % DAY  # the time of day at stamp 0
        value = f"{start // 3_600_000}:{start // 60_000 % 60:02}:{start % 60_000 / 1000:06.3f}"
        if self._run:
            self._run.held = {}
            self._link.aim({})
            self.report("the time")
            for controller in self._run.controllers.values():
                controller.set("start_time", value, self._on_time_reply)

    def _on_time_reply(self, fault: str) -> None:
        if fault:
            self.report("the time", fault)
