"""The `markers` topic for RViz: a ghost of the target, the props, and a line of status.

The node runs in the loop's process and reads the run there. It subscribes to nothing, so lockstep
never sees it, and while nobody reads the topic it only counts readers twice a second.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from time import thread_time
from typing import Any

from geometry_msgs.msg import Point, Quaternion, Vector3
from rclpy.node import Node
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from clock_bringup.drawing.props import WHITE, Prop, Staging, make_props, read_staging
from clock_bringup.drawing.readouts import Lookup, input_limit, is_driven, time_aimed_at
from clock_bringup.drawing.rviz import status_place
from clock_bringup.experiment.experiment import Experiment
from clock_bringup.launching.wiring import frame_prefix
from clock_core.machine.machine import Machine
from clock_core.model.robot import Pose, link_poses
from clock_core.model.visuals import Visual, ghost_colour, ghost_links, quaternion, read_visuals
from clock_core.ros.node import PolledNode

TOPIC = "markers"
INTERVAL, IDLE_INTERVAL = (
    0.05,
    0.5,
)  # wall seconds between looks, while running and read, and if not
BUSY_SHARE = 0.1  # of the loop's time, at most; a large model is drawn less often
ORANGE = (1.0, 0.65, 0.2, 1.0)
TYPES = {
    "box": Marker.CUBE,
    "cylinder": Marker.CYLINDER,
    "sphere": Marker.SPHERE,
    "mesh": Marker.MESH_RESOURCE,
    "triangles": Marker.TRIANGLE_LIST,
    "text": Marker.TEXT_VIEW_FACING,
}

Row = Mapping[str, float]


class MarkerNode(PolledNode):
    """`row` gives the present row of the trace, and `sources` are the loop's nodes."""

    def __init__(
        self,
        experiment: Experiment,
        namespace: str,
        row: Callable[[], Row],
        sources: Sequence[Node],
    ) -> None:
        super().__init__("clock_markers", None, namespace)
        self._machine, self._row, self._sources = experiment.machine, row, sources
        self._frame = frame_prefix(namespace.strip("/")) + self._machine.robot.root
        self._publisher = self.create_publisher(MarkerArray, TOPIC, 1)
        self._painter: Painter | None = None
        self._look_at = self._repeat_at = 0.0
        self._painted_time = math.nan

    def wake_at(self) -> float:
        return self._look_at

    def poll(self, now: float) -> bool:
        if now < self._look_at:
            return False
        self._look_at = now + IDLE_INTERVAL
        if not self._publisher.get_subscription_count():
            return False
        began, row = thread_time(), self._row()
        if row["time"] != self._painted_time or now >= self._repeat_at:
            self._painter = self._painter or Painter(self._machine, self._frame, self._setting)
            self._publisher.publish(MarkerArray(markers=self._painter.paint(row)))
            self._painted_time, self._repeat_at = row["time"], now + IDLE_INTERVAL
        self._look_at = now + min(max(INTERVAL, (thread_time() - began) / BUSY_SHARE), 1.0)
        return False

    def _setting(self, key: str) -> Any:
        owners = (node for node in self._sources if node.has_parameter(key))
        return next((node.get_parameter(key).value for node in owners), None)


class Painter:
    """Turns rows of a trace into markers, all in the frame of the model's root."""

    def __init__(self, machine: Machine, frame: str, setting: Lookup) -> None:
        self._machine, self._frame, self._setting = machine, frame, setting
        visuals, _ = read_visuals(machine.robot)
        self._ghosts = [visual._replace(colour=ghost_colour(visual.colour)) for visual in visuals]
        self._status_place = status_place(machine.robot)
        self._staging: Staging | None = None
        self._props: list[Prop] = []
        self._sent: dict[tuple[str, int], tuple[Visual, Marker]] = {}

    def paint(self, row: Row) -> list[Marker]:
        """Every marker and every deletion so far, since a slow RViz skips messages."""
        machine, robot = self._machine, self._machine.robot
        positions = machine.locked | {name: row[f"{name}.position"] for name in machine.names}
        targets = {
            name: target
            for name in machine.names
            if math.isfinite(target := row.get(f"{name}.target", row[f"{name}.reference"]))
            and is_driven(robot, self._setting, name)
        }
        if (staging := read_staging(machine, self._setting)) != self._staging:
            self._staging, self._props = staging, make_props(robot, staging)

        actual, aimed = link_poses(robot, positions), link_poses(robot, positions | targets)
        ghostly = ghost_links(robot, targets)
        parts: dict[str, list[tuple[Visual, Pose]]] = {
            "target": [(v, aimed[v.link]) for v in self._ghosts if v.link in ghostly],
            "props": [],
            "status": [(self._status(row, targets), actual[robot.root])],
        }
        for prop in self._props:
            pose = actual[prop.link]
            pose = pose.then(prop.motion(positions, row["time"])) if prop.motion else pose
            parts["props"] += [(visual, pose) for visual in prop.visuals]
        wanted = {
            (group, i): part for group, members in parts.items() for i, part in enumerate(members)
        }

        for key in self._sent.keys() - wanted.keys():
            self._sent[key][1].action = Marker.DELETE
        for key, (visual, pose) in wanted.items():
            if key not in self._sent or self._sent[key][0] is not visual:
                self._sent[key] = visual, _marker(self._frame, *key, visual)
            marker = self._sent[key][1]
            marker.action = Marker.ADD
            _place(marker, pose.then(visual.origin))
        return [marker for _, marker in self._sent.values()]

    def _status(self, row: Row, targets: Mapping[str, float]) -> Visual:
        """The time, the largest error, and the motors that are at their limit."""
        machine, setting = self._machine, self._setting
        words = [f"t={row['time']:.1f}s"]
        if time := time_aimed_at(setting, targets):
            words.append(f"target={time}")
        errors: dict[str, float] = {}  # the largest in each unit
        for joint in (joint for joint in machine.joints if joint.name in targets):
            unit, scale = joint.small_unit
            unit += "/s" if joint.tracks_speed else ""
            error = scale * abs(row[f"{joint.name}.reference"] - row[joint.tracked_column])
            errors[unit] = max(errors.get(unit, 0.0), error)
        words += [f"error={error:.2f}{unit}" for unit, error in errors.items()]
        saturated = [
            joint.name
            for joint in (coordinate.info for coordinate in machine.coordinates)
            if 0 < input_limit(setting, joint) * (1 - 1e-9) <= abs(row[joint.input_column])
        ]
        if saturated:
            words.append(f"saturated={saturated[0] if len(saturated) == 1 else len(saturated)}")
        pose, height = self._status_place
        colour = ORANGE if saturated else WHITE
        text = "|".join(words)  # RViz draws every space a metre wide
        return Visual(machine.robot.root, pose, "text", (height,) * 3, colour, text)


def _marker(frame: str, group: str, index: int, visual: Visual) -> Marker:
    """Its stamp stays zero, so RViz needs no transform for any particular time."""
    red, green, blue, opacity = map(float, visual.colour)
    x, y, z = map(float, visual.scale)
    marker = Marker(ns=group, id=index, type=TYPES[visual.shape], scale=Vector3(x=x, y=y, z=z))
    marker.header.frame_id = frame
    marker.color = ColorRGBA(r=red, g=green, b=blue, a=opacity)
    if visual.shape == "text":
        marker.text, marker.scale.x, marker.scale.y = visual.source, 0.0, 0.0
    elif visual.shape == "mesh":
        marker.mesh_resource = visual.source
    elif visual.triangles is not None:
        marker.points = [
            Point(x=x, y=y, z=z) for x, y, z in visual.triangles.reshape(-1, 3).tolist()
        ]
    return marker


def _place(marker: Marker, pose: Pose) -> None:
    x, y, z = pose.position.tolist()
    marker.pose.position = Point(x=x, y=y, z=z)
    w, x, y, z = quaternion(pose.rotation).tolist()
    marker.pose.orientation = Quaternion(x=x, y=y, z=z, w=w)
