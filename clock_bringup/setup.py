from glob import glob

from setuptools import find_packages, setup

setup(
    name="clock_bringup",
    version="0.3.0",
    packages=find_packages(),
    extras_require={"test": ["pytest"]},  # which makes colcon test use pytest
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/clock_bringup"]),
        ("share/clock_bringup", ["package.xml"]),
        ("share/clock_bringup/launch", glob("launch/*.launch.py")),
        ("share/clock_bringup/scenarios", glob("scenarios/*.yaml")),
        ("share/clock_bringup/config", glob("config/*")),
    ],
    entry_points={"console_scripts": ["clock_loop = clock_bringup.main:main"]},
)
