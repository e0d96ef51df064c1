"""The page's two panels, and the way from a click to the thread that talks to ROS."""

import html
from collections.abc import Callable, Coroutine
from functools import partial
from queue import SimpleQueue
from typing import Any

import viser

CONTROLS_WIDTH, PLOTS_WIDTH = 365, 330  # px


class Text:
    """A line that shows plain text, whatever characters a model or a message puts in it."""

    def __init__(self, gui: viser.GuiApi, role: str, colour: str = "inherit") -> None:
        style = f"padding: 0.2em 0.8em 0.5em; font-size: 0.8em; color: {colour}"
        self._opening = f'<div role="{role}" style="{style}; overflow-wrap: anywhere">'
        self._element = gui.add_html("")

    def show(self, text: str) -> None:
        self._element.content = text and f"{self._opening}{html.escape(text)}</div>"


class Page:
    def __init__(self, server: viser.ViserServer) -> None:
        self.gui = gui = server.gui
        gui.main_panel.dock_right()
        gui.main_panel.set_width(CONTROLS_WIDTH)
        left = gui.add_panel()
        self.plots = left.add_tab("Plots")
        left.dock_left()
        left.set_width(PLOTS_WIDTH)
        self.status = Text(gui, "status")
        self.notice = Text(gui, "note", "#9c6500")
        self.fault = Text(gui, "alert", "#c92a2a")
        self._actions: SimpleQueue[Callable[[], None]] = SimpleQueue()

    def handler(self, action: Callable[[Any], None]) -> Callable[[Any], Coroutine[Any, Any, None]]:
        """A viser callback that queues `action(value)` for what a user does, and nothing else.

        viser also calls back when this program sets a value. It keeps coroutines in order.
        """

        async def queue(event: viser.GuiEvent) -> None:
            if event.client is not None:
                self._actions.put(partial(action, event.target.value))

        return queue

    def act(self) -> None:
        """Carry out the queued actions."""
        while not self._actions.empty():
            self._actions.get()()
