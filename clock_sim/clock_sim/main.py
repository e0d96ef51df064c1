"""The clock_sim executable."""

from clock_core.ros.process import require_supported_distribution, stop_on_signal


def main() -> int:
    with stop_on_signal() as stop:  # before the slow imports, so that Ctrl-C is clean there too
        require_supported_distribution()
        from clock_core.ros.spinner import run_alone
        from clock_sim.lockstep.interface import NODE_SETTINGS
        from clock_sim.node.node import SimNode

        return run_alone(SimNode, stop, NODE_SETTINGS)
