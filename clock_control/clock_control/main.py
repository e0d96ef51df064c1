"""The clock_controller executable."""

from clock_core.ros.signals import stop_on_signal


def main() -> int:
    with stop_on_signal() as stop:  # before the slow imports, so that Ctrl-C is clean there too
        from clock_control.node import ControllerNode
        from clock_core.ros.spinner import run_alone

        return run_alone(ControllerNode, stop)
