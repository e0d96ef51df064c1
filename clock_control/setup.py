from setuptools import find_packages, setup

setup(
    name="clock_control",
    version="0.3.0",
    packages=find_packages(),
    extras_require={"test": ["pytest"]},  # which makes colcon test use pytest
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/clock_control"]),
        ("share/clock_control", ["package.xml"]),
        # As data, since setuptools 79 gives `scripts` the first line #!python, which cannot run.
        ("lib/clock_control", ["scripts/my_controller"]),
    ],
    entry_points={"console_scripts": ["clock_controller = clock_control.main:main"]},
)
