"""The browser view, driven in headless Chromium against real simulations."""

import math
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
import uuid
from contextlib import ExitStack, contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import psutil
import pytest
import rclpy
import viser
from playwright.sync_api import expect, sync_playwright
from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter, parameter_value_to_python
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger

from clock_core.model.urdf import parse_robot
from clock_lab.browser.shapes import link_shapes

pytestmark = pytest.mark.ros

DOMAIN = 90 + os.getpid() % 10
PATIENCE = 30  # s before a wait fails
QUIET_CHROMIUM = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--enable-unsafe-swiftshader",  # WebGL without a graphics card
]
# Each link's turn about its z axis, as three.js draws it.
DRAWN_ANGLES = """() => Object.entries(window.__viserMutable?.nodeRefFromName ?? {})
    .filter(([name, node]) => node && /link\\d+$/.test(name))
    .map(([, node]) => 2 * Math.atan2(node.quaternion.z, node.quaternion.w))"""
PLOTTED_SAMPLES = """() => Object.values(window.__viserTestpoints?.uplots ?? {})
    .map(({chart}) => chart.data[0].length)"""
OPENS_SOCKET = """([url, protocol]) => new Promise(resolve => {
    const socket = new WebSocket(url, protocol);
    socket.onopen = () => { socket.close(); resolve(true); };
    socket.onerror = () => resolve(false);
})"""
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
        time.sleep(0.02)
    return result


def unique_namespace():
    return f"view_{uuid.uuid4().hex[:8]}"


@contextmanager
def clock(*words):
    process = subprocess.Popen(
        [sys.executable, "-m", "clock_lab", *words],
        env=os.environ | {"ROS_DOMAIN_ID": str(DOMAIN)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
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
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
        context.init(args=[], domain_id=DOMAIN)
        witness = Witness(context, namespace)
    try:
        yield witness
    finally:
        witness.node.destroy_node()
        context.shutdown()


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET_CHROMIUM)
        yield browser
        browser.close()


def new_tab(browser):
    return browser.new_page(viewport={"width": 900, "height": 520})  # small, as the CPU draws it


@pytest.fixture(scope="module")
def view(browser):
    """One viewer and one tab, which follow each simulation that the tests start."""
    namespace, requests = unique_namespace(), []
    with clock("view", f"namespace:={namespace}", "--port", "0") as process:
        url, tab = address_of(process), new_tab(browser)
        tab.context.on("request", lambda request: requests.append(request.url))
        tab.goto(url)
        yield SimpleNamespace(
            namespace=namespace, process=process, url=url, tab=tab, requests=requests
        )
        tab.close()


@pytest.fixture
def tab(view):
    return view.tab


@pytest.fixture
def start(view):
    """Starts a simulation for the tab to show, and returns a witness to it."""
    with ExitStack() as stack:

        def start(*settings):
            expect(status(view.tab)).to_contain_text("waiting for a simulation")
            stack.enter_context(clock("run", f"namespace:={view.namespace}", *settings))
            witness = stack.enter_context(witnessing(view.namespace))
            expect(status(view.tab)).to_contain_text(re.compile("running|paused"))
            return witness

        yield start


def status(tab):
    return tab.get_by_role("status")


def press(tab, label):
    tab.get_by_role("button", name=label, exact=True).first.click()


def sliders(tab):
    return tab.get_by_role("slider")


def draws_clockwise(tab, angle):
    drawn = tab.evaluate(DRAWN_ANGLES)
    return any(abs(math.remainder(turn + angle, math.tau)) < 1e-5 for turn in drawn)


def test_the_hand_moves_and_pause_stops_it(tab, start):
    witness = start("start_time:=5:08", "kd:=0")
    first = wait_for(lambda: tab.evaluate(DRAWN_ANGLES))
    wait_for(lambda: tab.evaluate(DRAWN_ANGLES) != first)
    wait_for(lambda: sum(count > 10 for count in tab.evaluate(PLOTTED_SAMPLES)) == 2)

    press(tab, "Pause")
    wait_for(lambda: status(tab).inner_text() == f"paused at {witness.time():.3f} s")
    paused_at, angles = witness.time(), witness.angles()
    wait_for(lambda: all(draws_clockwise(tab, angle) for angle in angles))

    press(tab, "Step")  # had the run gone on meanwhile, this would end later
    expect(status(tab)).to_have_text(f"paused at {paused_at + 0.02:.3f} s")
    press(tab, "Reset")
    wait_for(lambda: witness.angles() == [0.0, 0.0])
    wait_for(lambda: not any(tab.evaluate(DRAWN_ANGLES)))
    press(tab, "Resume")
    wait_for(lambda: any(tab.evaluate(DRAWN_ANGLES)))


def test_a_slider_reaches_the_controller_and_follows_it(tab, start):
    witness = start("minute_joint.kp:=0.123456789")
    expect(sliders(tab)).to_have_count(4)
    hour_kp, hour_kd = sliders(tab).nth(0), sliders(tab).nth(1)
    hour_kp.press("End")
    wait_for(lambda: witness.get("hour_joint.kp") == 2.0)

    witness.set("hour_joint.kd", 1.23456789)  # beyond the slider's range and its precision
    expect(hour_kd).to_have_attribute("aria-valuenow", "1.235")
    hour_kp.press("Home")
    wait_for(lambda: witness.get("hour_joint.kp") == 0.0)
    assert witness.get("hour_joint.kd") == 1.23456789
    assert witness.get("minute_joint.kp") == 0.123456789

    box = tab.locator("input[inputmode=decimal]").first
    for typed in (25.0, 0.0322):
        box.fill(str(typed))
        wait_for(lambda typed=typed: witness.get("hour_joint.kp") == typed)


def test_setting_the_time_turns_the_hands_and_a_bad_time_is_refused(tab, start):
    witness = start("start_time:=5:08", "controller:=fastest", "speed:=4")
    expect(tab.get_by_text("Time of day")).to_be_visible()
    tab.get_by_role("textbox").first.fill("25:99")
    press(tab, "Set the time")
    expect(tab.get_by_role("alert").filter(has_text="25:99")).to_contain_text("H:MM")

    press(tab, "Pause")
    wait_for(lambda: status(tab).inner_text() == f"paused at {witness.time():.3f} s")
    tab.get_by_role("textbox").first.fill("0:00")
    press(tab, "Set the time")
    wait_for(lambda: witness.get("start_time") != "5:08")
    hours, minutes, seconds = map(float, witness.get("start_time").split(":"))
    assert 3600 * hours + 60 * minutes + seconds + witness.time() == pytest.approx(86400, abs=1e-3)
    press(tab, "Resume")
    wait_for(lambda: abs(witness.angles()[0]) < 0.05)


def test_the_row_steers_the_chosen_clock_and_sets_the_time_on_all(tab, start):
    witness = start("scenario:=row", "count:=3", "start_time:=5:08")
    tab.get_by_label("Show", exact=True).click()
    tab.get_by_role("option", name="clock3").click()
    expect(tab.get_by_text("clock3_hour_joint").first).to_be_visible()
    expect(sliders(tab)).to_have_count(6)
    sliders(tab).first.press("Home")
    wait_for(lambda: witness.get("clock3_hour_joint.kp", "clock3_controller") == 0.0)
    assert witness.get("clock1_hour_joint.kp", "clock1_controller") == 0.1

    press(tab, "Set the time")
    wait_for(
        lambda: all(witness.get("start_time", f"clock{k}_controller") != "5:08" for k in "123")
    )


def test_a_users_model_takes_a_nudge_and_its_names_stay_text(tab, start, tmp_path):
    model = tmp_path / "pendulum.urdf"
    visual = '<visual><geometry><mesh filename="package://absent/rod.stl"/></geometry></visual>'
    names = {"link": "&lt;i id='link'&gt;**rod**", "joint": "&lt;i id='joint'&gt;{1+1}"}
    model.write_text(PENDULUM.format(visual=visual, **names))
    witness = start(f"model:={model}", "controller:=none")
    expect(tab.get_by_role("note")).to_contain_text("<i id='link'>**rod** (package://absent")
    expect(tab.get_by_text("<i id='joint'>{1+1}")).to_have_count(3)  # its folder and two legends
    expect(tab.locator("#link, #joint")).to_have_count(0)
    expect(sliders(tab)).to_have_count(0)
    expect(tab.get_by_text("Set the time")).to_have_count(0)

    wait_for(lambda: press(tab, "Nudge +") or any(torque for _, torque in witness.pushes()))
    wait_for(lambda: witness.pushes()[-1][1] == 0.0)
    assert max(torque for _, torque in witness.pushes()) == pytest.approx(5 * 0.05)  # 5 rad/s²
    wait_for(lambda: witness.angles()[0] > 0.1)
    for topic in ("joint_commands", "effort_controller/commands"):
        assert witness.node.count_publishers(witness.node.resolve_topic_name(topic)) == 0


def test_a_controller_that_lingers_in_the_node_list_is_not_plotted(view, start):
    witness = start("controller:=none")
    lingering = rclpy.create_node(
        "clock_controller",
        namespace=view.namespace,
        context=witness.node.context,
        start_parameter_services=False,
    )
    try:
        created = witness.time()
        wait_for(lambda: witness.time() > created + 1.5)  # long enough for the view to find it
        expect(view.tab.get_by_text("Angle [°]")).to_be_visible()
    finally:
        lingering.destroy_node()


def test_a_frozen_view_neither_holds_up_nor_changes_a_run(view, tmp_path):
    watched, alone = tmp_path / "watched.csv", tmp_path / "alone.csv"
    words = ["run", "scenario:=realistic", "start_time:=5:08", "duration:=60", "speed:=0", "--out"]
    expect(status(view.tab)).to_contain_text("waiting for a simulation")
    with (
        clock(*words, watched, f"namespace:={view.namespace}", "paused:=true") as run,
        clock(*words, alone, f"namespace:={unique_namespace()}") as unwatched,
    ):
        expect(status(view.tab)).to_contain_text("paused")
        expect(sliders(view.tab)).to_have_count(6)
        press(view.tab, "Step")
        expect(status(view.tab)).to_have_text("paused at 0.020 s")
        view.process.send_signal(signal.SIGSTOP)
        try:
            with witnessing(view.namespace) as witness:
                witness.resume()
            assert run.wait(PATIENCE) == unwatched.wait(PATIENCE) == 0
        finally:
            view.process.send_signal(signal.SIGCONT)
    assert watched.read_bytes() == alone.read_bytes()


def test_the_view_stays_on_this_machine(view, start):
    start()
    expect(sliders(view.tab)).to_have_count(4)
    fetched = [urlsplit(url) for url in view.requests if not url.startswith(("blob:", "data:"))]
    assert {url.hostname for url in fetched} == {"127.0.0.1"}
    expect(view.tab.locator(".tabler-icon-share")).to_have_count(0)
    sockets = psutil.Process(view.process.pid).net_connections("tcp")
    assert {connection.laddr.ip for connection in sockets} == {"127.0.0.1"}


def test_only_the_views_own_page_can_connect(browser, view, tmp_path):
    target = [view.url.replace("http", "ws"), f"viser-v{viser.__version__}"]
    assert view.tab.evaluate(OPENS_SOCKET, target)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site, new_tab(browser) as other:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        other.goto(f"http://127.0.0.1:{site.server_port}")
        site.shutdown()
        assert not other.evaluate(OPENS_SOCKET, target)
    with pytest.raises(HTTPError, match="403"):
        build_opener(ProxyHandler({})).open(Request(view.url, headers={"Host": "site.invalid"}))


def test_ctrl_c_is_quiet_and_ends_a_nudge(browser):
    namespace = unique_namespace()
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        clock("run", f"namespace:={namespace}", "paused:=true"),
        clock("view", f"namespace:={namespace}", f"--port={taken.getsockname()[1]}") as viewer,
        witnessing(namespace) as witness,
        new_tab(browser) as tab,
    ):
        url = address_of(viewer)
        assert urlsplit(url).port > taken.getsockname()[1]
        tab.goto(url)
        expect(sliders(tab)).to_have_count(4)
        # The witness misses a push that comes before the viewer has discovered it.
        [(joint, torque), *_] = wait_for(lambda: press(tab, "Nudge −") or witness.pushes())
        assert joint == "hour_joint" and torque < 0
        viewer.send_signal(signal.SIGINT)
        wait_for(lambda: witness.pushes()[-1] == ("hour_joint", 0.0))
        assert viewer.wait(PATIENCE) == 0
        assert [line.split(":")[0] for line in viewer.stderr] == ["network"]


def test_an_attached_view_ends_with_a_run_that_is_killed():
    with clock("run", f"namespace:={unique_namespace()}", "--view") as run:
        address_of(run)
        run.kill()
        _, log = run.communicate(timeout=PATIENCE)  # the pipes close once the viewer has gone too
        assert log.count("network: localhost") <= 1


@pytest.mark.parametrize(
    ("word", "cause"), [("kp:=1", "give kp to `clock run`"), ("--port=70000", "0 to 65535")]
)
def test_a_mistake_gives_one_line(word, cause):
    with clock("view", word) as viewer:
        assert viewer.wait(PATIENCE) == 2
        [line] = viewer.stderr
        assert cause in line


def shapes_of(geometry):
    visual = geometry and (
        f'<visual><origin xyz="0 0 1"/><geometry>{geometry}</geometry>'
        '<material name="blue"/></visual>'
    )
    urdf = PENDULUM.format(link="rod", joint="pivot", visual=visual)
    return link_shapes(parse_robot(urdf, Path(__file__)))


@pytest.mark.parametrize(
    ("geometry", "width", "top"),
    [
        ('<box size="1 2 3"/>', 1.0, 2.5),
        ('<cylinder radius="1" length="3"/>', 2.0, 2.5),
        ('<sphere radius="2"/>', 4.0, 3.0),
        ('<mesh filename="package://clock_description/meshes/dial.stl" scale="2 2 1"/>', 2.0, 1.08),
    ],
)
def test_a_visual_keeps_its_size_place_and_named_colour(geometry, width, top):
    [shape], notice = shapes_of(geometry)
    assert np.ptp(shape.vertices[:, 0]) == pytest.approx(width, abs=0.01)
    assert shape.vertices[:, 2].max() == pytest.approx(top, abs=0.01)
    assert (shape.rgba, notice) == ((0, 0, 1, 1), "")


@pytest.mark.parametrize(
    ("geometry", "cause"),
    [
        ("", "no visual"),
        ('<mesh filename="absent.stl"/>', "not found"),
        ('<mesh filename="package://not a name/rod.stl"/>', "not found"),
        ('<mesh filename="test_browser.py"/>', "cannot read"),
        ('<box size="1 2"/>', "3 numbers"),
        ("<capsule/>", "no box"),
    ],
)
def test_what_cannot_be_drawn_gets_a_stand_in_and_a_notice(geometry, cause):
    shapes, notice = shapes_of(geometry)
    assert max(shape.vertices[:, 0].max() for shape in shapes) > 0.2  # the centre of mass
    assert "rod" in notice and cause in notice
