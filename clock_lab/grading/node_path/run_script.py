"""Runs a node script as `python SCRIPT` would, but with its folder after the standard library.

Otherwise one student's random.py or signal.py would break every script in the same folder.
"""

import os
import runpy
import sys

if __name__ == "__main__":
    del sys.argv[0], sys.path[0]
    installed = (i for i, folder in enumerate(sys.path) if folder.endswith("-packages"))
    sys.path.insert(next(installed, len(sys.path)), os.path.dirname(sys.argv[0]))
    runpy.run_path(sys.argv[0], run_name="__main__")
