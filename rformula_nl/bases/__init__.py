"""Bases: learned once from whole columns, then able to expand any rows. Nothing here sees a formula."""

from rformula_nl.bases import penalized_bsplines, thin_plate  # noqa: F401 - this registers their codes
