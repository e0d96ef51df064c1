"""The clock_controller executable."""

from clock_core.ros.process import require_supported_distribution, stop_on_signal


def main() -> int:
    with stop_on_signal() as stop:  # before the slow imports, so that Ctrl-C is clean there too
        require_supported_distribution()
        from clock_control.law.settings import NODE_SETTINGS, under
        from clock_control.node.node import ControllerNode
        from clock_core.ros.spinner import run_alone
        from clock_core.settings.values import Settings

        return run_alone(ControllerNode, stop, under(Settings(NODE_SETTINGS), {}).declared.values())
