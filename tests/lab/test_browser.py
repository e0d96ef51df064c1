"""The browser view, driven in headless Chromium against real simulations.

One tab stays open while the tests start and end their runs, so each also tests a restart.
"""

import math
import re
import shutil
import signal
import socket
import threading
from contextlib import ExitStack, contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import psutil
import pytest
import viser
from playwright.sync_api import expect, sync_playwright
from rcl_interfaces.msg import ParameterEvent
from sensor_msgs.msg import JointState

from browsing import (
    BOXES,
    CHARTS,
    NO_PIXELS,
    PATIENCE,
    PENDULUM,
    QUIET_CHROMIUM,
    TURNS,
    WINDOW,
    address_of,
    box,
    clock,
    draws_clockwise,
    enter,
    message,
    press,
    slider,
    status,
    unique_namespace,
    wait_for,
    witnessing,
)
from clock_lab import report

pytestmark = pytest.mark.ros

OPENS_SOCKET = """([url, protocol]) => new Promise(resolve => {
    const socket = new WebSocket(url, protocol);
    socket.onopen = () => { socket.close(); resolve(true); };
    socket.onerror = () => resolve(false);
})"""
SENDS_ENTRY = """url => fetch(`${url}/entry`, {headers: {"Clock-Entry": "no/such/row"}})
    .then(response => response.ok, () => false)"""
LAW = """
from dataclasses import dataclass

@dataclass
class Gains:
    spring: float = -0.25
    every: int = 3
    active: bool = True
    weights: tuple[float, float] = (1.0, 2.0)

def joint_law(joint, gains, memory):
    return 0.0
"""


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
    tab = browser.new_page(viewport=WINDOW)
    tab.add_init_script(NO_PIXELS)
    return tab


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


@contextmanager
def running(view, *settings):
    """A simulation that the tab is showing, and a witness to it."""
    expect(status(view.tab)).to_contain_text("waiting for a simulation")
    with (
        clock("run", f"namespace:={view.namespace}", *settings),
        witnessing(view.namespace) as witness,
    ):
        expect(status(view.tab)).to_contain_text(re.compile("running|paused"))
        yield witness


@pytest.fixture
def start(view):
    with ExitStack() as stack:
        yield lambda *settings: stack.enter_context(running(view, *settings))


def pause(tab, witness):
    press(tab, "Pause")
    wait_for(lambda: status(tab).inner_text().startswith(f"paused at {witness.time():.3f} s"))


def picture(tab):
    return np.array(tab.evaluate(BOXES))


def test_the_hand_moves_and_pause_stops_it(tab, start):
    witness = start("start_time:=5:08", "kd:=0")
    first = wait_for(lambda: tab.evaluate(TURNS, "model"))
    wait_for(lambda: tab.evaluate(TURNS, "model") != first)
    pause(tab, witness)
    paused_at, angles = witness.time(), witness.angles()
    wait_for(lambda: all(draws_clockwise(tab, angle) for angle in angles))
    seconds = 5 * 3600 + 8 * 60 + paused_at
    for turn in (3600, 43200):
        wait_for(lambda turn=turn: draws_clockwise(tab, math.tau * seconds / turn, "ghost"))
    expect(status(tab)).to_contain_text(f"aiming at 5:08:{math.floor(paused_at):02}")

    press(tab, "Step")  # had the run gone on meanwhile, this would end later
    expect(status(tab)).to_contain_text(f"paused at {paused_at + 0.02:.3f} s")
    press(tab, "Reset")
    wait_for(lambda: witness.angles() == [0.0, 0.0])
    wait_for(lambda: not any(tab.evaluate(TURNS, "model")))
    press(tab, "Resume")
    wait_for(lambda: any(tab.evaluate(TURNS, "model")))


def test_a_tab_that_stays_open_shows_what_a_new_one_does(browser, view, tmp_path):
    rod = '<visual><geometry><box size="0.4 0.1 0.02"/></geometry></visual>'
    plain = PENDULUM.format(link="rod", joint="pivot", visual=rod)
    (tmp_path / "a.urdf").write_text(
        plain.replace("<axis", '<origin xyz="0 1 0" rpy="1 0 0"/><axis')
    )
    (tmp_path / "b.urdf").write_text(plain)
    runs = [
        ("scenario:=row", "count:=8"),
        ("scenario:=default",),
        ("scenario:=arm",),
        ("scenario:=cam",),
    ]
    runs += [(f"model:={tmp_path / name}",) for name in ("a.urdf", "b.urdf")]
    for settings, meshes in zip(runs, (40, 5, 11, 10, 1, 1), strict=True):
        with running(view, *settings, "paused:=true"), new_tab(browser) as fresh:
            fresh.goto(view.url)
            expect(status(fresh)).to_contain_text("paused")

            def alike(fresh=fresh, meshes=meshes):
                kept, new = picture(view.tab), picture(fresh)
                return len(kept) == len(new) == meshes and np.allclose(kept, new, atol=0.02)

            wait_for(alike)
            boxes = picture(view.tab)
            assert np.abs(boxes).max() < 1, "something is cropped"
            if "arm" not in settings[0] and "model" not in settings[0]:
                pixels = view.tab.evaluate("window.__viserMutable.canvas.clientWidth") / 2
                widest = pixels * (boxes[:, 1] - boxes[:, 0]).max()
                assert widest > (120 if meshes == 40 else 380)


def test_only_a_finished_entry_applies_and_the_box_shows_the_gain_in_use(tab, start):
    witness, events = start("kp:=0.25"), []
    witness.node.create_subscription(ParameterEvent, "/parameter_events", events.append, 100)
    kp, in_use = box(tab, "kp"), "0.25"
    expect(kp).to_have_value(in_use)
    for text, delay, leave, result in [
        ("8", 50, "Tab", "8"),
        ("-2", 150, "Enter", "refused"),
        ("12.75", 450, "Enter", "12.75"),
        ("abc", 50, "Tab", "refused"),
        ("1e-3", 200, "click", "0.001"),
        ("", 0, "click", "refused"),
        ("7", 0, "Escape", "0.001"),
        ("12.75", 0, "click", "12.75"),
    ]:
        kp.click()
        kp.press("Control+a")
        kp.press("Delete")
        kp.press_sequentially(text, delay=delay)
        tab.mouse.click(200, 500) if leave == "click" else kp.press(leave)
        if result == "refused":
            expect(message(tab)).to_contain_text(re.compile(f"kp must be .*{text}"))
        else:
            in_use = result
        expect(kp).to_have_value(in_use)
        assert witness.get("hour_joint.kp") == float(in_use)

    def applied():
        witness.angles()
        changes = [change for event in events for change in event.changed_parameters]
        return [change.value.double_value for change in changes if change.name == "hour_joint.kp"]

    wait_for(lambda: applied()[-2:] == [0.001, 12.75])
    assert applied()[-3] == 12.75 and applied()[:-3] in ([], [8.0])


def test_a_slider_reaches_the_controller_and_follows_it(tab, start):
    witness = start("minute_joint.kp:=0.123456789")
    expect(box(tab, "kp", 1)).to_have_value("0.123456789")
    before = box(tab, "kp").bounding_box()
    slider(tab, "kp").press("End")
    wait_for(lambda: witness.get("hour_joint.kp") == 2.0)
    witness.set("hour_joint.kd", 1.23456789)  # beyond the slider's range and its precision
    expect(box(tab, "kd")).to_have_value("1.23456789")
    slider(tab, "kp").press("Home")
    wait_for(lambda: witness.get("hour_joint.kp") == 0.0)
    assert witness.get("hour_joint.kd") == 1.23456789
    assert witness.get("minute_joint.kp") == 0.123456789

    for typed, top in (("1000", "2000"), ("2", "5")):
        enter(tab, "kp", typed)
        expect(slider(tab, "kp")).to_have_attribute("max", top)
        expect(slider(tab, "kp")).to_have_value(typed)
    enter(tab, "kp", "a long mistake " * 20)
    expect(message(tab)).to_contain_text("must be a number")
    assert box(tab, "kp").bounding_box() == before


def test_a_users_law_gets_a_row_for_each_of_its_gains(tab, start, tmp_path):
    (tmp_path / "law.py").write_text(LAW)
    witness = start("model:=joint", f"controller:={tmp_path / 'law.py'}")
    expect(box(tab, "spring")).to_have_value("-0.25")
    expect(tab.locator("clock-entry label")).to_have_text(
        ["target [°]", "spring", "every", "active", "weights", "max_effort"]
    )
    slider(tab, "spring").press("Home")
    enter(tab, "every", "2.5")
    expect(message(tab)).to_contain_text("whole number")
    enter(tab, "every", "7")
    enter(tab, "weights", "3, -4.5")
    tab.get_by_role("checkbox", name="active").click()
    wait_for(lambda: witness.get("joint.active") is False)
    assert [witness.get(f"joint.{name}") for name in ("spring", "every")] == [-0.5, 7]
    assert list(witness.get("joint.weights")) == [3.0, -4.5]


def test_a_target_moves_its_joint_until_its_box_is_emptied(tab, start):
    witness = start("start_time:=12:00", "controller:=fastest", "speed:=4")
    expect(box(tab, "target [°]")).to_be_visible()
    pause(tab, witness)
    enter(tab, "target [°]", "90")
    expect(status(tab)).to_contain_text("the target is waiting for Resume or Step")
    slider(tab, "target [°]", 1).press("Home")
    press(tab, "Resume")
    wait_for(lambda: np.allclose(witness.angles(), [math.pi / 2, -math.pi], atol=0.01))
    wait_for(lambda: draws_clockwise(tab, math.pi / 2, "ghost"))
    enter(tab, "target [°]", "")
    wait_for(lambda: np.allclose(witness.angles(), [0.0, -math.pi], atol=0.1))


def test_setting_the_time_turns_the_hands_and_a_bad_time_is_refused(tab, start):
    witness = start("start_time:=5:08", "controller:=fastest", "speed:=4")
    box(tab, "Time of day").fill("25:99")
    press(tab, "Set the time")
    expect(message(tab)).to_contain_text("H:MM[:SS] or now, not '25:99'")

    pause(tab, witness)
    enter(tab, "Time of day", "0:00")
    expect(status(tab)).to_contain_text("the time is waiting")
    hours, minutes, seconds = map(float, witness.get("start_time").split(":"))
    assert 3600 * hours + 60 * minutes + seconds + witness.time() == pytest.approx(86400, abs=1e-3)
    press(tab, "Resume")
    wait_for(lambda: abs(witness.angles()[0]) < 0.05)


def test_a_drifted_escapement_takes_the_time_that_is_set(tab, start):
    witness = start("scenario:=escapement", "balance_joint.stiffness:=16", "speed:=30")
    wait_for(lambda: witness.time() > 60)  # the clock has gained a minute by then
    pause(tab, witness)
    enter(tab, "Time of day", "3:00:30")
    expect(status(tab)).to_contain_text("the time is waiting")
    press(tab, "Step")
    expect(status(tab)).to_contain_text(re.compile(r"aiming at 3:00:(2[6-9]|3[0-3])"))  # ± a tick
    angles = tab.evaluate(CHARTS)["Angle [°]"]
    assert np.ptp(angles["balance_joint"]) > 10 and "balance_joint target" not in angles


def test_plots_outlive_the_run_and_download_as_its_trace(view, tmp_path):
    tab, trace = view.tab, tmp_path / "trace.csv"
    settings = "model:=joint", "reference:=step", "amplitude:=2e-6", "kp:=2", "max_effort:=3e-6"
    with running(view, *settings, "duration:=2", "paused:=true", "--out", trace):
        expect(box(tab, "kp")).to_have_value("2")
        expect(tab.get_by_text("Time of day")).to_have_count(0)
        press(tab, "Resume")
        expect(status(tab)).to_contain_text("waiting for a simulation")
    expect(box(tab, "kp")).to_be_disabled()
    charts, truth = tab.evaluate(CHARTS), report(trace)
    assert {title.split()[0] for title in charts} == {"Angle", "Error", "Speed", "Command"}
    for chart in charts.values():
        assert len({float(tick.replace(",", "")) for tick in chart["ticks"]}) > 1
    angles, commands = charts["Angle [10⁻³ °]"], charts["Command [10⁻⁶ N·m]"]
    assert max(angles["joint"]) == pytest.approx(1e3 * math.degrees(truth["joint.position"].max()))
    assert angles["joint target"][-1] == pytest.approx(1e3 * math.degrees(2e-6))
    assert max(commands["joint"]) == max(commands["joint limit"]) == pytest.approx(3)

    with tab.expect_download() as download:
        press(tab, "Download CSV")
    download.value.save_as(tmp_path / "plots.csv")
    saved = np.genfromtxt(tmp_path / "plots.csv", delimiter=",", names=True, deletechars="")
    rows = np.round(saved["time"] / 0.02).astype(int)
    assert len(rows) > 90
    for column in ("joint.reference", "joint.position", "joint.velocity", "joint.effort"):
        assert np.array_equal(saved[column], truth[column][rows])
    assert "joint" in report(tmp_path / "plots.csv").metrics()


def test_a_voltage_drive_is_plotted_in_volts(tab, start):
    start("scenario:=servo", "controller:=open_loop", "amplitude:=2")
    expect(box(tab, "amplitude")).to_have_value("2")
    commands = wait_for(lambda: tab.evaluate(CHARTS).get("Command [V]"))
    assert any(line[-1] == 2.0 for label, line in commands.items() if label != "t [s]")


def test_a_servo_shows_its_goal_and_its_torque_and_no_gains_of_a_law(tab, start, tmp_path):
    start("model:=joint", "drive:=position", "reference:=step", "amplitude:=0.5")
    enter(tab, "target [°]", "90")
    wait_for(
        lambda: tab.evaluate(CHARTS).get("Command [rad]", {}).get("joint", [0])[-1] == math.pi / 2
    )
    assert "Command [N·m]" in tab.evaluate(CHARTS)
    expect(box(tab, "kp")).to_have_count(0)
    with tab.expect_download() as download:
        press(tab, "Download CSV")
    download.value.save_as(tmp_path / "plots.csv")
    assert report(tmp_path / "plots.csv")["joint.command"][-1] == math.pi / 2


def test_a_speed_loop_is_steered_and_plotted_by_its_speed(tab, start, tmp_path):
    start("scenario:=servo", "track:=velocity", "controller:=pi", "kp:=0.05", "ki:=1")
    enter(tab, "amplitude", "30")
    wait_for(lambda: "Error [°/s]" in tab.evaluate(CHARTS))
    wait_for(
        lambda: (
            tab.evaluate(CHARTS)["Speed [°/s]"]["disc_joint target"][-1]
            == pytest.approx(math.degrees(30))
        )
    )
    with tab.expect_download() as download:
        press(tab, "Download CSV")
    download.value.save_as(tmp_path / "plots.csv")
    assert report(tmp_path / "plots.csv")["disc_joint.reference"][-1] == 30


def test_an_outside_node_gets_a_ghost_only_if_it_reads_the_targets(tab, start):
    witness = start("controller:=none")
    expect(box(tab, "target [°]")).to_be_enabled()
    wait_for(lambda: "hour_joint" in tab.evaluate(CHARTS).get("Angle [°]", ()))
    wait_for(lambda: not tab.evaluate(TURNS, "ghost"))
    witness.node.create_subscription(JointState, "observations", lambda _: None, 1)
    wait_for(lambda: tab.evaluate(TURNS, "ghost"))


def test_the_row_steers_the_chosen_clock_and_sets_the_time_on_all(tab, start):
    witness = start("scenario:=row", "count:=3", "start_time:=5:08")
    tab.get_by_label("Show", exact=True).click()
    tab.get_by_role("option", name="clock3").click()
    expect(tab.get_by_text("clock3_hour_joint").first).to_be_visible()
    slider(tab, "kp").press("Home")
    wait_for(lambda: witness.get("clock3_hour_joint.kp", "clock3_controller") == 0.0)
    assert witness.get("clock1_hour_joint.kp", "clock1_controller") == 0.1

    enter(tab, "Time of day", "now")
    wait_for(
        lambda: all(witness.get("start_time", f"clock{k}_controller") != "5:08" for k in "123")
    )


def test_a_users_model_takes_a_nudge_and_its_names_stay_text(tab, start, tmp_path):
    model = tmp_path / "pendulum.urdf"
    visual = '<visual><geometry><mesh filename="package://absent/rod.stl"/></geometry></visual>'
    names = {"link": "&lt;i id='link'&gt;**rod**", "joint": "&lt;i id='joint'&gt;{1+1}"}
    model.write_text(PENDULUM.format(visual=visual, **names))
    witness = start(f"model:={model}", "controller:=none", "payload_mass:=2", "payload_radius:=0.5")
    expect(tab.get_by_role("note")).to_contain_text("<i id='link'>**rod** (package://absent")
    expect(tab.get_by_text("<i id='joint'>{1+1}")).to_have_count(2)  # its folder and the legend
    expect(tab.locator("#link, #joint")).to_have_count(0)
    expect(box(tab, "kp")).to_have_count(0)
    expect(tab.get_by_text("Set the time")).to_have_count(0)

    wait_for(lambda: press(tab, "Nudge +") or any(torque for _, torque in witness.pushes()))
    wait_for(lambda: witness.pushes()[-1][1] == 0.0)
    inertia = 0.05 + 2 * 0.5**2
    assert max(torque for _, torque in witness.pushes()) == pytest.approx(5 * inertia)  # 5 rad/s²
    wait_for(lambda: witness.angles()[0] > 0.1)
    for topic in ("joint_commands", "effort_controller/commands"):
        assert witness.node.count_publishers(witness.node.resolve_topic_name(topic)) == 0


def test_a_frozen_view_neither_holds_up_nor_changes_a_run(view, tmp_path):
    watched, alone = tmp_path / "watched.csv", tmp_path / "alone.csv"
    words = ["run", "scenario:=realistic", "start_time:=5:08", "duration:=60", "speed:=0", "--out"]
    expect(status(view.tab)).to_contain_text("waiting for a simulation")
    with (
        clock(*words, watched, f"namespace:={view.namespace}", "paused:=true") as run,
        clock(*words, alone, f"namespace:={unique_namespace()}") as unwatched,
    ):
        expect(status(view.tab)).to_contain_text("paused")
        expect(box(view.tab, "kp")).to_be_enabled()
        press(view.tab, "Step")
        expect(status(view.tab)).to_contain_text("paused at 0.020 s")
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
    expect(box(view.tab, "kp")).to_be_enabled()
    fetched = [urlsplit(url) for url in view.requests if not url.startswith(("blob:", "data:"))]
    assert {url.hostname for url in fetched} == {"127.0.0.1"}
    expect(view.tab.locator(".tabler-icon-share")).to_have_count(0)
    sockets = psutil.Process(view.process.pid).net_connections("tcp")
    assert {connection.laddr.ip for connection in sockets} == {"127.0.0.1"}


def test_only_the_views_own_page_can_connect(browser, view, tmp_path):
    target = [view.url.replace("http", "ws"), f"viser-v{viser.__version__}"]
    assert view.tab.evaluate(OPENS_SOCKET, target)
    assert view.tab.evaluate(SENDS_ENTRY, view.url)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site, new_tab(browser) as other:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        other.goto(f"http://127.0.0.1:{site.server_port}")
        site.shutdown()
        assert not other.evaluate(OPENS_SOCKET, target)
        assert not other.evaluate(SENDS_ENTRY, view.url)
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
        expect(box(tab, "kp")).to_be_enabled()
        # The witness misses a push that comes before the viewer has discovered it.
        [(joint, torque), *_] = wait_for(lambda: press(tab, "Nudge −") or witness.pushes())
        assert joint == "hour_joint" and torque < 0
        expect(status(tab)).to_contain_text("the nudge is waiting for Resume or Step")
        viewer.send_signal(signal.SIGINT)
        wait_for(lambda: witness.pushes()[-1] == ("hour_joint", 0.0))
        assert viewer.wait(PATIENCE) == 0
        assert [line.split(":")[0] for line in viewer.stderr] == ["network"]


def test_an_attached_view_ends_with_a_run_that_is_killed():
    with clock("run", f"namespace:={unique_namespace()}", "--view", "--port", "0") as run:
        assert urlsplit(address_of(run)).port not in range(8080, 8180)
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
