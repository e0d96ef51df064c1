"""A row of clocks, each with a controller node of its own: `count:=8`."""

from clock_bringup.launching.processes import announce, control_loop, robot_state_publisher, rviz
from clock_bringup.launching.session import Session, describe
from launch import Action, LaunchDescription


def processes(session: Session) -> list[Action]:
    return [
        *announce(session),
        *control_loop(session),  # clock_sim, clock1_controller, clock2_controller and so on
        *robot_state_publisher(session),  # unless tf:=false
        *rviz(session),  # unless rviz:=false
    ]


def generate_launch_description() -> LaunchDescription:
    return describe(__file__, processes, scenario="row")
