"""Real processes on real topics, watched by an ordinary rclpy node."""

import itertools
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter, parameter_value_to_python
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger

from command import CLOCK

PATIENCE = 60.0
ENTRY_POINT = "import sys; from {}.main import main; sys.exit(main())"
_numbers = itertools.count()


def seconds(message):
    return round(message.header.stamp.sec + message.header.stamp.nanosec / 1e9, 9)


class Process:
    def __init__(self, command, log, **options):
        self._log = log
        with log.open("w") as file:
            self.popen = subprocess.Popen(
                list(map(str, command)),
                stdin=subprocess.DEVNULL,
                stdout=file,
                start_new_session=True,
                **{"stderr": file} | options,
            )

    @property
    def output(self):
        return self._log.read_text()

    @property
    def ended(self):
        return self.popen.poll() is not None

    def signal(self, number=signal.SIGINT):
        """To the whole group, as a terminal does."""
        if not self.ended:
            os.killpg(self.popen.pid, number)

    def finish(self, status=0):
        assert self.popen.wait(PATIENCE) == status, self.output
        assert "Traceback" not in self.output, self.output


class Rig:
    def __init__(self, folder):
        self.folder = folder
        self.namespace = f"t{os.getpid()}_{next(_numbers)}"
        if not rclpy.ok():
            rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        self.node = rclpy.create_node("watcher", namespace=self.namespace)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self._processes = []

    def close(self):
        for process in self._processes:
            process.signal(signal.SIGCONT)
            process.signal()
        for process in self._processes:
            try:
                process.popen.wait(10)
            except subprocess.TimeoutExpired:
                process.signal(signal.SIGKILL)
        self._executor.shutdown()
        self.node.destroy_node()

    def start(self, *command, **options):
        self._processes.append(
            Process(command, self.folder / f"log{len(self._processes)}", **options)
        )
        return self._processes[-1]

    def run(self, *settings, **options):
        return self.start(
            *CLOCK, "run", f"namespace:={self.namespace}", "start_time:=5:08", *settings, **options
        )

    def script(self, path, *words):
        return self.start(
            sys.executable, path, *words, "--ros-args", "-r", f"__ns:=/{self.namespace}"
        )

    def run_plain(self, *settings):
        """`clock run` with no start_time, so with no reference chosen."""
        return self.start(*CLOCK, "run", f"namespace:={self.namespace}", *settings)

    def outside_controller(self, *words):
        return self.script(Path(__file__).with_name("outside_controller.py"), *words)

    def alone(self, package, *parameters, **options):
        """A package's executable, as `ros2 run` starts it."""
        arguments = ["--ros-args", "-r", f"__ns:=/{self.namespace}"]
        arguments += [word for parameter in parameters for word in ("-p", parameter)]
        return self.start(sys.executable, "-c", ENTRY_POINT.format(package), *arguments, **options)

    def controller_alone(self, *parameters, **options):
        return self.alone("clock_control", *parameters, **options)

    def simulator_alone(self, *parameters, **options):
        return self.alone("clock_sim", *parameters, **options)

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not (result := condition()):
            assert time.monotonic() < deadline, "\n".join(p.output for p in self._processes)
            self._executor.spin_once(0.02)
        return result

    def listen(self, topic="joint_states", kind=JointState, qos=5000):
        messages = []
        self.node.create_subscription(kind, topic, lambda message: messages.append(message), qos)
        return messages

    def publisher(self, topic, kind=JointState, qos=10):
        publisher = self.node.create_publisher(kind, topic, qos)
        self.until(publisher.get_subscription_count)
        return publisher

    def diagnostics(self):
        """A dictionary that follows the simulator's latest report."""
        latest = {}

        def take(array):
            for status in array.status:
                if status.name == f"/{self.namespace}/clock_sim":
                    values = {pair.key: pair.value for pair in status.values}
                    latest.update(values, message=status.message, stamp=seconds(array))

        self.node.create_subscription(DiagnosticArray, "/diagnostics", take, 10)
        return latest

    def call(self, service, kind=Trigger, **fields):
        client = self.node.create_client(kind, service)
        self.until(client.service_is_ready)
        future = client.call_async(kind.Request(**fields))
        self.until(future.done)
        self.node.destroy_client(client)
        return future.result()

    def set(self, name, value, node="clock_controller"):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        return self.call(f"{node}/set_parameters", SetParameters, parameters=parameters).results[0]

    def get(self, name, node="clock_controller"):
        return parameter_value_to_python(
            self.call(f"{node}/get_parameters", GetParameters, names=[name]).values[0]
        )


class Driver:
    """The test itself as the controller, one state at a time."""

    def __init__(self, rig, topic, kind, reads=100, writes=10):
        self._rig = rig
        self.publisher = rig.node.create_publisher(kind, topic, writes)
        self.states = rig.listen(qos=reads)
        rig.until(lambda: self.states)

    def answer(self, message):
        """Publish, and return the state that follows. A repeat of the last one does not count."""
        answered = seconds(self.states[-1])
        self.publisher.publish(message)
        self._rig.until(lambda: seconds(self.states[-1]) > answered)
        return self.states[-1]
