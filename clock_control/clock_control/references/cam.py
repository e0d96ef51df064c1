"""A cam's lift: dwell, rise and return, smooth in velocity."""


def levelling_quadratic(span: float) -> tuple[float, float]:
    """a1 and a2 of the curve a1·x + a2·x² that reaches 1 at x = span and is level there."""
    return 2.0 / span, -1.0 / (span * span)


def rise(x: float, span: float) -> tuple[float, float, float]:
    """A rise from 0 to 1, with two derivatives: a levelling quadratic after its mirror image.

    No other curve that starts and ends level has a lower peak acceleration: 4 / span².
    """
    a1, a2 = levelling_quadratic(0.5 * span)
    half = 1.0 if x >= 0.5 * span else -1.0
    u = abs(x - 0.5 * span)
    return 0.5 + 0.5 * half * (a1 + a2 * u) * u, 0.5 * a1 + a2 * u, half * a2


def lift(x: float, rise_span: float, return_span: float) -> tuple[float, float, float]:
    """The lift and two derivatives, at x after the rise began. The dwell follows the return."""
    if x < rise_span:
        return rise(x, rise_span)
    if x < rise_span + return_span:
        height, slope, curvature = rise(x - rise_span, return_span)
        return 1.0 - height, -slope, -curvature
    return 0.0, 0.0, 0.0
