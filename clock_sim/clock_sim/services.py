"""The simulator's pause, resume, step and reset services."""

from collections.abc import Callable
from time import monotonic

from rclpy.node import Node
from rclpy.parameter import Parameter
from std_srvs.srv import Trigger

from clock_sim.lockstep.state_machine import Lockstep


def offer_services(node: Node, lockstep: Lockstep) -> None:
    def pause() -> str:
        lockstep.pause()
        return f"paused at {lockstep.stamp / 1e9:g} s"

    def resume() -> str:
        lockstep.resume()
        return f"running from {lockstep.stamp / 1e9:g} s"

    def step() -> str:
        return f"stepping to {lockstep.step() / 1e9:g} s"

    def reset() -> str:
        if not lockstep.reset():
            return "already at the initial state"
        return (
            f"the initial state follows at {(lockstep.stamp + lockstep.rules.period_ns) / 1e9:g} s"
        )

    def offer(action: Callable[[], str]) -> None:
        def serve(_: Trigger.Request, __: Trigger.Response) -> Trigger.Response:
            message = action()
            if node.get_parameter("paused").value != lockstep.paused:
                node.set_parameters([Parameter("paused", value=lockstep.paused)])
            if waiting_for := lockstep.waiting_for(monotonic()):
                message += f"; still waiting for {waiting_for}"
            return Trigger.Response(success=True, message=message)

        node.create_service(Trigger, f"clock_sim/{action.__name__}", serve)

    for action in (pause, resume, step, reset):
        offer(action)
