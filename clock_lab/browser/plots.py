"""The scrolling plots of the joints that the page is showing, and their download."""

import csv
import html
import io
import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import viser
from viser import uplot

from clock_bringup.experiment.trace_format import COLUMNS
from clock_core.files import as_text
from clock_core.machine.joint_info import JointInfo
from clock_lab.browser.page import Click, Page
from clock_lab.browser.run import Run, Steered, shown_unit

BUCKETS = 300  # about a plot's width in pixels
HEIGHT = 100  # px
LEAST_RANGE = 0.05  # the axis has three decimals, which must tell its ticks apart
SOLID, DASHED, DOTTED = (), (6.0, 4.0), (2.0, 3.0)
PREFIXES = ((0.1, 1.0, ""), (1e-4, 1e3, "10⁻³ "), (0.0, 1e6, "10⁻⁶ "))  # peak, factor, label
SPANS = {"1 s": 1.0, "5 s": 5.0, "30 s": 30.0, "2 min": 120.0}
COLOURS = ("#1c7ed6", "#f08c00", "#7048e8", "#0c8599", "#d6336c", "#5c940d")
HAND_COLOURS = {"hour": "#2f9e44", "minute": "#e03131"}
ORDER = ("Angle", "Position", "Error", "Speed", "Command")
NEAR_LIMIT = 0.2  # a limit is drawn once the command reaches this much of it


class Line(NamedTuple):
    label: str
    colour: str
    dash: tuple[float, ...]
    values: np.ndarray  # NaN where there is no sample


class Chart:
    def __init__(self, gui: viser.GuiApi, tab: viser.GuiTabHandle, order: float) -> None:
        self._gui, self._tab, self._order = gui, tab, order
        self._plot: viser.GuiUplotHandle | None = None
        self._layout: object = None

    def draw(self, quantity: str, unit: str, times: np.ndarray, lines: list[Line]) -> None:
        lines = [line for line in lines if not np.isnan(line.values).all()]
        times, rows = _filled(times, [line.values for line in lines])
        if len(times) < 2:  # with fewer, uPlot loses its time axis for good
            self.remove()
            return
        times, rows = thinned(times, rows)
        peak = np.abs(rows).max() or 1.0
        factor, prefix = next((factor, label) for least, factor, label in PREFIXES if peak >= least)
        rows = rows * factor
        middle = (rows.min() + rows.max()) / 2
        stretch = middle + LEAST_RANGE * np.resize([-0.5, 0.5], len(times))  # never seen
        data = (times, *rows, stretch)

        title = f"{quantity} [{prefix}{unit}]"
        layout = title, [line[:3] for line in lines]
        if self._plot and layout == self._layout:
            self._plot.data = data
            return
        self.remove()
        self._layout = layout
        series = [
            uplot.Series(label=label, stroke=colour, dash=dash, width=1.5, points={"show": False})
            for label, colour, dash, _ in lines
        ]
        unseen = uplot.Series(label="", width=0, points={"show": False})
        with self._tab:
            self._plot = self._gui.add_uplot(
                data,
                (uplot.Series(label="t [s]"), *series, unseen),
                title=title,
                scales={"x": uplot.Scale(time=False)},
                axes=(uplot.Axis(size=26, gap=1), uplot.Axis(size=58, gap=1, space=14)),
                legend=uplot.Legend(show=False),
                height=HEIGHT,
                padding=(6, 16, 0, 0),
                order=self._order,
            )

    def remove(self) -> None:
        if self._plot:
            self._plot.remove()
        self._plot = None


def _filled(times: np.ndarray, lines: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The lines from when all have begun, with gaps bridged, since uPlot cannot skip a NaN."""
    known = [~np.isnan(values) for values in lines]
    shown = times[max((int(mask.argmax()) for mask in known), default=len(times)) :]
    rows = [np.interp(shown, times[k], values[k]) for k, values in zip(known, lines, strict=True)]
    return shown, np.array(rows)


def thinned(times: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two points per bucket of samples: each row's least and greatest, so that no peak is lost."""
    if len(times) <= 2 * BUCKETS:
        return times, rows
    edges = np.linspace(0, len(times), BUCKETS + 1).astype(int)
    first, last = edges[:-1], edges[1:] - 1
    low, high = np.minimum.reduceat(rows, first, axis=1), np.maximum.reduceat(rows, first, axis=1)
    rising = rows[:, last] >= rows[:, first]
    pairs = np.stack([np.where(rising, low, high), np.where(rising, high, low)], axis=2)
    return np.stack([times[first], times[last]], axis=1).ravel(), pairs.reshape(len(rows), -1)


class Plots:
    def __init__(self, page: Page) -> None:
        self._page = page
        self._charts: dict[tuple[str, str], Chart] = {}  # by quantity and unit
        self._shown: tuple[Run, list[Steered]] | None = None
        self._drawn: object = None
        with page.plots:
            self._legend = page.gui.add_html("", order=-1)
            self._span = page.gui.add_dropdown(
                "Last", list(SPANS), initial_value="30 s", order=len(ORDER)
            )
            button = page.gui.add_button("Download CSV", order=len(ORDER) + 1)
        button.on_click(page.handler(self._download))

    def show(self, run: Run, members: list[Steered]) -> None:
        self._shown, self._drawn = (run, members), None

    def clear(self) -> None:
        self._shown, self._legend.content = None, ""
        for chart in self._charts.values():
            chart.remove()

    def draw(self) -> None:
        if not self._shown:
            return
        run, members = self._shown
        history = run.link.history
        if (wanted := (history, history.changes, self._span.value)) == self._drawn:
            return
        self._drawn = wanted
        times, columns = self._samples(run, members)
        lines: dict[tuple[str, str], list[Line]] = defaultdict(list)
        legend = []
        for index, (joint, series) in enumerate(columns.items()):
            colour, info = _colour(joint, index), run.info(joint)
            for key, line in _motion_lines(info, colour, series):
                lines[key].append(line)
            text = joint
            if any(joint == member.name for member in members) and (limit := info.input_limit):
                unit = info.input_unit
                for its_unit, new in _drive_lines(info, colour, series).items():
                    lines["Command", its_unit] += new
                text += f" (±{limit:g} {unit})" if math.isfinite(limit) else ""
            legend.append(
                f'<span style="color: {colour}; display: inline-block">■ {html.escape(text)}</span>'
            )
        self._legend.content = (
            f'<div class="clock-text">{" ".join(legend)}<br>'
            "dashed: target; dotted: limit; time in seconds</div>"
        )
        for key in lines.keys() - self._charts.keys():
            self._charts[key] = Chart(self._page.gui, self._page.plots, ORDER.index(key[0]))
        for key, chart in self._charts.items():
            chart.draw(*key, times, lines[key])

    def _samples(
        self, run: Run, members: list[Steered]
    ) -> tuple[np.ndarray, dict[str, dict[str, np.ndarray]]]:
        """The times within the span, and the values at them by joint and quantity."""
        history, columns = run.link.history, {}
        times, values = history.recent(SPANS[self._span.value])
        joints = [joint for member in members for joint in member.joints]
        aimed = run.aimed(joints)
        for joint in joints:
            series = {
                quantity: rows[:, history.columns[joint]] for quantity, rows in values.items()
            }
            unused = [] if joint in aimed else ["reference", "reference_velocity"]
            if _takes_torque(run.info(joint)):
                series["command"] = series["effort"]
            columns[joint] = series | dict.fromkeys(unused, np.full(len(times), np.nan))
        return times, columns

    def _download(self, click: Click) -> None:
        """Every whole sample in the span, as a trace."""
        if not self._shown:
            self._page.message.show("there is nothing to download yet")
            return
        run, members = self._shown
        times, columns = self._samples(run, members)
        table, extras = {"time": times}, {}
        for joint, series in columns.items():
            series["measured"] = series["position"]  # the view knows only what the sensors read
            info = run.info(joint)
            if not _takes_torque(info):
                extras[info.command_column] = series["command"]
            if info.tracks_speed:
                extras[f"{joint}.target"] = series["reference"]
                series["reference"] = series["reference_velocity"]
            table |= {f"{joint}.{column}": series[column] for column in COLUMNS}
        table |= extras
        rows = np.column_stack(list(table.values()))
        missing = np.isnan(rows)
        whole = ~missing[:, ~missing.all(axis=0)].any(axis=1)  # a column may be blank throughout
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(map(as_text, table))
        writer.writerows(rows[whole].tolist())
        click.tab.send_file_download("plots.csv", text.getvalue().encode(), save_immediately=True)


def _motion_lines(
    info: JointInfo, colour: str, series: dict[str, np.ndarray]
) -> list[tuple[tuple[str, str], Line]]:
    """One joint's lines, each with the quantity and unit of its chart."""
    joint, (unit, scale) = info.name, shown_unit(info)
    place, speed = ("Position" if info.slides else "Angle", unit), ("Speed", f"{unit}/s")
    if info.tracks_speed:
        error = ("Error", speed[1]), series["reference_velocity"] - series["velocity"]
    else:
        error = ("Error", unit), series["reference"] - series["position"]
    target = f"{joint} target"
    return [
        (place, Line(joint, colour, SOLID, scale * series["position"])),
        (place, Line(target, colour, DASHED, scale * series["reference"])),
        (error[0], Line(joint, colour, SOLID, scale * error[1])),
        (speed, Line(joint, colour, SOLID, scale * series["velocity"])),
        (speed, Line(target, colour, DASHED, scale * series["reference_velocity"])),
    ]


def _takes_torque(info: JointInfo) -> bool:
    """True if its command is the effort that states carry."""
    return info.command_column == f"{info.name}.effort"


def _drive_lines(
    info: JointInfo, colour: str, series: dict[str, np.ndarray]
) -> dict[str, list[Line]]:
    """By unit: the command and, of a servo, the torque that its loop gives."""
    lines = {
        info.command_unit: _command_lines(info.name, colour, series["command"], info.command_limit)
    }
    if info.is_servo:
        limit = info.input_limit if info.input_unit == info.effort_unit else math.inf
        lines[info.effort_unit] = _command_lines(info.name, colour, series["effort"], limit)
    return lines


def _command_lines(joint: str, colour: str, command: np.ndarray, limit: float) -> list[Line]:
    """A far limit is left out, since it would flatten the command."""
    lines = [Line(joint, colour, SOLID, command)]
    if (np.abs(command) >= NEAR_LIMIT * limit).any():
        for sign in (-1, 1):
            lines.append(
                Line(f"{joint} limit", colour, DOTTED, np.full(len(command), sign * limit))
            )
    return lines


def _colour(joint: str, index: int) -> str:
    hands = (colour for hand, colour in HAND_COLOURS.items() if hand in joint)
    return next(hands, COLOURS[index % len(COLOURS)])
