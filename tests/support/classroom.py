"""Writes submissions and specs for `clock grade`: good ones, and ones broken as students' are."""

from textwrap import indent

NODE = """\
import math, os, random, subprocess, sys, time
import rclpy
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

{start}
rclpy.init()
node = rclpy.create_node("student")
commands = node.create_publisher({kind}, "{publishes}", 10)
integral = last = 0.0

def answer(state):
    global integral, last
    t = state.header.stamp.sec + state.header.stamp.nanosec / 1e9
    error = {target} - state.position[0]
    effort = {kp} * error - {kd} * state.velocity[0]
{each}
    commands.publish({message})

reads = "{reads}"
{spin}
"""
LAW = """\
import math, os, random, subprocess, sys, time
from dataclasses import dataclass

{start}

@dataclass
class Gains:
    kp: float = {kp}
    leak: float = 0.0

def joint_law(joint, gains, memory):
    t = joint.time
    effort = gains.kp * (joint.target - joint.position) - {kd} * joint.velocity - gains.leak
{each}
    return effort
"""
USUAL = {
    "start": "",
    "each": "",
    "spin": "node.create_subscription(JointState, reads, answer, 10)\nrclpy.spin(node)",
    "kp": 6.0,
    "kd": 1.5,
    "reads": "observations",
    "target": "state.position[-1]",
    "kind": "JointState",
    "publishes": "joint_commands",
    "message": 'JointState(header=state.header, name=["joint"], effort=[effort])',
}
ARRAY = {"kind": "Float64MultiArray", "publishes": "effort_controller/commands"}
# A grandchild in a session of its own, whose parent is gone.
DAEMON = """\
if not os.fork():
    os.setsid()
    if not os.fork():
        open(__file__ + f".{os.getpid()}.pid", "w").close()
        time.sleep(600)
    os._exit(0)"""
# PID that takes its time step from the node's own clock.
OWN_CLOCK = """\
now = node.get_clock().now().nanoseconds / 1e9
integral, last = integral + error * (now - last), now
effort += 0.5 * integral"""
# Other ways to spin. rclcpp reads /clock on a thread of its own, which a busy machine may delay.
POLLING = """\
node.create_subscription(JointState, reads, answer, 10)
while True: rclpy.spin_once(node, timeout_sec=0)"""
TIMER = """\
seen = []
node.create_subscription(JointState, reads, seen.append, 10)
node.create_timer(0.02, lambda: seen and answer(seen[-1]))
rclpy.spin(node)"""
_SLOW_THREAD = """\
import threading
from rclpy.executors import SingleThreadedExecutor
side, executor = rclpy.create_node("side"), SingleThreadedExecutor()
executor.add_node(side)

def slowly(callback):
    def call(message):
        until = time.thread_time() + 0.01 * random.random()
        while time.thread_time() < until: pass
        callback(message)
    return call

{}
threading.Thread(target=executor.spin, daemon=True).start()
"""
CLOCK_THREAD = (
    _SLOW_THREAD.format("[clock] = side.subscriptions; clock.callback = slowly(clock.callback)")
    + USUAL["spin"]
)
STATE_THREAD = _SLOW_THREAD.format("") + TIMER.replace(
    "node.create_sub", "side.create_sub"
).replace("seen.append", "slowly(seen.append)")

# Each has its changes to a good node, then its status and part of its reason.
BROKEN = {
    "syntax": ({"start": "def oops(:"}, "crashed", "syntax.py, line 6: SyntaxError"),
    "import": ({"start": "import no_such"}, "crashed", "during start-up: import.py, line 6: Module"),
    "raises": ({"each": "if t >= 0.5: 1 / 0"}, "crashed", "t = 0.5 s: raises.py, line 17: ZeroDiv"),
    "segfault": ({"each": "if t >= 0.5: os.kill(os.getpid(), 11)"}, "crashed", "SIGSEGV at t = 0.5"),
    "quits": ({"each": "if t >= 0.5: sys.exit()"}, "crashed", "status 0 at t = 0.5 s"),
    "sleeps": ({"each": "if t >= 0.5: time.sleep(600)"}, "timeout", "state at t = 0.5 s"),
    "spins": ({"each": "while t >= 0.5: pass"}, "timeout", "state at t = 0.5 s"),
    "never_starts": ({"start": "time.sleep(600)"}, "timeout", "reads nothing and publishes nothing"),
    "floods": ({"each": "while True: print('x' * 999)"}, "crashed", "flooded its output"),
    "nan": ({"each": "if t >= 0.5: effort = math.nan"}, "fail", "t = 0.5 s on /joint_commands: a command is NaN"),
    "length": (ARRAY | {"message": "Float64MultiArray(data=[effort] * 3)"}, "fail", "3 values, not 1"),
    "topic": ({"publishes": "cmd"}, "timeout", "reads /observations (JointState) and publishes /cmd ("),
    "joint": ({"message": 'JointState(name=["arm"], effort=[effort])'}, "fail", "unknown joint 'arm'"),
    "random": ({"each": "effort += 1e-6 * random.random()"}, "fail", "do not repeat"),
    "daemon": ({"start": DAEMON, "each": "if t >= 0.5: os._exit(3)"}, "crashed", "status 3 at t = 0.5"),
}  # fmt: skip


def write(path, template=NODE, **changes):
    parts = USUAL | changes
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(template.format(**parts | {"each": indent(parts["each"], "    ")}))
    return path


def write_broken(folder, names=BROKEN):
    return [write(folder / f"{name}.py", **BROKEN[name][0]) for name in names]
