from glob import glob

from setuptools import setup

setup(
    name="clock_description",
    version="0.3.0",
    packages=[],
    extras_require={"test": ["pytest"]},  # which makes colcon test use pytest
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/clock_description"]),
        ("share/clock_description", ["package.xml"]),
        ("share/clock_description/urdf", glob("urdf/*.xacro")),
        ("share/clock_description/meshes", glob("meshes/*.stl")),
        ("share/clock_description/config", glob("config/*.yaml")),
    ],
)
