"""The controller: control laws, references, and the node that runs them.

A law needs no import. These names are for one that declares units or annotates its types.
"""

from clock_control.contract import declare
from clock_control.maths.model import Model
from clock_control.view import JointView, JointViews

__all__ = ["JointView", "JointViews", "Model", "declare"]
