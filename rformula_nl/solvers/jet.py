"""Second-order forward-mode differentiation."""

from dataclasses import dataclass

import numpy as np

from rformula_nl.utils.arrays import Array


@dataclass(frozen=True)
class Jet:
    """The value, gradient (m,) and Hessian (m, m) of a function at one point."""

    value: float
    gradient: Array
    hessian: Array

    def __add__(self, other: "Jet | float") -> "Jet":
        if not isinstance(other, Jet):
            return Jet(self.value + other, self.gradient, self.hessian)
        return Jet(self.value + other.value, self.gradient + other.gradient, self.hessian + other.hessian)

    def __sub__(self, other: "Jet | float") -> "Jet":
        return self + other * -1.0

    def __mul__(self, factor: float) -> "Jet":
        return Jet(self.value * factor, self.gradient * factor, self.hessian * factor)

    def log(self) -> "Jet":
        relative = self.gradient / self.value
        return Jet(np.log(self.value), relative, self.hessian / self.value - np.outer(relative, relative))
