"""Coupled robots to test with, and MuJoCo's model of the same file."""

import sysconfig
import xml.etree.ElementTree as ET
from pathlib import Path

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from urdfs import joint, link, write

EXAMPLES = Path(sysconfig.get_path("purelib")) / "cmeel.prefix/share/example-robot-data/robots"
PUBLIC = {
    "double_pendulum": EXAMPLES / "double_pendulum_description/urdf/double_pendulum_simple.urdf",
    "ur5": EXAMPLES / "ur_description/urdf/ur5_robot.urdf",
    "so101": EXAMPLES / "so_arm_description/urdf/so101.urdf",
    "panda": EXAMPLES / "panda_description/urdf/panda.urdf",
    "xarm7": EXAMPLES / "xarm_description/urdf/xarm7.urdf",
}


def random_tree(path, seed, joints=None, mimics=False, limit="", chain=False):
    """A tree of hinges, slides and welds, in a shuffled file. Odd seeds have square geometry."""
    random, square = np.random.default_rng(seed), seed % 2

    def vector(size):
        kept = random.integers(2, size=3) if square else 1
        return " ".join(map(str, random.uniform(-size, size, 3) * kept))

    parts, links, leaders = [], ["base"], []
    for i in range(joints or random.integers(2, 9)):
        turn = np.eye(3) if square else Rotation.from_quat(random.normal(size=4)).as_matrix()
        tensor = turn @ np.diag(random.uniform(0.02, 0.038, 3)) @ turn.T
        products = tensor[0, 1], tensor[0, 2], tensor[1, 2]
        tilt, twist, axis = vector(3), vector(3), vector(2)
        if square:
            tilt, twist = "0 0 0", " ".join(map(str, random.integers(4, size=3) * np.pi / 2))
            axis = " ".join(map(str, np.eye(3)[random.integers(3)] * random.choice([-1, 1])))
        kinds = ["revolute" if limit else "continuous"] * 4 + ["prismatic"]
        kind, extra = random.choice(kinds if i < 2 or joints else [*kinds, "fixed"]), limit
        if kind != "fixed" and mimics and leaders and random.random() < 0.4:
            ratio, offset = random.uniform(-2, 2, 2)
            extra = (
                f'<mimic joint="{random.choice(leaders)}" multiplier="{ratio}" offset="{offset}"/>'
            )
        elif kind != "fixed":
            leaders.append(f"j{i}")
        parent = links[-1] if chain or i < 2 else random.choice(links[-3:])
        mass = random.uniform(0.3, 3)
        parts.append(link(f"l{i}", mass, np.diag(tensor), vector(0.2), tilt, products))
        parts.append(joint(f"j{i}", f"l{i}", extra, parent, kind, axis, vector(0.3), twist))
        links.append(f"l{i}")
    return write(path, *random.permutation(parts))


def peer_of(machine, servos=None):
    """MuJoCo's model of a machine's URDF, with no limits, mimics, friction or payloads.

    `servos` gives joints a position actuator, by name, with these gains (kp, kd).
    """
    robot = ET.fromstring(machine.robot.description)
    for element in [*robot.findall("link"), *robot.findall("joint")]:
        for child in list(element):
            if child.tag in ("visual", "collision", "mimic", "dynamics", "limit"):
                element.remove(child)
    options = '<mujoco><compiler fusestatic="false" balanceinertia="true"/></mujoco>'
    robot.append(ET.fromstring(options))
    spec = mujoco.MjSpec.from_string(ET.tostring(robot, encoding="unicode"))
    for name, (kp, kd) in (servos or {}).items():
        servo = spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        servo.set_to_position(kp=kp, kv=kd)
    model = spec.compile()
    # MuJoCo finds principal axes only to about 1e-6, so they are worked out again here.
    for element in robot.findall("link"):
        tag = element.find("inertial/inertia")
        if tag is not None and element.get("name") != machine.robot.root:
            names = [[f"i{min(a, b)}{max(a, b)}" for b in "xyz"] for a in "xyz"]
            moments, axes = np.linalg.eigh([[float(tag.get(n, 0)) for n in row] for row in names])
            origin = element.find("inertial/origin[@rpy]")
            rpy = [0, 0, 0] if origin is None else list(map(float, origin.get("rpy").split()))
            turn = Rotation.from_euler("xyz", rpy) * Rotation.from_matrix(
                axes * np.linalg.det(axes)
            )
            body = model.body(element.get("name"))
            body.inertia, body.iquat, body.sameframe = moments, np.roll(turn.as_quat(), 1), 0
    model.opt.gravity, model.opt.integrator = machine.gravity, mujoco.mjtIntegrator.mjINT_RK4
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONSTRAINT
    model.jnt_actfrclimited[:] = 0
    return model


class Peer:
    """MuJoCo's mass matrix and bias torques, carried through the mimics to the coordinates."""

    def __init__(self, machine):
        self.model = peer_of(machine)
        self.data = mujoco.MjData(self.model)
        self.gearing = np.zeros((self.model.nv, len(machine.coordinates)))
        self.offset = np.zeros(self.model.nv)
        for i, coordinate in enumerate(machine.coordinates):
            for moved in coordinate.joints:
                row = self.model.joint(machine.names[moved.slot]).dofadr[0]
                self.gearing[row, i], self.offset[row] = moved.ratio, moved.offset
        for name, position in machine.locked.items():
            self.offset[self.model.joint(name).dofadr[0]] = position

    def terms(self, positions, velocities):
        self.data.qpos = self.gearing @ positions + self.offset
        self.data.qvel = self.gearing @ velocities
        mujoco.mj_forward(self.model, self.data)
        pushes = np.zeros_like(self.gearing.T, order="C")
        for push, column in zip(pushes, self.gearing.T, strict=True):
            mujoco.mj_mulM(self.model, self.data, push, column.copy())
        return pushes @ self.gearing, self.gearing.T @ self.data.qfrc_bias

    def energy(self, positions, velocities):
        mass, _ = self.terms(positions, velocities)
        mujoco.mj_energyPos(self.model, self.data)
        return 0.5 * velocities @ mass @ velocities + self.data.energy[0]
