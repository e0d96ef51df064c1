"""Runs a node or a command in lockstep with a simulator in this process."""

import json
import os
import sys
import time
from array import array
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rclpy.node import Node

from clock_bringup.launching.live import LiveRun
from clock_bringup.launching.wiring import loop_nodes
from clock_core.errors import InputError
from clock_core.ros import topics
from clock_core.ros.network import node_environment
from clock_core.ros.process import Stop
from clock_core.ros.spinner import Spinner, ros_context
from clock_lab.grading.marks import CRASHED, FAIL, TIMEOUT
from clock_lab.grading.processes import descendants
from clock_lab.grading.scheduling import Barrier
from clock_lab.grading.spec import Allowances, Case, case_trace
from clock_lab.grading.submissions import Submission
from clock_lab.grading.watch import CHECK_INTERVAL, Failure, RunOutcome, Watch, run_folder, started
from clock_sim.lockstep.graph import PROCESS_BYTES, SETTLE
from clock_sim.lockstep.interface import Fault

SURVEY_INTERVAL = 0.5  # s between looks at the topics of a node that is not driving yet
DISCOVERY_TIME = 3.0  # s; the least wait for the rest of a node's topics
TIMER_PATIENCE = 1.0  # s for a timer to answer the first state; the nth try gets 1/n of it
NETWORK_PREFIXES = ("ROS_", "RMW_", "FASTDDS_", "FASTRTPS_")  # of the variables that choose it
NODE_PATH = Path(__file__).with_name("node_path")
WHEELS_STARTED = "_ROS_WHEELS_BOOTSTRAP_COMPLETE"
EVERY_NODE_HAS = ("/rosout", "/parameter_events", f"/{topics.CLOCK}")
STATES = {f"/{topics.STATES} (JointState)", f"/{topics.OBSERVATIONS} (JointState)"}
COMMANDS = [
    f"/{topics.COMMANDS} (JointState)",
    *(f"/{topic} (Float64MultiArray)" for topic in topics.ARRAY_COMMANDS.values()),
]
ANSWER = (
    "answer for every driven joint from the state's callback; "
    "a timer needs timer_driven in the spec"
)


def run_node(submission: Submission, case: Case, allowances: Allowances) -> RunOutcome:
    """The run is in the domain that ROS_DOMAIN_ID names."""
    actual, nominal = case.experiment(), case.nominal()
    experiment = nominal.with_machine(actual.machine)
    simulator, relays = loop_nodes(actual)[0], loop_nodes(nominal)[1:]
    with run_folder() as scratch, run_folder() as folder, ros_context("localhost", []) as nodes:
        run = LiveRun(experiment, [simulator, *relays], nodes)
        # The paths in a command line are from the marker's folder.
        place = folder if submission.path else Path.cwd()
        try:
            with started(submission.command(), _environment(submission, scratch), place) as child:
                watch = Watch(child, submission, allowances, case, folder)
                recorder = NodeRecorder(run, watch, allowances)
                failure = recorder.run()
        except OSError as error:
            return RunOutcome(
                None, Failure(CRASHED, f"it cannot be started: {error.strerror}", True)
            )
    trace = case_trace(experiment, np.array(recorder.rows))
    return RunOutcome(trace, watch.flood() or failure, recorder.one_answer_each)


def _environment(submission: Submission, scratch: Path) -> dict[str, str]:
    environment = node_environment("localhost", os.environ, scratch)
    # For sitecustomize.py to put back, if a script or a setup.bash has changed them.
    network = {key: value for key, value in environment.items() if key.startswith(NETWORK_PREFIXES)}
    environment["CLOCK_MARKING_NETWORK"] = json.dumps([NETWORK_PREFIXES, network])
    inherited = environment.get("PYTHONPATH", "").split(os.pathsep)
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(NODE_PATH), *inherited]))
    if submission.words[0] != sys.executable and environment.pop(WHEELS_STARTED, ""):
        # A program from another ROS installation must not load the wheels' libraries.
        folders = environment.get("LD_LIBRARY_PATH", "").split(os.pathsep)
        others = [
            f for f in folders if not Path(f).resolve().is_relative_to(Path(sys.prefix).resolve())
        ]
        environment["LD_LIBRARY_PATH"] = os.pathsep.join(others)
    return environment


class NodeTopics(NamedTuple):
    """Topics with their types, as in "/joint_states (JointState)"."""

    read: frozenset[str] = frozenset()
    published: frozenset[str] = frozenset()

    def advice(self) -> str:
        read, published = (", ".join(sorted(names)) or "nothing" for names in self)
        needs = []
        if self.read.isdisjoint(STATES):
            needs.append(f"read {' or '.join(sorted(STATES))}")
        if self.published.isdisjoint(COMMANDS):
            needs.append(f"publish {' or '.join(COMMANDS)}")
        need = " and ".join(needs) or ANSWER
        return f"it reads {read} and publishes {published}; it must {need}"


def node_topics(sim: Node) -> NodeTopics:
    """The topics of every other process in the simulator's domain."""
    ours = sim.get_publishers_info_by_topic(f"/{topics.EPOCH}")[0].endpoint_gid[:PROCESS_BYTES]
    names = [name for name, _ in sim.get_topic_names_and_types() if name not in EVERY_NODE_HAS]
    return NodeTopics(
        *(
            frozenset(
                f"{name} ({end.topic_type.rpartition('/')[2]})"
                for name in names
                for end in endpoints(name)
                if end.endpoint_gid[:PROCESS_BYTES] != ours
            )
            for endpoints in (sim.get_subscriptions_info_by_topic, sim.get_publishers_info_by_topic)
        )
    )


class NodeRecorder:
    """Spins a run and records it, until it ends or the submission fails."""

    def __init__(self, run: LiveRun, watch: Watch, allowances: Allowances) -> None:
        self._run, self._watch = run, watch
        self._patience = max(allowances.timeout, DISCOVERY_TIME)
        self._period = run.experiment.machine.period
        self.rows, self._answered = array("d"), 0
        self.one_answer_each = True
        self._failure: Failure | None = None
        self._unknown_joint = ""
        self._topics, self._topics_since = NodeTopics(), 0.0
        self._check_at = self._survey_at = 0.0
        self._greeted = False
        self._on_timer = run.sim.lockstep.rules.timer_driven
        self._offers, self._offered_at = 1, 0.0  # of the first state, to a timer
        run.sim.on_period, run.sim.commands.on_fault = self._record, self._on_fault
        run.sim.barrier = Barrier([]).wait
        if self._on_timer:  # which first fires a period after time 0
            run.sim.postpone()

    def run(self) -> Failure | None:
        try:
            Spinner(self._run.nodes, Stop()).spin(self._has_failed)
        except InputError as error:  # such as a joint that ran away
            self._failure = self._failure or Failure(FAIL, self._watch.tidy(str(error)))
        return self._failure

    def _record(self) -> None:
        if not self._failure:
            self.rows.extend(self._run.row())
            self._answered += 1

    def _on_fault(self, fault: Fault, topic: str, reason: str) -> None:
        if self._failure or not self._run.sim.lockstep.engaged:
            return  # whether a command from before the first state arrives is down to chance
        if fault is Fault.UNKNOWN_JOINT:
            self._unknown_joint = f"{topic} {reason}"
        elif fault is Fault.DUPLICATE:
            self.one_answer_each = False
        elif fault is not Fault.EARLY:
            when = self._answered * self._period
            self._failure = Failure(FAIL, f"wrong answer at t = {when:g} s on {topic}: {reason}")

    def _has_failed(self) -> bool:
        lockstep = self._run.sim.lockstep
        if lockstep.delivery.graph.drivers and not self._greeted:
            self._greeted = True
            self._let_it_find_us()
            # A timer's answers must also have passed the threads that receive them here.
            pids = [process.pid for process in descendants()] + [os.getpid()] * self._on_timer
            self._run.sim.barrier = Barrier(pids).wait
        if not self._failure and (now := time.monotonic()) >= self._check_at:
            self._check_at = now + CHECK_INTERVAL
            begun = self._answered if self._on_timer else lockstep.engaged
            failure = self._watch.check(self._answered if begun else None, self._period)
            if self._on_timer and not begun:
                self._await_timer()
            if not (failure or self._greeted) and now >= self._survey_at:
                self._survey_at = now + SURVEY_INTERVAL
                failure = self._wrong_topics()
            self._failure = failure and self._explained(failure)
        return self._failure is not None

    def _let_it_find_us(self) -> None:
        """Lockstep gives a new driver wall time to find us, which is too little under load."""
        stopwatch = self._watch.stopwatch
        until = stopwatch.read() + SETTLE
        while stopwatch.read() < until:
            time.sleep(CHECK_INTERVAL / 2)

    def _await_timer(self) -> None:
        """Offer the first state again a period later, to a node that needs time to pass first.

        The run begins with the state that it answers, so its memory gains nothing beforehand.
        """
        sim, now = self._run.sim, self._watch.stopwatch.seconds
        if sim.lockstep.engaged:
            patience = TIMER_PATIENCE / self._offers
        elif not self._greeted and sim.count_subscribers(f"/{topics.CLOCK}"):
            patience = DISCOVERY_TIME  # it may wait for a time above 0 before it makes its topics
        else:
            self._offered_at = now
            return
        waited = now - self._offered_at
        # A node that is still computing may be in a slow first callback.
        if waited > patience and sim.barrier and (sim.barrier() or waited > self._patience):
            sim.commands.drain()
            if sim.lockstep.answers.owed:
                sim.postpone()
                self._offers, self._offered_at = self._offers + 1, self._watch.stopwatch.read()

    def _wrong_topics(self) -> Failure | None:
        """A node that reads and publishes has started, so it has only `timeout` left to join."""
        used, now = node_topics(self._run.sim), self._watch.stopwatch.seconds
        if used != self._topics:
            self._topics, self._topics_since = used, now
        if used.read and used.published and now - self._topics_since > self._patience:
            return Failure(TIMEOUT, "it never joined the loop", in_every_case=True)
        return None

    def _explained(self, failure: Failure) -> Failure:
        """Add what the node did instead, to a time-out before its first answer."""
        if failure.status != TIMEOUT or self._answered:
            return failure
        if self._unknown_joint:
            return Failure(FAIL, self._watch.tidy(f"wrong answer: {self._unknown_joint}"))
        reason = self._watch.tidy(f"{failure.reason}: {node_topics(self._run.sim).advice()}")
        # A timer-driven node has had the first state while it started.
        everywhere = failure.in_every_case and not self._greeted
        return failure._replace(reason=reason, in_every_case=everywhere)
