"""The numerical cores of the smoothing spline and of local regression."""
