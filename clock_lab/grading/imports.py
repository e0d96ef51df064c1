"""Keeps a submission from importing files that only happen to lie beside it.

`python -m clock_lab.grading.imports SCRIPT NAME…` runs a script as `python SCRIPT` does, with those
modules of its folder hidden.
"""

import os
import runpy
import sys
from collections.abc import Collection
from importlib import machinery
from types import ModuleType

LOADERS = (
    (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
    (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
    (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
)


def hide_modules(folder: str, names: Collection[str]) -> None:
    """In this process, import as if the folder held no modules of these names."""

    class Finder(machinery.FileFinder):
        def find_spec(
            self, fullname: str, target: ModuleType | None = None
        ) -> machinery.ModuleSpec | None:
            return None if fullname in names else super().find_spec(fullname, target)

    def path_hook(entry: str) -> Finder:
        if os.path.realpath(entry) != os.path.realpath(folder):
            raise ImportError  # which leaves the entry to the next hook
        return Finder(entry, *LOADERS)

    sys.path_hooks.insert(0, path_hook)
    sys.path_importer_cache.clear()


if __name__ == "__main__":
    script, hidden = sys.argv[1], sys.argv[2:]
    sys.argv, sys.path[0] = [script], os.path.dirname(script)
    hide_modules(sys.path[0], hidden)
    runpy.run_path(script, run_name="__main__")
