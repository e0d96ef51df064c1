"""A world for the lockstep state machine with no DDS: nodes are records, and time is a number."""

import heapq
import itertools
import math
from dataclasses import dataclass, field

from clock_sim.lockstep.answers import Command
from clock_sim.lockstep.graph import Endpoint, Endpoints, find_roles
from clock_sim.lockstep.interface import Rules
from clock_sim.lockstep.state_machine import FINISHED, Lockstep

PERIOD = 20_000_000
JOINTS = ("a", "b")


@dataclass
class Peer:
    """Another node. With `joints` it is a driver, and otherwise a viewer."""

    name: str
    joins: float = 0.0  # s; when it shows in the graph
    deaf_for: float = 0.0  # s after that until it has found the simulator in turn
    joints: tuple = ()
    delays: tuple = (0.001,)  # s that its answers take, in turn
    stamps: bool = True
    observes: bool = False  # it reads observations in place of joint_states
    dies: float = math.inf
    lingers: float = 0.0  # s for which the graph still shows it then, as after a kill
    heard: list = field(default_factory=list)
    busy_until: float = 0.0


class FakeWorld:
    def __init__(self, peers, periods, speed=0.0, zenoh=False, numbered=True, **rules):
        self.peers, self.now, self._zenoh, self._numbered = peers, 0.0, zenoh, numbered
        self.applied, self.epochs, self.warnings, self.dropped = [], [], set(), []
        self._commands = {}  # by joint: its sender's index, and the stamp that it was made from
        self._events, self._order = [], itertools.count()
        rules = Rules(PERIOD, periods * PERIOD, **rules)
        self.lockstep = Lockstep(self, rules, JOINTS, speed, 0.0)

    def at(self, time, action):
        heapq.heappush(self._events, (time, next(self._order), action))

    def run(self, until=200.0):
        """Return True if the run reached its end."""
        while self.lockstep.phase is not FINISHED and self.now < until:
            while self._events and self._events[0][0] <= self.now:
                heapq.heappop(self._events)[2]()
            if self.lockstep.poll(self.now):
                self.now += 1e-5
            else:
                next_event = self._events[0][0] if self._events else math.inf
                self.now = max(self.now + 1e-6, min(self.lockstep.wake_at(), next_event))
        return self.lockstep.phase is FINISHED

    def _endpoint(self, process, name, role):
        prefix = f"{process}{role}" if self._zenoh else str(process)
        return Endpoint(f"{prefix:12}{role:4}".encode(), name)

    def look(self):
        shown = [
            (i, peer)
            for i, peer in enumerate(self.peers)
            if peer.joins <= self.now < peer.dies + (0.0 if self._zenoh else peer.lingers)
        ]
        readers = {
            observes: [self._endpoint(i, p.name, "r") for i, p in shown if p.observes == observes]
            for observes in (False, True)
        }
        return find_roles(
            Endpoints(
                own_process=self._endpoint("sim", "/sim", "w").process,
                command_writers=[self._endpoint(i, p.name, "w") for i, p in shown if p.joints],
                state_readers=[*readers[False], self._endpoint("sim", "/relay", "r")],
                observation_readers=readers[True],
                observation_writers=[self._endpoint("sim", "/relay", "o")],
            )
        )

    def send(self, stamp):
        for i, peer in enumerate(self.peers):
            if peer.joins + peer.deaf_for <= self.now < peer.dies:
                delay = peer.delays[len(peer.heard) % len(peer.delays)]
                peer.heard.append(stamp)
                peer.busy_until = max(peer.busy_until, self.now) + delay
                if peer.joints and peer.busy_until < peer.dies:
                    number = len(peer.heard) if self._numbered else None
                    command = Command("c", number, stamp if peer.stamps else 0, peer.joints, True)
                    self.at(peer.busy_until, lambda i=i, c=command: self.deliver(c, (i, stamp)))

    def deliver(self, command, effort):
        for joint in self.lockstep.receive(command, self.now):
            if command.usable:
                self._commands[joint] = effort

    def move(self, unanswered):
        self.applied.append((self.lockstep.stamp, dict(self._commands)))

    def restart(self, epoch):
        self.epochs.append(epoch)

    def reject(self, fault, topic, reason):
        self.dropped.append(fault)

    def warn(self, kind, text):
        self.warnings.add(kind)
