"""Rows in which a user enters a value. entries.js is their half in the browser.

A row sends an entry only when it is finished, and otherwise shows the state that it is given.
"""

import html
import json
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import viser

# Each input's attributes. {key} is the row's, and {label} its label.
BOX = 'type="text" id="box-{key}" autocomplete="off" spellcheck="false" maxlength="500"'
SLIDER = 'type="range" aria-label="{label} slider"'
TICK = 'type="checkbox" id="box-{key}"'


@dataclass
class EntryRow:
    enter: Callable[[str, bool], None]  # gets the text, and whether it came from the slider
    element: viser.GuiHtmlHandle
    text: str = ""
    placeholder: str = ""
    enabled: bool = True
    slider: dict[str, float] = field(default_factory=dict)

    def place_slider(self, low: float, high: float, step: float, value: float) -> None:
        self.slider = {"min": low, "max": high, "step": step, "value": min(max(value, low), high)}


class Entries:
    def __init__(self, gui: viser.GuiApi) -> None:
        self._gui = gui
        self._entries: dict[str, EntryRow] = {}
        # viser inserts this as HTML, in which a <script> would not run.
        script = Path(__file__).with_suffix(".js").read_text("utf-8")
        gui.add_html(f'<style onload="{html.escape(script)}"></style>')
        self._states = gui.add_html("")

    def add(
        self, label: str, hint: str, inputs: list[str], enter: Callable[[str, bool], None]
    ) -> EntryRow:
        """A row with these inputs, in the container that viser is filling."""
        key, label = uuid.uuid4().hex, html.escape(label)
        tags = "".join(f"<input {each.format(key=key, label=label)}>" for each in inputs)
        element = self._gui.add_html(
            f'<clock-entry id="{key}" title="{html.escape(hint)}">'
            f'<label for="box-{key}">{label}</label>{tags}</clock-entry>'
        )
        self._entries[key] = EntryRow(enter, element)
        return self._entries[key]

    def remove(self, entry: EntryRow) -> None:
        entry.element.remove()
        self._entries = {key: other for key, other in self._entries.items() if other is not entry}

    def enter(self, key: str, how: str, text: str) -> None:
        if entry := self._entries.get(key):
            entry.enter(text.strip(), how == "slid")

    def draw(self) -> None:
        states = {
            key: {"text": e.text, "placeholder": e.placeholder, "enabled": e.enabled}
            | {"slider": e.slider}
            for key, e in self._entries.items()
        }
        data = html.escape(json.dumps(states))
        self._states.content = f'<clock-states data-json="{data}"></clock-states>'
