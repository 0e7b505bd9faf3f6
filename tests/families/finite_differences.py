"""Numerical derivatives, as an oracle for the analytic ones."""


def differentiate(function, x, step=1e-4):
    """Return the five-point central difference of an elementwise function, whose error is O(step^4)."""
    near, far = (function(x + distance) - function(x - distance) for distance in (step, 2 * step))
    return (8 * near - far) / (12 * step)
