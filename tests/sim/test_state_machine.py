"""Properties of lockstep, whoever comes and goes, and whenever."""

import math
import subprocess
import sys

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from clock_core.errors import InputError
from clock_sim.lockstep.answers import Command
from clock_sim.lockstep.graph import SETTLE, Endpoint, Endpoints, find_roles
from clock_sim.lockstep.state_machine import WARM_PERIODS, Phase
from lockstep_world import JOINTS, PERIOD, FakeWorld, Peer

PERIODS = 12
STAMPS = [k * PERIOD for k in range(PERIODS + 1)]
thorough = settings(max_examples=80)
times = st.floats(0, 6)
speeds = st.sampled_from([0.0, 0.1, 1.0])
delays = st.lists(st.sampled_from([1e-4, 0.003, 0.05, 0.6, 1.7, 4.0]), min_size=1, max_size=4)


def drivers(name="/driver", joints=JOINTS, **fixed):
    free = {
        "joins": times,
        "deaf_for": st.floats(0, 0.2),
        "delays": delays,
        "stamps": st.booleans(),
        "observes": st.booleans(),
    }
    return st.builds(Peer, st.just(name), joints=st.just(joints), **free | fixed)


viewers = st.lists(
    st.builds(Peer, st.just("/viewer"), joins=times, observes=st.booleans()), max_size=3
)
teams = st.one_of(
    st.tuples(drivers()), st.tuples(drivers("/first", ("a",)), drivers("/second", ("b",)))
)
requests = st.lists(st.tuples(times, st.sampled_from(["pause", "resume", "step", "reset"])))


def each_answer_met_its_state(world):
    return [stamp for stamp, _ in world.applied] == STAMPS and all(
        commands[joint][1] == stamp for stamp, commands in world.applied for joint in JOINTS
    )


def ask(world, asked):
    for time, request in [*asked, (7.0, "resume")]:
        world.at(time, getattr(world.lockstep, request))


def test_it_imports_no_ros():
    code = "import sys, clock_sim.lockstep.state_machine; sys.exit('rclpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@thorough
@given(teams, viewers, requests, speeds, st.booleans())
def test_late_and_slow_drivers_get_each_state_once(team, viewers, asked, speed, zenoh):
    world = FakeWorld([*team, *viewers], PERIODS, speed, zenoh, drivers=len(team))
    ask(world, asked)
    assert world.run()
    assert all(driver.heard == STAMPS for driver in team)
    assert each_answer_met_its_state(world)
    assert not world.dropped
    assert world.warnings <= {"waiting"}


@thorough
@given(drivers(), drivers(), st.floats(0, 8), st.sampled_from([0, 20]), viewers, requests, speeds)
def test_a_restarted_driver_takes_over_where_the_last_stopped(
    first, second, life, lingers, viewers, asked, speed
):
    first.dies, first.lingers = first.joins + life, lingers
    second.joins += first.dies + 0.3  # no process starts faster
    world = FakeWorld([first, second, *viewers], PERIODS, speed)
    ask(world, [request for request in asked if request[1] != "reset"])  # it skips a dead one
    assert world.run()
    assert each_answer_met_its_state(world)
    assert len(set(second.heard)) == len(second.heard)


@thorough
@given(drivers("/steady", ("a",), stamps=st.just(True)), drivers("/other", ("b",)), times, times)
def test_one_of_two_drivers_may_restart(steady, first, life, gap):
    first.dies = first.joins + life
    second = Peer("/other", first.dies + 0.3 + gap, joints=("b",), stamps=first.stamps)
    world = FakeWorld([steady, first, second], PERIODS, drivers=2)
    assert world.run()
    assume(steady.heard.count(0) == 1)  # a stamp of zero does not say which state it answers
    assert each_answer_met_its_state(world)


@thorough
@given(drivers(), drivers("/second"), speeds)
def test_with_two_drivers_on_a_joint_one_keeps_it_or_the_run_fails(first, second, speed):
    world = FakeWorld([first, second], PERIODS, speed)
    try:
        assert world.run()
    except InputError as error:
        assert "two controllers drive" in str(error)
    else:
        # A slow driver's unstamped answer to a repeat passes for the next, which is warned of.
        assume("repeat" not in world.warnings or (first.stamps and second.stamps))
        moves = world.applied[:-1]  # the last answer acts after the last state
        assert all(commands["a"][1] == stamp for stamp, commands in moves)
        assert len({commands["a"][0] for _, commands in moves}) == 1


@pytest.mark.parametrize("answers", [1, 5, PERIODS])
@pytest.mark.parametrize("periods", [PERIODS, math.inf])
def test_a_takeover_from_a_driver_that_is_silent_but_alive_fails_the_run(answers, periods):
    silent = Peer("/first", joints=JOINTS, delays=(0.001,) * answers + (1e6,))
    world = FakeWorld([silent, Peer("/second", joins=3, joints=JOINTS)], periods, speed=0.1)
    with pytest.raises(InputError, match=r"two controllers .* \(/first, /second\)"):
        world.run()


def test_two_drivers_are_caught_without_sequence_numbers_too():
    peers = [Peer("/first", joints=JOINTS), Peer("/second", joints=JOINTS, delays=(0.002,))]
    with pytest.raises(InputError, match=r"two controllers .* \(/first, /second\)"):
        FakeWorld(peers, PERIODS, numbered=False).run()


@given(viewers, st.booleans())
def test_every_viewer_gets_the_state_of_a_run_that_stands_still(viewers, built_in):
    driver = [Peer("/driver", joints=JOINTS)] if built_in else []
    world = FakeWorld([*driver, *viewers], PERIODS, repeatable=built_in)
    world.lockstep.pause()
    assert not world.run(until=12)
    assert all(set(viewer.heard) == {0} for viewer in viewers)
    if built_in:
        world.lockstep.resume()
        assert world.run()
        assert each_answer_met_its_state(world)


@given(drivers(delays=st.just([0.01])), st.floats(0, 0.5), st.floats(0.1, 5))
def test_answer_timeout_ends_the_wait_for_a_dead_driver_and_no_other(driver, life, timeout):
    driver.joins, driver.lingers = 0.0, 20.0
    assert FakeWorld([driver], PERIODS, answer_timeout=timeout).run()
    driver.heard, driver.busy_until, driver.dies = [], 0.0, life
    world = FakeWorld([driver], PERIODS, answer_timeout=timeout)
    with pytest.raises(InputError, match="answer_timeout"):
        world.run()
    assert timeout < world.now < timeout + 1


@given(st.floats(0, 3))
def test_a_stranger_s_bad_command_does_not_stand_in_for_the_answer(time):
    stranger = Peer("/stranger", joints=JOINTS, joins=time, deaf_for=1e9, dies=time + 0.01)
    world = FakeWorld([Peer("/driver", joints=JOINTS, delays=(0.2,)), stranger], PERIODS)
    world.at(time, lambda: world.deliver(Command("c", 1, 0, JOINTS, False), None))
    assert world.run()
    assert each_answer_met_its_state(world)


@given(drivers(delays=st.just([0.001, 0.01])), st.booleans())
def test_a_timer_driven_run_holds_the_plant_until_the_controller_has_started(driver, paused):
    world = FakeWorld([driver], PERIODS, timer_driven=True)
    world.lockstep.paused = paused
    assert world.run(until=10) != paused
    start = world.lockstep.start
    assert world.epochs == [start]
    assert start >= driver.heard[0] + WARM_PERIODS * PERIOD
    if paused:
        assert (world.lockstep.phase, world.applied) == (Phase.ANSWERED, [])
    else:
        assert [(s - start, c["a"][1] - start) for s, c in world.applied] == [
            (s, s) for s in STAMPS
        ]
    assert not world.dropped
    assert not world.warnings


def test_a_timers_lagging_stamp_is_an_answer_even_after_a_repeat_for_a_viewer():
    timer = Peer("/timer", joints=JOINTS, dies=3.0, lingers=100.0)  # from then on, answered by hand
    viewer = Peer("/viewer", joins=4.0)
    world = FakeWorld([timer, viewer], PERIODS, timer_driven=True)
    world.lockstep.paused = True
    world.run(until=8)
    [repeated] = viewer.heard
    world.lockstep.resume()
    world.run(until=9)
    lagging = Command("c", len(timer.heard) + 1, repeated, JOINTS, True)
    assert set(world.lockstep.receive(lagging, world.now)) == set(JOINTS)


def test_a_reader_of_observations_drives_only_through_a_relay():
    def endpoint(process, role):
        return Endpoint(f"{process:12}{role:4}".encode(), f"/{process}")

    alone = Endpoints(
        own_process=endpoint("sim", "w").process,
        command_writers=[endpoint("mine", "w")],
        observation_readers=[endpoint("mine", "r")],
    )
    assert not find_roles(alone).drivers
    graph = find_roles(
        alone._replace(
            state_readers=[endpoint("relay", "r")], observation_writers=[endpoint("relay", "w")]
        )
    )
    assert [driver.node for driver in graph.drivers] == ["/mine"]
    assert graph.drivers[0].settle > SETTLE  # it has another process to find
    assert graph.reference_is_read
    assert graph.readers == graph.drivers[0].readers  # the relay is no viewer
