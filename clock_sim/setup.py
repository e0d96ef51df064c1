from setuptools import find_packages, setup

setup(
    name="clock_sim",
    version="0.3.0",
    packages=find_packages(),
    extras_require={"test": ["pytest"]},  # which makes colcon test use pytest
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/clock_sim"]),
        ("share/clock_sim", ["package.xml"]),
    ],
    entry_points={"console_scripts": ["clock_sim = clock_sim.main:main"]},
)
