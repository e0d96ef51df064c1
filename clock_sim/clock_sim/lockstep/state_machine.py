"""The lockstep state machine: send a state, take its answer, wait for the wall clock, move.

    WARMING_UP ─┐
    GATHERING ──┴─> READY ─> AWAITING ─> ANSWERED ─> FINISHED
                      ^──────────────────────┘

The first state goes from GATHERING straight to AWAITING. Without lockstep, AWAITING also ends
when the wall clock says so. Every time is given by the caller, and every effect goes through
`Simulator`, so tests run it with no DDS and no waiting.
"""

import math
from collections.abc import Collection, Iterable
from enum import Enum, auto

from clock_core.errors import InputError
from clock_sim.lockstep.answers import Answers, Command, CommandFilter
from clock_sim.lockstep.graph import Delivery
from clock_sim.lockstep.interface import Fault, Pacer, Rules, Simulator

DISCOVERY_TIME = 0.12  # s until nodes that were there first have found us; Fast DDS takes 0.1
EPOCH_LEAD = 0.1  # s between an epoch and its state; two topics have no order of their own
SURVEY_INTERVAL, EAGER_INTERVAL = 0.25, 0.05  # s between looks at the graph, with drivers or not
LONG_WAIT = 1.0  # s after which a wait is reported
WARM_PERIODS = 10  # after a timer-driven controller's first commands, to finish its activation


class Phase(Enum):
    WARMING_UP = auto()  # time runs and the plant is held, until a timer-driven controller starts
    GATHERING = auto()  # the drivers are not all there; viewers may get the state
    READY = auto()  # the state is yet to be sent
    AWAITING = auto()  # it is out, and some joint owes an answer
    ANSWERED = auto()  # only the wall clock or a pause holds the run
    FINISHED = auto()


# Looking a member up on an Enum is slow for a loop that takes 25 µs.
WARMING_UP, GATHERING, READY, AWAITING, ANSWERED, FINISHED = Phase


class Lockstep:
    def __init__(
        self, simulator: Simulator, rules: Rules, driven: Iterable[str], speed: float, now: float
    ) -> None:
        self._simulator, self.rules = simulator, rules
        self.delivery, self.answers = Delivery(rules.drivers), Answers(driven)
        self.pacer = Pacer(speed, rules.period_ns)
        self.stamp = self.epoch = self.start = 0  # of the state, the last reset and the run [ns]
        self.paused = False
        self.engaged = False  # the drivers have had a state, so a command is an answer
        self.phase = WARMING_UP if rules.timer_driven else self._before_sending()
        self._single_steps, self._resetting = 0, False
        self._warm_periods = 0
        self._filter = CommandFilter(simulator, rules, self.delivery, self.answers, self._look)
        self._sent_at = -math.inf
        self.found_at = self._send_at = self._waiting_since = now + DISCOVERY_TIME
        self._due_at = self._survey_at = 0.0

    # What the user asks for

    def pause(self) -> None:
        self.paused, self._single_steps = True, 0

    def resume(self) -> None:
        if self.paused:
            self.pacer.release()
        self.paused, self._single_steps, self._survey_at = False, 0, 0.0

    def step(self) -> int:
        """Pause, and ask for one more period. Return the stamp that this leads to."""
        self.paused, self._survey_at = True, 0.0
        self._single_steps += 1
        return self.stamp + self._single_steps * self.rules.period_ns

    def reset(self) -> bool:
        """Restart once the state is answered, so that no old answer meets the new state.

        Return False if the run has not begun.
        """
        self._resetting = self.phase is not WARMING_UP and (self.phase, self.stamp) != (
            GATHERING,
            0,
        )
        self._survey_at = 0.0
        return self._resetting

    def postpone(self) -> None:
        """Begin the run a period later, with the same first state. This replaces the warm-up."""
        self.stamp = self.start = self.epoch = self.stamp + self.rules.period_ns
        self.answers.await_all()
        self.phase = self._before_sending()
        self._simulator.restart(self.epoch)

    def unresolved_takeover(self, now: float) -> str:
        """A joint that changed controllers while the earlier one has yet to leave, or ""."""
        self._filter.review_handovers(now)
        return next((joint for joint, _ in self.answers.handovers), "")

    # The passing of time

    def poll(self, now: float) -> bool:
        """Do what is due. Return True if a state was sent or left."""
        if now >= self._survey_at:
            self._survey(now)
        self._due_at = self._next_due(now)
        if now < self._due_at:
            return False
        if self.phase is WARMING_UP:
            self._warm_up(now)
        elif self.phase is not READY:
            self._advance(now)
        if self.phase is READY and now >= self._send_at:
            self._send(now)
        return True

    def wake_at(self) -> float:
        return min(self._due_at, self._survey_at)

    def _next_due(self, now: float) -> float:
        """When the present phase ends, unless a message or a survey ends it first."""
        if self.phase is AWAITING and not self.answers.owed:
            self.phase = ANSWERED
        elif self.phase is GATHERING:
            self.phase = self._before_sending()
        phase, earliest = self.phase, 0.0
        if phase is AWAITING:
            if self.rules.lockstep:
                return 0.0 if self._resetting and self.delivery.absent_drivers else math.inf
            earliest = self._sent_at + self.pacer.patience()
        elif phase is not ANSWERED:
            return self._send_at if phase in (READY, WARMING_UP) else math.inf
        elif self.stamp - self.start >= self.rules.duration_ns:
            return math.inf if self.answers.handovers and self.rules.lockstep else earliest
        if self._resetting or self._single_steps:
            return earliest
        return math.inf if self.paused else max(earliest, self.pacer.due(now, self.stamp))

    def _before_sending(self) -> Phase:
        needs_drivers = self.rules.lockstep and self.answers.driven and not self.engaged
        return GATHERING if needs_drivers else READY

    def _advance(self, now: float) -> None:
        self._simulator.move(self.answers.owed)
        if self.stamp - self.start >= self.rules.duration_ns:
            self.phase = FINISHED
            return
        self.stamp += self.rules.period_ns
        self.answers.await_all()
        self.phase = READY if self.engaged else self._before_sending()
        if self._resetting:
            self._begin_epoch(now)
        elif self._single_steps:
            self._single_steps -= 1

    def _begin_epoch(self, now: float) -> None:
        self.epoch, self._resetting = self.stamp, False
        self._send_at = max(self._send_at, now + EPOCH_LEAD)
        self._simulator.restart(self.epoch)

    def _warm_up(self, now: float) -> None:
        """Tick in real time. The run begins a little after every joint has had a good command."""
        if self._sent_at > -math.inf:
            self.stamp += self.rules.period_ns
        self._warm_periods += not self.answers.owed
        if self._warm_periods > WARM_PERIODS:
            self.start, self.engaged, self.phase = self.stamp, True, READY
            self.answers.await_all()
            self._begin_epoch(now)
        else:
            self._sent_at, self._send_at = now, now + self.rules.period_ns / 1e9
            self._simulator.send(self.stamp)
            self.delivery.state_sent()

    def _send(self, now: float) -> None:
        self._simulator.send(self.stamp)
        self.delivery.state_sent()
        self._sent_at = now
        self.engaged = self.engaged or not self.delivery.absent_drivers
        if self.engaged or self.phase is not GATHERING:
            self.phase = AWAITING
        if self.delivery.graph.drivers:
            self._waiting_since = now

    # Who is there

    def _look(self, now: float) -> None:
        delivery = self.delivery
        if delivery.observe(self._simulator.look(), now):
            self.answers.allow_handover()
            if self.rules.lockstep and self.engaged and self.stamp > self.start:
                self._simulator.warn(
                    "joined",
                    f"a controller joined at {self.stamp / 1e9:g} s; if it takes over from one "
                    "that has died, the run goes on without that one's memory",
                )
        if self.rules.lockstep and delivery.unserved_drivers():
            self._send_at = max(self._send_at, delivery.drivers_ready_at())
        if self.phase is GATHERING and delivery.all_drivers_served():  # viewers turned drivers
            self.engaged, self.phase, self._waiting_since = True, AWAITING, now

    def _survey(self, now: float) -> None:
        """Look at who is there, serve newcomers, and report or end a long wait."""
        self._survey_at = now + (SURVEY_INTERVAL if self.engaged else EAGER_INTERVAL)
        self._look(now)
        self._filter.review_handovers(now)
        if self.phase in (GATHERING, AWAITING, ANSWERED) and now >= self._send_at:
            self._serve_newcomers(now)
        elif now < self._send_at:
            self._survey_at = min(self._survey_at, self._send_at)
        if self.paused and not self._single_steps:
            self._waiting_since = max(self._waiting_since, now - LONG_WAIT)
        elif now - self._waiting_since > self.rules.answer_timeout and (who := self.awaited()):
            raise InputError(
                f"at {self.stamp / 1e9:g} s, answer_timeout of {self.rules.answer_timeout:g} s "
                f"ran out while waiting for {who}"
            )
        if who := self.waiting_for(now):
            self._simulator.warn("waiting", f"at {self.stamp / 1e9:g} s, waiting for {who}")

    def _serve_newcomers(self, now: float) -> None:
        delivery, rules = self.delivery, self.rules
        awaited = rules.lockstep and bool(self.answers.owed)
        if awaited and delivery.driver_needs_state(now):
            if delivery.unserved_drivers() < len(delivery.graph.drivers):
                self._simulator.warn(
                    "repeat",
                    f"the state at {self.stamp / 1e9:g} s goes out again for a controller that has "
                    "not answered it; one with memory may see it twice",
                )
            self.pacer.release()
        else:
            harmless = (
                not rules.lockstep or rules.timer_driven or (rules.repeatable and not awaited)
            )
            # An answer that is on its way could not be told from the answer to a repeat.
            idle = now - self._sent_at > LONG_WAIT
            allowed = idle and (harmless or not delivery.graph.drivers)
            if not (allowed and delivery.viewer_needs_state(now)):
                return
        # A timer does not answer a repeat, and its lagging clock may stamp the next answer alike.
        if self._sent_at > -math.inf and not rules.timer_driven:
            self._filter.repeated = self.stamp
            if rules.lockstep:
                self.answers.await_unstamped_again(self.stamp)
        self._send(now)

    def awaited(self) -> str:
        """Whom lockstep is waiting for, or "" if it is not."""
        rules, delivery, owed = self.rules, self.delivery, self.answers.owed
        if not (rules.lockstep and owed and self.phase in (WARMING_UP, GATHERING, AWAITING)):
            return ""
        if absent := delivery.absent_drivers:
            who = (
                "a node" if rules.drivers == 1 else f"{absent} more of {rules.drivers} nodes, each"
            )
            return f"{who} that {rules.driver_duties}"
        if delivery.unserved_drivers():
            return ""
        who = f"a command for {', '.join(sorted(owed))} from {', '.join(delivery.graph.writers)}"
        if not rules.timer_driven and any(d.reads_clock for d in delivery.graph.drivers):
            who += "; answer from the state's callback, or for a timer set timer_driven:=true"
        return who

    def waiting_for(self, now: float) -> str:
        """The same, once the wait has been long enough to report."""
        at_end = self.phase is ANSWERED and self.stamp - self.start >= self.rules.duration_ns
        if at_end and self.answers.handovers and self.rules.lockstep:
            return "the controller that was replaced to leave, which shows that it has died"
        overdue = now - self._waiting_since >= LONG_WAIT and self.phase is not WARMING_UP
        return self.awaited() if overdue else ""

    # Commands

    def receive(self, command: Command, now: float) -> Collection[str]:
        """Take a command, and return the joints to which it applies."""
        if command.usable:
            self._filter.check_sender(command, now)
        if self.phase is WARMING_UP or not self.rules.lockstep:
            if command.usable:
                self.answers.settle(command.joints)
            return () if self.phase is WARMING_UP else command.joints
        if self.phase is GATHERING:
            self._look(now)  # a viewer that got the state may now drive
        if self.phase is AWAITING or self.phase is ANSWERED:
            return self._filter.answered_joints(command, self.stamp, now)
        if command.usable and not self.rules.timer_driven:  # whose warm-up answers may be late
            self._simulator.reject(
                Fault.EARLY, command.topic, "in lockstep a command must answer a state"
            )
        return ()
