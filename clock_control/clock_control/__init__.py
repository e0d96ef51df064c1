"""The controller: control laws, references, and the node that runs them.

A law needs no import. These names are for one that declares units, annotates its types, or wants a
`dot` and a `clip` that compile.
"""

from clock_control.law.contract import clip, declare, dot
from clock_control.maths.model import Model
from clock_control.view import JointView, JointViews

__all__ = ["JointView", "JointViews", "Model", "clip", "declare", "dot"]
