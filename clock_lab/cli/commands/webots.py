"""Run a Webots controller script unchanged. Its output and exit status pass through.

clock webots clock.py speed:=0 duration:=200
clock webots clock.py mount:=wall motor_torque:=0.5 --out run.csv
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from clock_bringup.experiment.experiment import Experiment
from clock_bringup.launching.live import live_run
from clock_core.errors import InputError
from clock_core.model.urdf import bundled_models
from clock_core.ros.process import stop_on_signal
from clock_lab.cli.arguments import add_out, add_settings, read_settings
from clock_lab.results import print_notices
from clock_lab.webots.host import ScriptFailed, run_script
from clock_lab.webots.world import ScriptNode, World


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("script", help="a Python controller written for Webots")
    add_settings(parser)
    add_out(parser, "FILE.csv", "a trace")


def execute(arguments: Namespace) -> int:
    with stop_on_signal() as stop:
        script = Path(arguments.script).resolve()
        if not script.is_file():
            raise InputError(f"script {arguments.script!r} does not exist")
        given = read_settings(arguments.settings)
        for name in given.keys() & {"controller", "lockstep"}:
            raise InputError(
                f"{name} cannot be set here: the script is the controller, in lockstep"
            )
        experiment = Experiment(**given, controller="none", lockstep=True)
        settings = experiment.settings
        if servos := [joint.name for joint in experiment.machine.joints if joint.is_servo]:
            raise InputError(
                f"{servos[0]} is a servo, and a Webots motor is one of its own; set drive:=torque"
            )
        try:
            with live_run(experiment, arguments.out) as run:
                link = ScriptNode(experiment.machine, settings["namespace"], list(run.nodes), stop)
                run.nodes.append(link)
                run.targets = World(link, clock_names=settings["model"] in bundled_models()).targets
                run_script(script, link, stop)
                run_went_on = link.signals_told is None and not stop.requested
                if run_went_on and (settings["duration"] or link.stamp <= 0):
                    ended = run.sim.stamp / 1e9
                    print_notices([f"the script ended at {ended:g} s, and the run with it"])
        except ScriptFailed as failure:
            return failure.status
    return 0
