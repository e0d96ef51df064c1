"""Draws a robot in 3D, moves its joints, and points the cameras at it."""

import math
from collections.abc import Mapping

import numpy as np
import viser
from viser.transforms import SO3

from clock_core.model.framing import framing
from clock_core.model.urdf import Pose, Robot, UrdfJoint, rotation_about
from clock_lab.browser.shapes import Shape

FIELD_OF_VIEW = math.radians(30)  # vertical; narrow, so that raised hands still read true
BORDER = 1.12
UPRIGHT = rotation_about(np.eye(3)[0], math.pi / 2)  # turns 12 o'clock to +z, and the face to −y
FACE_ON, OBLIQUE = (0.0, -1.0, 0.0), (0.45, -0.8, 0.4)  # toward the camera


class Scene:
    def __init__(self, server: viser.ViserServer, robot: Robot, shapes: list[Shape]) -> None:
        self._server, self._robot = server, robot
        self._root = server.scene.add_frame("/model", show_axes=False)
        server.scene.add_light_ambient("/light", intensity=1.0)  # a dial faces away from viser's
        self._frames: dict[str, viser.FrameHandle] = {}
        self._shown: dict[str, float] = {}
        paths = {robot.root: self._root.name}  # numbered, as a link's name may hold a slash
        for number, joint in enumerate(robot.outward):
            paths[joint.child] = f"{paths[joint.parent]}/link{number}"
            self._frames[joint.name] = server.scene.add_frame(paths[joint.child], show_axes=False)
            self._place(joint, 0.0)
        for number, shape in enumerate(shapes):
            red, green, blue, opacity = shape.rgba
            server.scene.add_mesh_simple(
                f"{paths[shape.link]}/shape{number}",
                shape.vertices,
                shape.faces,
                color=(round(255 * red), round(255 * green), round(255 * blue)),
                opacity=opacity if opacity < 1 else None,
                flat_shading=True,
                side="double",  # a negative scale turns a mesh inside out
                cast_shadow=False,
                receive_shadow=False,
            )

        self._is_dial = framing(robot).is_dial
        base = UPRIGHT if self._is_dial else np.eye(3)
        self._root.wxyz = SO3.from_matrix(base).wxyz
        self._low, self._high = _swept_bounds(robot, shapes, base)
        self._aspects: dict[int, float] = {}  # by tab
        self._aim(server.initial_camera, aspect=1.0)

    def show(self, positions: Mapping[str, float]) -> None:
        for name, position in positions.items():
            if name in self._frames and position != self._shown[name]:
                self._place(self._robot.joints[name], position)

    def fit(self) -> None:
        """Aim the camera of each tab that is new, or has changed its shape."""
        cameras = {tab: client.camera for tab, client in self._server.get_clients().items()}
        aspects = {tab: c.image_width / max(c.image_height, 1) for tab, c in cameras.items()}
        for tab, aspect in aspects.items():
            if aspect and not math.isclose(aspect, self._aspects.get(tab, 0.0), rel_tol=0.02):
                self._aim(cameras[tab], aspect)
        self._aspects = aspects

    def remove(self) -> None:
        self._root.remove()

    def _aim(self, camera: viser.CameraHandle | viser.InitialCameraConfig, aspect: float) -> None:
        """Fit the model into a picture whose width is `aspect` times its height."""
        centre, half = (self._low + self._high) / 2, (self._high - self._low) / 2
        width, depth, height = half if self._is_dial else np.full(3, max(half))
        distance = depth + BORDER * max(height, width / aspect) / math.tan(FIELD_OF_VIEW / 2)
        camera.fov = FIELD_OF_VIEW
        camera.near, camera.far = distance / 100, distance * 100
        camera.position = centre + distance * np.array(FACE_ON if self._is_dial else OBLIQUE)
        camera.look_at = centre

    def _place(self, joint: UrdfJoint, position: float) -> None:
        pose, frame = _pose(joint, position), self._frames[joint.name]
        frame.wxyz, frame.position = SO3.from_matrix(pose.rotation).wxyz, pose.position
        self._shown[joint.name] = position


def _pose(joint: UrdfJoint, position: float) -> Pose:
    """Of the child link, in its parent's frame."""
    if joint.type == "prismatic":
        return joint.origin.then(Pose(np.eye(3), position * joint.axis))
    if joint.type in ("revolute", "continuous"):
        return joint.origin.then(Pose(rotation_about(joint.axis, position), np.zeros(3)))
    return joint.origin


def _swept_bounds(
    robot: Robot, shapes: list[Shape], base: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The corners of a box that holds the model at each quarter turn of its joints."""
    corners = []
    for turn in np.arange(4) * math.pi / 2:
        poses = {robot.root: Pose(base, np.zeros(3))}
        for joint in robot.outward:
            position = 0.0 if joint.type == "prismatic" else turn
            poses[joint.child] = poses[joint.parent].then(_pose(joint, position))
        for shape in shapes:
            points = shape.vertices @ poses[shape.link].rotation.T + poses[shape.link].position
            corners += [points.min(axis=0), points.max(axis=0)]
    low, high = np.min(corners or [np.zeros(3)], axis=0), np.max(corners or [np.zeros(3)], axis=0)
    return low - 1e-3, high + 1e-3
