"""Draws a robot, the ghost of its target and its props in 3D, and points the cameras at them."""

import itertools
import math
import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import viser

from clock_bringup.drawing.props import Prop
from clock_core.model.framing import UNIT_CORNERS, framing
from clock_core.model.robot import Pose, Robot, displacement, rotation_about
from clock_core.model.row import SPACING
from clock_core.model.visuals import (
    decorated,
    ghost_colour,
    ghost_links,
    quaternion,
    with_mimics,
)
from clock_lab.browser.shapes import ColouredMesh, visual_shapes

FIELD_OF_VIEW = math.radians(30)  # vertical; narrow, so that raised hands still read true
BORDER = 1.06
UPRIGHT = rotation_about(np.eye(3)[0], math.pi / 2)  # turns 12 o'clock to +z, and the face to −y

# An open tab keeps a removed node's pose for the next one of that name, so no name is used twice.
_numbers = itertools.count()


class Skeleton:
    """A frame for each link of a robot, to which shapes can be fixed."""

    def __init__(self, scene: viser.SceneApi, parent: str, kind: str, robot: Robot) -> None:
        self._robot = decorated(robot)
        self.root = scene.add_frame(f"{parent}/{kind}{next(_numbers)}", show_axes=False)
        self.paths = {robot.root: self.root.name}  # numbered, as a link's name may hold a slash
        self._joints = {joint.name: joint for joint in self._robot.outward}
        self._frames: dict[str, viser.FrameHandle] = {}
        self._shown = dict.fromkeys(self._joints, 0.0)
        for number, (name, joint) in enumerate(self._joints.items()):
            self.paths[joint.child] = f"{self.paths[joint.parent]}/link{number}"
            self._frames[name] = scene.add_frame(self.paths[joint.child], show_axes=False)
            _place(self._frames[name], joint.origin)

    def show(self, positions: Mapping[str, float]) -> None:
        for name, position in with_mimics(self._robot, positions).items():
            if name in self._frames and position != self._shown[name]:
                joint = self._joints[name]
                _place(self._frames[name], joint.origin.then(displacement(joint, position)))
                self._shown[name] = position


class Scene:
    def __init__(self, server: viser.ViserServer, robot: Robot, shapes: list[ColouredMesh]) -> None:
        self._server, self.robot, self._shapes = server, robot, shapes
        self._drawn = robot = _wrapped(robot)
        self._root = server.scene.add_frame(f"/scene{next(_numbers)}", show_axes=False)
        self._model = Skeleton(server.scene, self._root.name, "model", robot)
        for shape in shapes:
            self._add(self._model.paths[shape.link], shape)
        self._ghost: Skeleton | None = None
        self._aimed: set[str] = set()  # the joints that the ghost was made for
        self._props: list[tuple[Prop, viser.FrameHandle]] = []
        self._framing = framing(robot, map(_outline, shapes))
        self._base = UPRIGHT if self._framing.is_dial else np.eye(3)
        # A dial faces away from viser's own lights.
        server.scene.add_light_ambient("/light", intensity=1.5 if self._framing.is_dial else 0.0)
        self._root.wxyz = quaternion(self._base)
        self._aspects: dict[int, float] = {}  # by tab

    def show(
        self, positions: Mapping[str, float], targets: Mapping[str, float], time: float
    ) -> None:
        self._model.show(positions)
        if targets.keys() != self._aimed:
            self._make_ghost(set(targets))
        if self._ghost:
            self._ghost.show({**positions, **targets})
        for prop, frame in self._props:
            if prop.motion:
                _place(frame, prop.motion(positions, time))

    def set_props(self, props: list[Prop]) -> None:
        for _, frame in self._props:
            frame.remove()
        self._props, scene = [], self._server.scene
        outlines = list(map(_outline, self._shapes))
        for prop in props:
            path = f"{self._model.paths[prop.link]}/prop{next(_numbers)}"
            self._props.append((prop, scene.add_frame(path, show_axes=False)))
            for visual in prop.visuals:
                if visual.shape == "text":
                    name, where = f"{path}/label{next(_numbers)}", visual.origin.position
                    scene.add_label(name, visual.source, position=where, anchor="center-center")
                    outlines.append((prop.link, where + UNIT_CORNERS * visual.scale))
                    continue
                for shape in visual_shapes(visual, {}):
                    self._add(path, shape)
                    outlines += [_outline(shape)] if prop.framed else []
        fitted = framing(self._drawn, outlines)
        if not np.allclose(fitted.size, self._framing.size):
            self._framing, self._aspects = fitted, {}

    def fit(self) -> None:
        """Aim the camera of each tab that is new, or has changed its shape."""
        cameras = {tab: client.camera for tab, client in self._server.get_clients().items()}
        aspects = {tab: c.image_width / max(c.image_height, 1) for tab, c in cameras.items()}
        for tab, aspect in aspects.items():
            if aspect and not math.isclose(aspect, self._aspects.get(tab, 0.0), rel_tol=0.02):
                # viser goes to its initial camera on "Reset View", and whenever that changes.
                self._aim(self._server.initial_camera, min(filter(None, aspects.values())))
                self._aim(cameras[tab], aspect)
                self._aspects[tab] = aspect

    def remove(self) -> None:
        self._root.remove()

    def _make_ghost(self, aimed: set[str]) -> None:
        if self._ghost:
            self._ghost.root.remove()
        self._aimed, self._ghost = aimed, None
        if links := ghost_links(self.robot, aimed):
            self._ghost = Skeleton(self._server.scene, self._root.name, "ghost", self._drawn)
            for shape in self._shapes:
                if shape.link in links:
                    faint = shape._replace(rgba=ghost_colour(shape.rgba))
                    self._add(self._ghost.paths[shape.link], faint)

    def _add(self, parent: str, shape: ColouredMesh) -> None:
        red, green, blue, opacity = shape.rgba
        self._server.scene.add_mesh_simple(
            f"{parent}/shape{next(_numbers)}",
            shape.vertices,
            shape.faces,
            color=(round(255 * red), round(255 * green), round(255 * blue)),
            opacity=opacity if opacity < 1 else None,
            flat_shading=True,
            side="double",  # a negative scale turns a mesh inside out
            cast_shadow=False,
            receive_shadow=False,
        )

    def _aim(self, camera: viser.CameraHandle | viser.InitialCameraConfig, aspect: float) -> None:
        """Fit the model into a picture whose width is `aspect` times its height."""
        box = self._framing
        centre, toward = self._base @ box.centre, self._base @ box.toward_camera
        distance = BORDER * box.distance(FIELD_OF_VIEW, aspect)
        camera.fov = FIELD_OF_VIEW
        camera.near, camera.far = distance / 100, distance * 100
        camera.position = centre + distance * toward
        camera.look_at = centre


def _wrapped(robot: Robot) -> Robot:
    """A row of clocks set out in a square, where its dials can be largest."""
    mounts = [joint for joint in robot.outward if re.fullmatch(r"clock\d+_bezel_weld", joint.name)]
    per_line, moved = math.ceil(math.sqrt(len(mounts))), {}
    for index, joint in enumerate(mounts):
        line, place = divmod(index, per_line)
        origin = Pose(joint.origin.rotation, SPACING * np.array([place, -line, 0.0]))
        moved[joint.name] = joint._replace(origin=origin)
    outward = [moved.get(joint.name, joint) for joint in robot.outward]
    return replace(robot, joints=robot.joints | moved, outward=outward)


def _outline(shape: ColouredMesh) -> tuple[str, np.ndarray]:
    low, high = shape.vertices.min(axis=0), shape.vertices.max(axis=0)
    return shape.link, (low + high) / 2 + UNIT_CORNERS * (high - low)


def _place(frame: viser.FrameHandle, pose: Pose) -> None:
    frame.wxyz, frame.position = quaternion(pose.rotation), pose.position
