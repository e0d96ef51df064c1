"""Drives the browser view in headless Chromium, and witnesses what happens on the ROS side."""

import math
import subprocess
import time
import uuid
from contextlib import contextmanager

import rclpy
from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter, parameter_value_to_python
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger

from command import CLOCK

PATIENCE = 45  # s before a wait fails
QUIET_CHROMIUM = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--enable-unsafe-swiftshader",  # WebGL without a graphics card
]
WINDOW = {"width": 800, "height": 520}
# The tests read the scene and not its pixels, which take a CPU most of its time to fill.
NO_PIXELS = """
for (const name of ["clear", "drawArrays", "drawElements", "drawElementsInstanced"])
    WebGL2RenderingContext.prototype[name] = () => {};
window.requestAnimationFrame = draw => setTimeout(() => draw(performance.now()), 80);
window.cancelAnimationFrame = clearTimeout;
"""
# Each link's turn about its z axis, as three.js draws it in the model or in its ghost.
TURNS = """kind => Object.entries(window.__viserMutable?.nodeRefFromName ?? {})
    .filter(([name, node]) => node && name.includes(`/${kind}`) && /link\\d+$/.test(name))
    .map(([, node]) => 2 * Math.atan2(node.quaternion.z, node.quaternion.w))"""
# The box that each mesh of the model fills on the canvas: left, right, bottom, top, from -1 to 1.
BOXES = """() => {
    const {nodeRefFromName, camera} = window.__viserMutable, boxes = [];
    for (const name of Object.keys(nodeRefFromName).sort()) {
        const node = nodeRefFromName[name];
        if (node && /model.*shape\\d+$/.test(name)) node.traverse(mesh => {
            const corners = mesh.geometry?.attributes.position, xs = [], ys = [];
            for (let i = 0; i < corners?.count; i++) {
                const point = mesh.position.clone().fromBufferAttribute(corners, i);
                mesh.localToWorld(point).project(camera);
                xs.push(point.x), ys.push(point.y);
            }
            if (xs.length) boxes.push([xs, ys].flatMap(v => [Math.min(...v), Math.max(...v)]));
        });
    }
    return boxes;
}"""
CHARTS = """() => Object.fromEntries(Object.values(window.__viserTestpoints?.uplots ?? {})
    .map(({chart}) => [chart.root.querySelector(".u-title").textContent, {
        ticks: chart.axes[1]._values,
        ...Object.fromEntries(chart.series.map((line, i) => [line.label, [...chart.data[i]]])),
    }]))"""
PENDULUM = """<robot name="pendulum">
  <material name="blue"><color rgba="0 0 1 1"/></material>
  <link name="base"/>
  <link name="{link}">
    <inertial>
      <origin xyz="0.2 0 0"/><mass value="1"/><inertia ixx="0.01" iyy="0.01" izz="0.01"/>
    </inertial>
    {visual}
  </link>
  <joint name="{joint}" type="continuous">
    <parent link="base"/><child link="{link}"/><axis xyz="0 0 1"/>
  </joint>
</robot>"""


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return result


def unique_namespace():
    return f"view_{uuid.uuid4().hex[:8]}"


@contextmanager
def clock(*words):
    process = subprocess.Popen(
        [*CLOCK, *map(str, words)], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
    try:
        yield process
    finally:
        process.terminate()
        try:
            print(*process.communicate(timeout=PATIENCE))
        finally:
            process.kill()


def address_of(process):
    line = process.stdout.readline()
    assert line.startswith("view: http://127.0.0.1:"), line or process.stderr.read()
    return line.split()[-1]


def status(tab):
    return tab.get_by_role("status")


def message(tab):
    return tab.locator(".clock-text[role=alert]")


def press(tab, label):
    tab.get_by_role("button", name=label, exact=True).first.click()


def box(tab, label, index=0):
    return tab.get_by_role("textbox", name=label, exact=True).nth(index)


def slider(tab, label, index=0):
    return tab.get_by_role("slider", name=f"{label} slider", exact=True).nth(index)


def enter(tab, label, text, index=0):
    box(tab, label, index).fill(text)
    box(tab, label, index).press("Enter")


def draws_clockwise(tab, angle, kind="model"):
    turns = tab.evaluate(TURNS, kind)
    return any(abs(math.remainder(turn + angle, math.tau)) < 1e-5 for turn in turns)


class Witness:
    """A node of the test's own, which sees what really happens on the ROS side."""

    def __init__(self, context, namespace):
        self.node = rclpy.create_node("witness", namespace=namespace, context=context)
        self._executor = SingleThreadedExecutor(context=context)
        self._executor.add_node(self.node)
        self._state, self._pushes = None, []
        self.node.create_subscription(JointState, "joint_states", self._on_state, 1)
        self.node.create_subscription(JointState, "disturbance", self._pushes.append, 10)

    def _on_state(self, message):
        self._state = message

    def _listen(self):
        for _ in range(5):
            self._executor.spin_once(0.0)

    def angles(self):
        wait_for(lambda: self._listen() or self._state)
        return list(self._state.position)

    def time(self):
        self.angles()
        return self._state.header.stamp.sec + self._state.header.stamp.nanosec / 1e9

    def pushes(self):
        self._listen()
        return [(push.name[0], push.effort[0]) for push in self._pushes]

    def get(self, name, node="clock_controller"):
        answer = self._call(GetParameters, f"{node}/get_parameters", names=[name])
        return parameter_value_to_python(answer.values[0])

    def set(self, name, value):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        answer = self._call(SetParameters, "clock_controller/set_parameters", parameters=parameters)
        assert answer.results[0].successful

    def resume(self):
        assert self._call(Trigger, "clock_sim/resume").success

    def _call(self, kind, service, **fields):
        client = self.node.create_client(kind, service)
        assert client.wait_for_service(PATIENCE)
        future = client.call_async(kind.Request(**fields))
        self._executor.spin_until_future_complete(future, PATIENCE)
        self.node.destroy_client(client)
        return future.result()


@contextmanager
def witnessing(namespace):
    context = rclpy.Context()
    context.init(args=[])
    witness = Witness(context, namespace)
    try:
        yield witness
    finally:
        witness.node.destroy_node()
        context.shutdown()
