"""Webots' `controller` module. This folder is on the path only under `clock webots`."""

from clock_lab.webots.devices import Device, Motor, Node, PositionSensor
from clock_lab.webots.robot import Robot
from clock_lab.webots.unsupported import AbsentClass

# Scripts often import classes that they never use, as Webots' own template does.
_ABSENT = """
    Accelerometer Altimeter AnsiCodes Brake Camera CameraRecognitionObject Compass Connector
    ContactPoint Display DistanceSensor Emitter Field GPS Gyro InertialUnit Joystick Keyboard LED
    Lidar LidarPoint LightSensor Motion Mouse MouseState Pen Proto Radar RadarTarget RangeFinder
    Receiver Skin Speaker Supervisor TouchSensor VacuumGripper
""".split()  # noqa: SIM905
globals().update({name: AbsentClass(name, (), {"__module__": "controller"}) for name in _ABSENT})

__all__ = ["Device", "Motor", "Node", "PositionSensor", "Robot"]
__all__ += _ABSENT
