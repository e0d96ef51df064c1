"""Starts an experiment's nodes in this process, on real topics, and records their run."""

import math
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from clock_bringup.experiment.experiment import Experiment
from clock_bringup.experiment.trace_format import extras_of, trace_writer, write_row
from clock_bringup.launching.wiring import NodeSpec, loop_nodes
from clock_control.defaults import describe_choice
from clock_control.law.loading import NO_LAW
from clock_control.node.node import ControllerNode
from clock_core.ros.network import network_notice
from clock_core.ros.node import PolledNode
from clock_core.ros.spinner import ros_context
from clock_core.settings.values import Settings, split_key
from clock_sim.node.claim import refuse_if_claimed
from clock_sim.node.node import SimNode

CHOOSE_A_REFERENCE = {"reference", "start_time", "trajectory"}


class LiveRun:
    """The simulator and its controller nodes, and the trace's row for their present state."""

    def __init__(
        self, experiment: Experiment, specs: list[NodeSpec], nodes: list[PolledNode]
    ) -> None:
        """`nodes` gains those that are made here. Any added later are destroyed with them."""
        self.experiment, self.nodes = experiment, nodes
        self.columns, self._extras = experiment.columns, extras_of(experiment.machine)
        # For a controller in this process that has targets of its own: their positions by joint.
        self.targets: Callable[[], Mapping[str, float]] | None = None
        settings = experiment.settings
        chosen = {split_key(key)[1] for key in settings.given if key not in settings.derived}
        has_law = settings["controller"] != NO_LAW
        self._aims_at_reference = has_law or not chosen.isdisjoint(CHOOSE_A_REFERENCE)
        self._row = [0.0] * len(self.columns)

        namespace = settings["namespace"]
        sim_spec, *controller_specs = specs
        self.sim = SimNode(sim_spec.parameters, namespace, experiment.machine)
        nodes.append(self.sim)
        self.controllers: list[ControllerNode] = []
        for spec in controller_specs:
            node = ControllerNode(spec.parameters, namespace, spec.name, experiment.nominal)
            self.controllers.append(node)
            nodes.append(node)
        from clock_bringup.drawing.markers import (
            MarkerNode,  # loads while discovery takes its 0.1 s
        )

        nodes.append(MarkerNode(experiment, namespace, self.named_row, list(nodes)))

    def references(self) -> Sequence[float]:
        """Where the controller aims each joint now, laid out as a Control's; NaN where unknown."""
        names = self.sim.machine.names
        if not self._aims_at_reference:
            self._aims_at_reference = self.sim.lockstep.delivery.graph.reference_is_read
        nodes = self.controllers if self._aims_at_reference else []
        if len(nodes) == 1 and not self.targets:
            return nodes[0].control.references
        references = [math.nan] * (2 * len(names))
        for node in nodes:
            for slot in node.slots:
                for place in (slot, slot + len(names)):
                    references[place] = node.control.references[place]
        if self.targets:
            targets = self.targets()
            references[: len(names)] = map(targets.get, names, references)
        return references

    def row(self) -> Sequence[float]:
        write_row(self._row, 0, self.sim.elapsed, self.sim.plant, self.references(), self._extras)
        return self._row

    def named_row(self) -> dict[str, float]:
        return dict(zip(self.columns, self.row(), strict=True))


@contextmanager
def joined(settings: Settings) -> Iterator[list[PolledNode]]:
    """Join the ROS graph on the chosen network. Nodes added to the list end with the block."""
    with ros_context(settings["network"], []) as nodes:
        print(network_notice(settings["network"]), file=sys.stderr)
        yield nodes


@contextmanager
def live_run(
    experiment: Experiment,
    out: Path | None,
    ros_arguments: list[str] | None = None,
    plant_only: bool = False,
) -> Iterator[LiveRun]:
    """A run that is ready to be spun. With `plant_only` it has no controller node of ours.

    `ros_arguments` come from launch, which has already said what runs.
    """
    settings = experiment.settings
    refuse_if_claimed(settings["namespace"])
    specs = loop_nodes(experiment)[: 1 if plant_only else None]
    with ExitStack() as stack:
        if ros_arguments is None:
            nodes = stack.enter_context(joined(settings))
            for notice in describe_choice(settings):
                print(f"note: {notice}", file=sys.stderr)
        else:
            nodes = stack.enter_context(ros_context(settings["network"], ros_arguments))
        run = LiveRun(experiment, specs, nodes)
        if out:
            writer = stack.enter_context(trace_writer(out, run.columns, salvage=True))
            run.sim.on_period = lambda: writer.write(run.row())
        yield run
