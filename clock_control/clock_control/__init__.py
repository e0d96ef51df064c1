"""The controller: control laws, references, and the node that runs them."""

from clock_control.contract import declare

__all__ = ["declare"]
