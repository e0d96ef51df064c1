"""Starts an experiment's nodes in this process, on real topics, and records their run."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from clock_bringup.experiment import Experiment
from clock_bringup.maths.rows import column_names, read_sensors, write_row
from clock_bringup.network import network_notice, node_environment
from clock_bringup.wiring import loop_nodes
from clock_control.maths.control import control_axis
from clock_control.node import ControllerNode
from clock_core.ros.node import PolledNode
from clock_core.ros.spinner import ros_context
from clock_core.settings.values import Settings
from clock_lab.traces.writer import trace_writer
from clock_sim.node import SimNode


class LiveRun(NamedTuple):
    experiment: Experiment
    sim: SimNode
    controllers: list[ControllerNode]
    nodes: list[PolledNode]  # all that are destroyed at the end

    def references(self) -> list[float]:
        """Each joint's reference now; with no built-in controller, the scenario's."""
        if len(self.controllers) == 1:
            return list(self.controllers[0].control.references)
        control = self.experiment.control
        for node in self.controllers:
            for joint in node.control.joints:
                control.references[joint.slot] = node.control.references[joint.slot]
        if not self.controllers:
            read_sensors(self.sim.plant, control)
            for i in range(len(control.loops)):
                control_axis(control, i, self.sim.stamp, self.sim.epoch)
        return list(control.references)


@contextmanager
def joined(settings: Settings) -> Iterator[list[PolledNode]]:
    """Join the ROS graph on the chosen network. Nodes added to the list end with the block."""
    with tempfile.TemporaryDirectory(prefix="clock-") as scratch:
        environment = node_environment(settings["network"], os.environ, Path(scratch))
        for key in os.environ.keys() - environment.keys():
            del os.environ[key]
        os.environ.update(environment)
        print(network_notice(settings["network"]), file=sys.stderr)
        with ros_context([]) as nodes:
            yield nodes


@contextmanager
def live_run(experiment: Experiment, out: Path | None) -> Iterator[LiveRun]:
    sim_spec, *controller_specs = loop_nodes(experiment)
    namespace = experiment.settings["namespace"]
    with ExitStack() as stack:
        writer = out and stack.enter_context(
            trace_writer(out, column_names(experiment.machine.names), salvage=True)
        )
        nodes = stack.enter_context(joined(experiment.settings))
        sim = SimNode(sim_spec.parameters, namespace)
        controllers = [ControllerNode(s.parameters, namespace, s.name) for s in controller_specs]
        nodes += [sim, *controllers]
        run = LiveRun(experiment, sim, controllers, nodes)
        if writer:
            row = [0.0] * len(column_names(sim.machine.names))

            def record() -> None:
                write_row(row, 0, sim.stamp / 1e9, sim.plant, run.references())
                writer.write(row)

            sim.on_period = record
        yield run
