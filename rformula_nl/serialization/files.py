"""`save_model` and `load_model`."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from rformula_nl.exceptions import DataError
from rformula_nl.inference.bands import BandOptions
from rformula_nl.inference.stored import StoredLoessResult, StoredResult, StoredSplineResult
from rformula_nl.models.fit import Fit
from rformula_nl.models.loess import Loess
from rformula_nl.models.smooth_spline import LoadedSmoothSpline, SmoothSpline
from rformula_nl.selection.shrinkage_results import CVGlmnet, Glmnet, ShrinkageModel
from rformula_nl.serialization.archive import read_archive, write_archive
from rformula_nl.serialization.codec import Decoder, Encoder, check_depth
from rformula_nl.serialization.snapshot import extract_fit, extract_loess, extract_path
from rformula_nl.utils.parallel import enter_numeric_context
from rformula_nl.utils.warnings import capture_warnings

_FACADES: dict[type, Any] = {
    StoredResult: Fit,
    StoredLoessResult: Loess,
    StoredSplineResult: LoadedSmoothSpline,
    ShrinkageModel: lambda model: (Glmnet if model.validation is None else CVGlmnet)(model),
}
_PROBE_POINT_COUNT = 17


@enter_numeric_context()
def save_model(fit: Fit | Loess | SmoothSpline | Glmnet, path: str | os.PathLike[str]) -> None:
    """Write a model to one file, without its training rows. A failed save leaves an existing file intact.

    Parameters
    ----------
    fit : Fit, Loess, SmoothSpline or Glmnet
    path : str or path-like

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     rf.save_model(rf.lm("wage ~ ns(age, df=4)", wage), f"{directory}/wage.rfm")
    ...     rf.load_model(f"{directory}/wage.rfm").nobs
    3000
    """
    path, encoder = _read_path(path), Encoder()
    with capture_warnings():
        result = _extract_result(fit)
        document = encoder.encode_value({"result": result, "probes": _compute_probes(result)})
    check_depth(document)
    write_archive(path, document, bytes(encoder.buffer))


@enter_numeric_context()
def load_model(path: str | os.PathLike[str], *, env: Mapping[str, Any] | None = None) -> Any:
    """Read a file that `save_model` wrote. It imports nothing, and calls no function of yours outside `env`.

    Parameters
    ----------
    path : str or path-like
    env : dict, optional
        Your functions, by their names in the formula, and your subclasses of `Basis`, by their class names.

    Returns
    -------
    Fit, Loess, SmoothSpline or Glmnet

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     rf.save_model(rf.loess("wage ~ age", wage), f"{directory}/wage.rfm")
    ...     rf.load_model(f"{directory}/wage.rfm").formula
    'wage ~ age'
    """
    if not isinstance(env, Mapping | None):
        raise DataError(f"env must be a dict of functions and bases, not a {type(env).__name__}.")
    with _read_path(path).open("rb") as file, capture_warnings():
        try:
            encoded, buffer = read_archive(file)
            check_depth(encoded)
            document = Decoder(buffer, env or {}).decode_value(encoded)
            _check_probes(document["result"], document["probes"])
            model = _FACADES[type(document["result"])](document["result"])
            repr(model), repr(model.summary() if isinstance(model, Fit) else None)
        except DataError as error:
            raise DataError(f"Cannot load {path}: {error}") from error
        except Exception as error:  # Malformed content can fail in any constructor.
            raise DataError(
                f"Cannot load {path}: it is corrupt, truncated or not a model file ({error!r:.200})."
            ) from error
    return model


def _read_path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise DataError(f"path must be a string or a path, not a {type(path).__name__}.")
    return Path(path)


def _extract_result(fit: Any) -> Any:
    if isinstance(fit, Fit):
        return extract_fit(fit._result)
    if isinstance(fit, Glmnet):
        return extract_path(fit)
    if isinstance(fit, Loess):
        return extract_loess(fit._result, fit._build_blocks())
    if isinstance(fit, SmoothSpline):
        return fit._extract_result()
    raise DataError(
        f"save_model takes a result of lm, glm, gam, glmnet, loess or smooth_spline, not a {type(fit).__name__}."
    )


def _compute_probes(result: Any) -> dict[str, Any]:
    """Return predictions and standard errors along each variable. The rows are synthetic, so they leak no data."""
    if isinstance(result, StoredSplineResult):
        x = np.linspace(result.x_range[0], result.x_range[1], _PROBE_POINT_COUNT)
        return {result.x_name: np.array([result.curve.predict_values(x), result.curve.predict_variances(x)])}
    grid, probes = result.build_grid(), {}
    for name in grid.inputs:
        with suppress(DataError):  # A matrix or a derived column has no axis.
            values = grid.build_axis_values(name, _PROBE_POINT_COUNT)[:_PROBE_POINT_COUNT]
            inputs = grid.build_inputs({name: values}, {})
            if isinstance(result, ShrinkageModel):
                probes[name] = result.compute_eta(inputs, result.path.coefficients[-1:])
                continue
            band = result.compute_band(inputs, BandOptions(0.95, on_link_scale=True))
            probes[name] = np.array([band["fit"], band["se_fit"]])
    return probes


def _check_probes(result: Any, expected_probes: dict[str, Any]) -> None:
    probes = _compute_probes(result)
    for name, expected in expected_probes.items():
        actual, scale = probes.get(name, np.empty(0)), np.abs(expected[np.isfinite(expected)]).max(initial=0)
        if actual.shape != expected.shape or not np.allclose(actual, expected, 1e-6, 1e-9 * scale, equal_nan=True):
            raise DataError(
                f"Its predictions along {name} differ from those at the time of saving. "
                "A function or basis in env has changed, or the file is inconsistent."
            )
