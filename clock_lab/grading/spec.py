"""Reads a grading spec: the cases to run, and the limits that each must meet."""

import math
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from clock_bringup.experiment.experiment import (
    OFFLINE_DURATION,
    OFFLINE_START,
    Experiment,
    choose_settings,
)
from clock_bringup.experiment.scenario import (
    absolute_files,
    bundled_scenarios,
    load_settings,
    read_parameters,
)
from clock_control.law.loading import NO_LAW, load_law
from clock_core.errors import InputError, unknown
from clock_core.files import FilePath, locate
from clock_core.settings.kinds import angle, number
from clock_core.settings.schema import LOAD, tagged
from clock_core.settings.values import GAINS, Setting, split_key
from clock_lab.metrics.metrics import ABOUT, METRICS, blank_score, metric_units
from clock_lab.metrics.trace import Trace

MAX_MEGABYTES = 1
MAX_CASES = 200
MAX_NUMBERS = 20_000_000  # in one case's trace: 160 MB
CASE_KEYS = ("settings", "limits", "band", "about")  # at the top, they are for every case
# Marking decides these, whatever a scenario says.
FIXED = {
    "namespace": "",
    "network": "localhost",
    "speed": 0,
    "lockstep": True,
    "paused": False,
    "answer_timeout": math.inf,
}
_SECONDS = number(0.01, 1e6)


class Allowances(NamedTuple):
    """Seconds that a submission may take."""

    timeout: float = 10.0  # to answer one state
    startup_timeout: float = 20.0  # to be ready for the first
    run_timeout: float = 600.0  # for a whole run


class Case(NamedTuple):
    name: str
    scenario: str
    scenario_law: str  # the law that the scenario's gains are for
    settings: dict[str, Any]
    nominal_settings: dict[str, Any]  # without the loads that the case itself sets
    limits: dict[str, dict[str, float]]  # by joint, then by metric; every joint has an entry
    band: str | None
    about: str
    periods: int

    def experiment(self) -> Experiment:
        """The case's plant, under no law."""
        return self._build(self.settings, NO_LAW)

    def nominal(self, controller: str = NO_LAW) -> Experiment:
        """The experiment that the controller is told of."""
        return self._build(self.nominal_settings, controller)

    def under_law(self, law_file: str) -> Experiment:
        """The case's plant, under a law whose model is the nominal one."""
        return self.nominal(law_file).with_machine(self.experiment().machine)

    def _build(self, values: Mapping[str, Any], controller: str) -> Experiment:
        """A law keeps its gains, unless the case sets them or the scenario is for that very law."""
        law = load_law(controller)
        own_gains = {GAINS + field.name for field in law.gains}
        given = {
            key: value
            for key, value in values.items()
            if not split_key(key)[1].startswith(GAINS) or split_key(key)[1] in own_gains
        }
        settings = choose_settings(self.scenario, given | FIXED | {"controller": law})
        if Path(self.scenario_law).resolve() != Path(controller).resolve():
            gains = {setting.name for setting in settings.declared.values() if setting.is_gain}
            settings = settings.without(gains).updated(given)
        # A node's run must start and end as an offline one does.
        start = {} if "start_time" in settings.given else {"start_time": OFFLINE_START}
        duration = settings["duration"] or OFFLINE_DURATION
        return Experiment.of(settings.updated(start | {"duration": duration}))


class Spec(NamedTuple):
    path: Path
    allowances: Allowances
    cases: list[Case]


def read_spec(file: FilePath) -> Spec:
    """Raises InputError for any mistake, so that nothing is run against a bad spec."""
    path = locate("spec", str(Path(file).absolute()), {}, MAX_MEGABYTES)
    with _within(str(file)):
        # Nodes keep every value as text, where YAML 1.1 would make the number 308 of 5:08.
        document = yaml.compose(path.read_bytes(), yaml.SafeLoader)
        top = _block(document, (*Allowances._fields, *CASE_KEYS, "cases"))
        times: dict[str, Any] = {
            key: Setting(key, 0.0, "s", _SECONDS, "").parse(_bare(_text(top[key], key), "s"), key)
            for key in Allowances._fields
            if key in top
        }
        with _within("cases"):
            blocks = _block(top.get("cases"))
        if not 0 < len(blocks) <= MAX_CASES:
            raise InputError(f"expected 1 to {MAX_CASES} named cases under `cases:`")
        cases = []
        for name, block in blocks.items():
            with _within(f"case {name!r}"):
                cases.append(_case(name, [top, _block(block, CASE_KEYS)], path.parent))
    return Spec(path, Allowances(**times), cases)


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise InputError(f"{place}: its YAML is nested without end") from None
    except (yaml.YAMLError, InputError) as error:
        raise InputError(f"{place}: {' '.join(str(error).split())}") from None


def _block(node: yaml.Node | None, valid: Collection[str] = ()) -> dict[str, yaml.Node]:
    """A mapping's values by name, after those that it merges in with `<<`."""
    if node is None or node.tag.endswith(":null"):
        return {}
    if not isinstance(node, yaml.MappingNode):
        raise InputError(f"expected `name: value` entries at line {node.start_mark.line + 1}")
    own: dict[str, yaml.Node] = {}
    for key, value in node.value:
        name = _text(key, "a name")
        if name in own:
            raise InputError(f"{name!r} is given twice")
        if valid and name not in (*valid, "<<"):
            raise unknown("key", name, valid)
        own[name] = value
    return _block(own.pop("<<", None), valid) | own


def _text(node: yaml.Node, what: str) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise InputError(f"{what} must be one value, at line {node.start_mark.line + 1}")
    return str(node.value)


def _bare(text: str, unit: str) -> str:
    return text.strip().removesuffix(unit)


def _case(name: str, layers: list[dict[str, yaml.Node]], folder: Path) -> Case:
    """`layers` are the spec's top and then the case's own block, which wins."""
    with _within("settings"):
        shared, own = (_settings(layer.get("settings"), folder) for layer in layers)
    settings = shared | own
    nominal = shared | {key: v for key, v in own.items() if split_key(key)[1] not in tagged(LOAD)}
    written: dict[str, str] = {}
    options: dict[str, str] = {}
    for layer in layers:
        with _within("limits"):
            written |= _written_limits(layer.get("limits"))
        options |= {key: _text(layer[key], key) for key in ("band", "about") if key in layer}
    for key in sorted(settings.keys() & {"controller", *FIXED}):
        raise InputError(f"marking sets {key} itself, so leave it out")
    band, about = options.get("band"), options.get("about", ABOUT[0])
    blank_score(band=band)
    if about not in ABOUT:
        raise unknown("value of about", about, ABOUT)

    scenario = str(settings.pop("scenario", "default"))
    nominal.pop("scenario", None)
    if scenario not in bundled_scenarios():
        beside = folder / Path(scenario).expanduser()
        scenario = scenario if scenario.isidentifier() and not beside.exists() else str(beside)
    scenario_law = load_settings({"scenario": scenario})["controller"]
    case = Case(name, scenario, scenario_law, settings, nominal, {}, band, about, 0)
    experiment = case.experiment()
    _check(experiment)
    if nominal != settings:
        with _within("the controller's model, which lacks the loads that this case sets"):
            case.nominal()
    limits = _limits(written, {j.name: metric_units(j) for j in experiment.machine.joints})
    return case._replace(limits=limits, periods=experiment.periods)


def _settings(node: yaml.Node | None, folder: Path) -> dict[str, Any]:
    if node is None or not _block(node):
        return {}
    settings = read_parameters(yaml.serialize(node).encode(), "")
    return settings | absolute_files(settings, folder)


def _check(experiment: Experiment) -> None:
    if experiment.settings["start_time"] == "now":
        raise InputError("start_time now would not repeat; give a time, such as 5:08")
    if not any(coordinate.input_limit for coordinate in experiment.machine.coordinates):
        raise InputError("no joint has a motor, so there is nothing to control")
    if (experiment.periods + 1) * len(experiment.columns) > MAX_NUMBERS:
        raise InputError(
            f"its trace is over the limit of {MAX_NUMBERS:,} numbers; shorten duration"
        )


def _written_limits(node: yaml.Node | None) -> dict[str, str]:
    """Limits by `metric` or `joint.metric`. A joint's may also be in a block under its name."""
    written: dict[str, str] = {}
    for key, value in _block(node).items():
        if isinstance(value, yaml.MappingNode) and key not in METRICS:
            written |= {f"{key}.{name}": _text(own, name) for name, own in _block(value).items()}
        else:
            written[key] = _text(value, key)
    return written


def case_trace(experiment: Experiment, numbers: np.ndarray) -> Trace:
    """A trace of these numbers, which are its rows one after another."""
    rows = numbers.reshape(-1, len(experiment.columns))
    return Trace(experiment.machine.joints, rows, experiment.extra_columns)


def _limits(
    written: Mapping[str, str], joints: Mapping[str, Mapping[str, str]]
) -> dict[str, dict[str, float]]:
    """Each joint's upper bounds. One that names the joint wins over one for every joint."""
    limits: dict[str, dict[str, float]] = {joint: {} for joint in joints}
    for key in sorted(written, key=lambda key: "." in key):
        joint, _, metric = key.rpartition(".")
        if metric not in METRICS:
            raise unknown("metric", metric, METRICS)
        if joint and joint not in joints:
            raise unknown("joint", joint, joints)
        for name in [joint] if joint else joints:
            unit = joints[name][metric] or "%"
            kind = angle(0, 1e9) if unit.startswith("rad") else number(0, 1e9)
            kind = kind._replace(allowed=f"{kind.allowed}, in {unit}")
            bound: Any = Setting(key, 0.0, unit, kind, "").parse(_bare(written[key], unit), key)
            limits[name][metric] = bound
    return limits
