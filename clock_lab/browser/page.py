"""The page's two panels, and the way from a user's action to the thread that talks to ROS."""

import html
from collections.abc import Callable, Coroutine
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NamedTuple

import viser

from clock_lab.browser.entries import Entries
from clock_lab.browser.server import Site

PANEL_WIDTH = 345  # px
NARROW_WINDOW = 1100  # px; below it the panels share one column, to leave room for the model
LAST = 1e9  # an order in a panel that comes after all others


class Click(NamedTuple):
    button: str  # in a group of buttons, its label
    tab: viser.ClientHandle


class Text:
    """Plain text, whatever characters a model or a message puts in it.

    Given a number of `lines`, it always takes that much room, so that nothing below it moves.
    """

    def __init__(
        self, gui: viser.GuiApi, role: str, colour: str, lines: int = 0, order: float | None = None
    ) -> None:
        height = f"{1.3 * lines + 0.3:g}em" if lines else "auto"
        style = f"color: {colour}; height: {height}"
        self._opening = f'<div role="{role}" class="clock-text" style="{style}">'
        self._element = gui.add_html("", order=order)
        self.show("")

    def show(self, text: str) -> None:
        self._element.content = f"{self._opening}{html.escape(text)}</div>"


class Page:
    def __init__(self, site: Site) -> None:
        self.gui = gui = site.server.gui
        self._sent = site.entries
        self._clicks: SimpleQueue[Callable[[], None]] = SimpleQueue()
        gui.main_panel.dock_right()
        gui.main_panel.set_width(PANEL_WIDTH)
        self._plot_panel = gui.add_panel()
        self.plots = self._plot_panel.add_tab("Plots")
        self._narrow: bool | None = None
        self._arrange(narrow=False)
        gui.add_html(f"<style>{Path(__file__).with_suffix('.css').read_text('utf-8')}</style>")
        self.entries = Entries(gui)
        self.status = Text(gui, "status", "inherit", lines=2)
        self.message = Text(gui, "alert", "#c92a2a", lines=2)
        self.notice = Text(gui, "note", "#9c6500", order=LAST)

    def handler(
        self, action: Callable[[Click], None]
    ) -> Callable[[Any], Coroutine[Any, Any, None]]:
        """A viser callback that queues the action for a user's click, and for nothing else.

        viser also calls back when this program sets a value. It keeps coroutines in order.
        """

        async def queue(event: viser.GuiEvent) -> None:
            if event.client is not None:
                self._clicks.put(partial(action, Click(event.target.value, event.client)))

        return queue

    def act(self) -> None:
        """Carry out what users have entered and clicked."""
        while not self._sent.empty():
            match self._sent.get():
                case ["window", _, width] if width.isdecimal():
                    self._arrange(narrow=float(width) < NARROW_WINDOW)
                case [key, how, text]:
                    self.entries.enter(key, how, text)
        while not self._clicks.empty():
            self._clicks.get()()

    def _arrange(self, narrow: bool) -> None:
        if narrow == self._narrow:
            return
        self._narrow = narrow
        if narrow:
            self._plot_panel.dock_below(self.gui.main_panel)
        else:
            self._plot_panel.dock_left()
        self._plot_panel.set_width(PANEL_WIDTH)
