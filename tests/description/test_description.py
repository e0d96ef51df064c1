"""The clock's own URDF and meshes."""

import math
import shutil
import subprocess
import sys

import mujoco
import numpy as np
import pytest
import trimesh

from answers import INERTIA, JOINTS, WALL_TORQUE
from clock_core.model.urdf import bundled_models, load_robot
from clock_core.model.visuals import decorated
from command import ROOT, clock, clock_json

MESHES = ROOT / "clock_description/meshes"


@pytest.mark.skipif(
    not shutil.which("check_urdf"), reason="needs check_urdf, from liburdfdom-tools"
)
@pytest.mark.parametrize("model", bundled_models())
def test_every_model_passes_check_urdf(model, tmp_path):
    (tmp_path / "a.urdf").write_text(load_robot(model).description)
    done = subprocess.run(["check_urdf", tmp_path / "a.urdf"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "root Link: base_link" in done.stdout


@pytest.mark.parametrize("model", bundled_models())
def test_every_model_loads_in_mujoco(model):
    robot = decorated(load_robot(model))
    moving = [joint for joint in robot.joints.values() if joint.type != "fixed"]
    assert mujoco.MjModel.from_xml_string(robot.description).njnt == len(moving)


def test_inspect_gives_the_cad_figures_and_says_what_the_motors_cannot_hold():
    joints = clock_json("inspect", "mount:=wall")["joints"]
    assert list(joints) == JOINTS
    for name, found in joints.items():
        assert found["inertia"] == pytest.approx(INERTIA[name], rel=1e-12)
        assert found["gravity_torque"] == pytest.approx(WALL_TORQUE[name], rel=1e-12)
        assert (found["effort_limit"], found["holds_load"]) == (0.1, False)
    assert [found["swing_period"] for found in joints.values()] == pytest.approx(
        [2.7074, 2.9095], abs=1e-4
    )
    notes = clock("inspect", "mount:=wall").stderr
    assert "holds 66.7°" in notes
    assert "holds 31.1°" in notes
    assert not clock("inspect").stderr


def test_the_meshes_are_what_the_script_makes(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts/make_meshes.py", tmp_path], check=True)
    assert {p.name: p.read_bytes() for p in tmp_path.iterdir()} == {
        p.name: p.read_bytes() for p in MESHES.iterdir()
    }


@pytest.mark.parametrize(("name", "tail", "tip"), [("hour", -0.275, 0.35), ("minute", -0.3, 0.49)])
def test_the_hands_have_their_lengths_and_face_outward(name, tail, tip):
    mesh = trimesh.load(MESHES / f"{name}_hand.stl")
    assert mesh.bounds[:, 1] == pytest.approx([tail, tip])
    assert mesh.volume > 0
    stored = np.frombuffer((MESHES / f"{name}_hand.stl").read_bytes(), "3f4,9f4,u2", offset=84)[
        "f0"
    ]
    assert all(math.isclose(np.linalg.norm(normal), 1, rel_tol=1e-4) for normal in stored)
