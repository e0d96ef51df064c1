"""Shows a node's settings as ROS parameters, and takes live changes to them."""

from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches

from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.node import Node
from rclpy.parameter import Parameter

from clock_core.errors import InputError, unknown
from clock_core.settings.kinds import Value
from clock_core.settings.values import (
    AUTO,
    MIXED,
    ROS_PARAMETERS,
    XACRO,
    Setting,
    Settings,
    given_or,
    split_key,
)


def take_overrides(node: Node, declared: Iterable[Setting]) -> Settings:
    """The settings among the parameters that the node was started with.

    A scenario file also holds the other node's settings, so only a near miss is an error.
    """
    settings, layer, unused = Settings(declared), {}, []
    for key, parameter in node.get_parameters_by_prefix("").items():
        name = split_key(key)[1]
        if settings.knows(key):
            layer[key] = parameter.value
        elif not key.startswith(ROS_PARAMETERS):
            as_long = [other for other in settings.declared if abs(len(other) - len(name)) <= 1]
            if get_close_matches(name.lower(), as_long, cutoff=0.8):
                raise unknown("setting", name, settings.declared)
            unused.append(key)
    if unused:
        node.get_logger().warning(f"this node does not use {', '.join(unused)}")
    for key in layer:
        node.set_descriptor(key, ParameterDescriptor(dynamic_typing=True))
        node.undeclare_parameter(key)
    return settings.updated(layer)


def _describe(setting: Setting) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(
        description=setting.summary(),
        additional_constraints=setting.kind.allowed,
        read_only=not setting.live,
        dynamic_typing=True,  # `2`, `2.0` and the text `1e-5` are all doubles to us
    )
    if bounds := setting.kind.bounds:
        if type(setting.default) is int:
            descriptor.integer_range = [IntegerRange(from_value=bounds[0], to_value=bounds[1])]
        else:
            low, high = map(float, bounds)
            descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
    return descriptor


class LiveParameters:
    """Declares every setting, bare and per joint, and keeps the two forms in step.

    `resolve` checks a whole set of settings, raising InputError, and returns the values to show
    in place of `auto` or of a joint's given value. `apply` puts a checked set into effect.
    `settle` may first pin down a value that depends on the moment.
    """

    def __init__(
        self,
        node: Node,
        settings: Settings,
        joints: list[str],
        resolve: Callable[[Settings], Mapping[str, Value]],
        apply: Callable[[Settings], None],
        settle: Callable[[Settings], Settings] = lambda settings: settings,
    ) -> None:
        self._settings, self._joints, self._resolve, self._apply = settings, joints, resolve, apply
        self._settle, self._shown = settle, self._show(settings)
        self._proposal: tuple[Settings, dict[str, Value]] | None = None
        self._refusal = ""
        descriptors = {
            split_key(key)[1]: _describe(settings.declaration(key)) for key in self._shown
        }
        self._any_live_key = next(key for key in self._shown if settings.declaration(key).live)
        node.declare_parameters(
            "",
            [(key, v, descriptors[split_key(key)[1]]) for key, v in self._shown.items()],
            ignore_override=True,
        )
        node.add_pre_set_parameters_callback(self._propose)
        node.add_on_set_parameters_callback(
            lambda _: SetParametersResult(successful=not self._refusal, reason=self._refusal)
        )
        node.add_post_set_parameters_callback(self._commit)

    def _show(self, settings: Settings) -> dict[str, Value]:
        resolved = self._resolve(settings)
        views = {joint: settings.of(joint) for joint in self._joints}
        shown: dict[str, Value] = {XACRO + k: v for k, v in settings.xacro_arguments().items()}
        for name, setting in settings.declared.items():
            if not setting.per_joint:
                shown[name] = given_or(settings[name], resolved.get(name, AUTO))
                continue
            each = {
                f"{joint}.{name}": resolved.get(f"{joint}.{name}", given_or(view[name], AUTO))
                for joint, view in views.items()
            }
            values = set(each.values())
            shown |= each | {name: values.pop() if len(values) == 1 else MIXED}
        return shown

    def _propose(self, parameters: list[Parameter]) -> list[Parameter]:
        """Check a request, and widen it to every parameter that it changes."""
        self._proposal, self._refusal = None, ""
        named = [(self._settings.canonical(p.name), p) for p in parameters]
        asked = {key: p.value for key, p in named if key in self._shown}
        # rclpy would answer for a read-only or out-of-range value with less to say than we have.
        # It needs some parameter in the list, so one that does not change stands in.
        unchanged = [Parameter(self._any_live_key, value=self._shown[self._any_live_key])]
        try:
            settings = self._settle(self._settings.updated(self._live_part(asked)))
            shown = self._show(settings)
        except InputError as error:
            self._refusal = str(error)
            return unchanged
        self._proposal = settings, shown
        changed = [key for key in shown if key in asked or shown[key] != self._shown[key]]
        live = [Parameter(k, value=shown[k]) for k in changed if settings.declaration(k).live]
        return [p for key, p in named if key not in asked] + live or unchanged

    def _live_part(self, asked: dict[str, Value]) -> dict[str, Value]:
        live = {}
        for key, raw in asked.items():
            setting = self._settings.declaration(key)
            if setting.live:
                live[key] = raw
            elif raw != MIXED and given_or(setting.parse(raw, key), AUTO) != self._shown[key]:
                raise InputError(f"{key} cannot change during a run; restart with {key}:={raw}")
        return live

    def _commit(self, _: list[Parameter]) -> None:
        if self._proposal:
            self._settings, self._shown = self._proposal
            self._apply(self._settings)
