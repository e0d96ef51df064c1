"""The model alone in RViz, with sliders where joint_state_publisher_gui is installed."""

from clock_bringup.launching.processes import announce, posed_model, rviz
from clock_bringup.launching.session import COMMON_OPTIONS, Session, describe
from launch import Action, LaunchDescription

ARGUMENTS = ("scenario", "model", "count", "namespace", "network", "rviz", *COMMON_OPTIONS)


def processes(session: Session) -> list[Action]:
    return [
        *announce(session, f"showing {session.settings['model']}, with no simulator"),
        *posed_model(session),  # robot_state_publisher, and the sliders
        *rviz(session, simulated=False),
    ]


def generate_launch_description() -> LaunchDescription:
    return describe(__file__, processes, ARGUMENTS)
