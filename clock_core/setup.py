from setuptools import find_packages, setup

setup(
    name="clock_core",
    version="0.3.0",
    packages=find_packages(),
    package_data={"clock_core.ros": ["loopback.xml"]},
    extras_require={"test": ["pytest"]},  # which makes colcon test use pytest
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/clock_core"]),
        ("share/clock_core", ["package.xml"]),
    ],
)
