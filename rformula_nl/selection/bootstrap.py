"""The nonparametric bootstrap: R's `boot`.

With t0 the statistic on the data and t*_1, ..., t*_R its replicates, bias = mean(t*) - t0 and std_error = sd(t*).
With q(a) the quantile of t* at a = (1 - level) / 2, the percentile interval is [q(a), q(1 - a)] and the basic
interval is [2 t0 - q(1 - a), 2 t0 - q(a)]. The BCa interval takes q at Phi(w + (w + z) / (1 - c (w + z))) for
normal quantiles z, where w is that of P(t* < t0), and c = sum(L^3) / (6 sum(L^2)^1.5) for the influence values L.

Reference: Davison and Hinkley (1997), Bootstrap Methods and their Application, chapters 2 and 5.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from rformula_nl.data.table import Table, collect_frame, is_table
from rformula_nl.exceptions import DataError
from rformula_nl.inference.intervals import format_interval_headings
from rformula_nl.rcompat.formatting import format_numbers
from rformula_nl.rcompat.random import RRandom, get_random_stream
from rformula_nl.reporting.report import Block, Report, TextTable
from rformula_nl.utils.arrays import Array, drop_nan
from rformula_nl.utils.messages import format_count, format_list
from rformula_nl.utils.parallel import split_range
from rformula_nl.utils.progress import track_progress
from rformula_nl.utils.validation import match_choice_prefix, validate_integer, validate_open_interval
from rformula_nl.utils.warnings import annotate_exceptions, emit_warning, summarize_warnings

# To reproduce R's samples, all row indices are drawn in advance. They take up to 4 bytes each.
_MAX_DRAW_COUNT = 2**31
# Drawing in batches bounds the size of the generator's 64-bit temporary arrays.
_DRAW_BATCH_SIZE = 2**20
# These limit the run time, and the matrix of replicates to 800 MB.
MAX_REPLICATES, MAX_REPLICATE_VALUES = 10**7, 10**8


class Bootstrap(Report):
    """The result of `boot`. Each attribute is a number, an array or a Series, as the statistic was.

    Attributes
    ----------
    t0
        The statistic on the original data.
    t
        Its replicates, one row for each.
    bias, std_error
        Their mean minus `t0`, and their standard deviation.

    Examples
    --------
    >>> rf.boot(wage, lambda d, rows: d.wage.iloc[rows].median(), 20, seed=1).t.shape
    (20,)
    """

    def __init__(self, original: Any, replicates: Array, compute_influence: Callable[[], Array]) -> None:
        self._compute_influence: Callable[[], Array] | None = compute_influence
        self._original, self._replicates = np.asarray(original, dtype=float).ravel(), replicates
        self._labels = original.index if isinstance(original, pd.Series) else None
        self._is_scalar = np.ndim(original) == 0
        table = pd.DataFrame(replicates)  # Its mean and std skip NaN.
        self._bias, self._std_error = table.mean().to_numpy() - self._original, table.std().to_numpy()
        self.t0, self.bias, self.std_error = map(self._restore_type, (self._original, self._bias, self._std_error))
        self.t: Any = replicates[:, 0].copy() if self._is_scalar else replicates.copy()
        if self._labels is not None:
            self.t = pd.DataFrame(self.t, columns=self._labels)

    def __getstate__(self) -> dict[str, Any]:
        """Omit the data and the statistic."""
        return vars(self) | {"_compute_influence": None}

    @cached_property
    def _accelerations(self) -> Array:
        if self._compute_influence is None:
            raise DataError("type='bca' needs the samples, which a pickle does not hold. Run boot() again.")
        influence = self._compute_influence()
        with np.errstate(invalid="ignore"):
            return (influence**3).sum(axis=0) / (6 * (influence**2).sum(axis=0) ** 1.5)

    def _restore_type(self, values: Array) -> Any:
        """Convert `values`, of shape (statistics,), to the type that the statistic returned."""
        if self._is_scalar:
            return float(values[0])
        return values.copy() if self._labels is None else pd.Series(values, self._labels, copy=True)

    def _get_row_labels(self) -> pd.Index:
        return pd.Index([f"t{j + 1}*" for j in range(len(self._original))]) if self._labels is None else self._labels

    def confint(self, level: float = 0.95, type: str = "percentile") -> pd.DataFrame:
        """Return confidence intervals, as R's ``boot.ci`` does.

        Parameters
        ----------
        level : float
            The coverage.
        type : {"percentile", "basic", "normal", "bca"}
            The quantiles of the replicates; their reflection about `t0`; `t0` less `bias`, plus or minus a multiple of
            `std_error`; or quantiles that are corrected for bias and skewness.

        Examples
        --------
        >>> rf.boot(wage, lambda d, rows: d.wage.iloc[rows].mean(), 199, seed=1).confint().round().to_numpy()
        array([[110., 113.]])
        """
        # The prefix "b" is documented to mean "basic".
        type = match_choice_prefix("type", "basic" if type == "b" else type, ("percentile", "basic", "normal", "bca"))
        z = ndtri((1 + np.array([-1, 1]) * validate_open_interval("level", level, 0, 1)) / 2)
        if type == "normal":
            limits = (self._original - self._bias)[:, None] + np.outer(self._std_error, z)
            return pd.DataFrame(limits, self._get_row_labels(), format_interval_headings(level))
        probabilities = self._adjust_probabilities(z) if type == "bca" else np.tile(ndtr(z), (len(self._original), 1))
        if ((len(self._replicates) + 1) * np.minimum(probabilities, 1 - probabilities) <= 1 + 1e-9).any():
            emit_warning(
                f"With R={len(self._replicates)} and level={level:g}, the confidence limits are the extreme "
                "replicates. Increase R."
            )
        limits = np.array(list(map(_interpolate_quantiles, self._replicates.T, probabilities)))
        limits = 2 * self._original[:, None] - limits[:, ::-1] if type == "basic" else limits
        return pd.DataFrame(limits, self._get_row_labels(), format_interval_headings(level))

    def plot(self, index: int | str = 0, *, ax: Any = None) -> Any:
        """Draw a histogram of one statistic's replicates, with `t0` marked, and their normal Q-Q plot.

        Parameters
        ----------
        index : int or str
            The statistic, by its label or its index from 0.
        ax : array of two Axes, optional
            Where to draw.

        Returns
        -------
        ndarray of Axes

        Examples
        --------
        >>> rf.boot(wage, lambda d, rows: d.wage.iloc[rows].mean(), 99, seed=1).plot()[0].get_xlabel()
        't1*'
        """
        from rformula_nl.plotting.bootstrap_plots import plot_replicates  # noqa: PLC0415 - matplotlib is slow to import

        labels = list(self._get_row_labels())
        if isinstance(index, str):
            index = labels.index(match_choice_prefix("index", index, labels))
        column = validate_integer("index", index, 0, len(labels) - 1)
        return plot_replicates(drop_nan(self._replicates[:, column]), self._original[column], str(labels[column]), ax)

    def _adjust_probabilities(self, z: Array) -> Array:
        """Return the BCa probabilities (statistics, 2). They are NaN if all replicates are on one side of `t0`."""
        with np.errstate(invalid="ignore"):
            bias = ndtri((self._replicates < self._original).sum(axis=0) / np.isfinite(self._replicates).sum(axis=0))[
                :, None
            ]
            probabilities = ndtr(bias + (bias + z) / (1 - self._accelerations[:, None] * (bias + z)))
        if np.isnan(probabilities[np.isfinite(self._original)]).any():
            emit_warning("A BCa interval is NaN, since all replicates are on one side of t0. Use type='percentile'.")
        return probabilities

    def _build_blocks(self) -> list[Block]:
        columns = [format_numbers(values) for values in (self._original, self._bias, self._std_error)]
        title = f"Bootstrap Statistics, from {format_count(len(self._replicates), 'replicate')}:"
        return [TextTable(title, list(map(str, self._get_row_labels())), ["original", "bias", "std. error"], columns)]


def _interpolate_quantiles(replicates: Array, probabilities: Array) -> Array:
    """Interpolate between order statistics on the normal scale (Davison and Hinkley 1997, equation 5.8)."""
    ordered = np.sort(drop_nan(replicates))
    normal_scores = ndtri(np.arange(1, len(ordered) + 1) / (len(ordered) + 1))
    return np.interp(ndtri(probabilities), normal_scores, ordered) if len(ordered) else probabilities * np.nan


def boot(
    data: Any,
    statistic: Callable[[Any, Array], Any],
    R: int,
    *,
    seed: int | RRandom | None = None,
    progress: bool = True,
) -> Bootstrap:
    """Resample the rows with replacement, as R's ``boot::boot`` does.

    Parameters
    ----------
    data : DataFrame, dict or array_like
        It is passed to `statistic` unchanged. A lazy frame is collected once, and its result is passed.
    statistic : callable
        ``statistic(data, indices)`` returns one or more numbers for the rows at the zero-based `indices`.
    R : int
        The number of replicates.
    seed : int or RRandom, optional
        Gives the samples that R draws after ``set.seed(seed)``.
    progress : bool
        Whether a run of more than two seconds shows a progress bar.

    Returns
    -------
    Bootstrap

    Examples
    --------
    >>> slope = lambda d, rows: rf.lm("wage ~ age", d, subset=rows).coef["age"]
    >>> round(rf.boot(wage, slope, 200, seed=1).std_error, 2)
    0.07
    """
    data = collect_frame(data)
    row_count = len(Table(data) if is_table(data) else data)
    replicate_count = validate_integer("R", R, 2, MAX_REPLICATES)
    if not 0 < row_count * replicate_count <= _MAX_DRAW_COUNT:
        raise DataError(
            f"The row count times R must be from 1 to {_MAX_DRAW_COUNT:,}, since all samples are drawn in advance; "
            f"got {row_count:,} rows and R={replicate_count:,}."
        )
    original = statistic(data, np.arange(row_count))
    original_values = _flatten_statistic(original, original)
    if len(original_values) * replicate_count > MAX_REPLICATE_VALUES:
        raise DataError(
            f"R times the length of the statistic must be at most {MAX_REPLICATE_VALUES:,}; got "
            f"R={replicate_count:,} and length {len(original_values):,}. Reduce R, or return fewer values."
        )
    samples = _draw_samples(get_random_stream(seed), row_count, replicate_count)
    replicates = np.empty((replicate_count, len(original_values)))
    with summarize_warnings():
        for index in track_progress(range(replicate_count), "Replicates", show=progress):
            with annotate_exceptions(f"replicate {index + 1} of {replicate_count}"):
                replicates[index] = _flatten_statistic(statistic(data, samples[index].astype(np.intp)), original)
    replicates[np.isinf(replicates)] = np.nan
    is_aliased = np.isnan(replicates).all(axis=0) & np.isnan(original_values)
    if nonfinite_count := np.count_nonzero(np.isnan(replicates[:, ~is_aliased]).any(axis=1)):
        emit_warning(
            f"The statistic is not finite in {format_count(nonfinite_count, 'replicate')}, which the summaries omit."
        )
    if row_count < replicate_count:
        return Bootstrap(original, replicates, partial(_regress_influence, samples, replicates))
    return Bootstrap(original, replicates, partial(_compute_jackknife_influence, data, statistic, row_count, original))


def _regress_influence(samples: Array, replicates: Array) -> Array:
    """As R does, regress each statistic on the rows' frequencies in the samples. Return shape (rows, statistics)."""
    frequencies = np.array([np.bincount(sample, minlength=samples.shape[1]) for sample in samples], dtype=float)
    columns = []
    for values in replicates.T:
        is_finite = np.isfinite(values)
        slopes = np.linalg.lstsq(frequencies[is_finite], values[is_finite], rcond=None)[0]
        columns.append(slopes - slopes.mean())
    return np.transpose(columns)


def _compute_jackknife_influence(
    data: Any, statistic: Callable[[Any, Array], Any], row_count: int, original: Any
) -> Array:
    """With no more replicates than rows, that regression is undetermined, so each row is deleted in turn."""
    rows = np.arange(row_count)
    with summarize_warnings():
        values = np.array(
            [
                _flatten_statistic(statistic(data, np.delete(rows, row)), original)
                for row in track_progress(range(row_count), "Jackknife")
            ]
        )
    return values.mean(axis=0) - values


def _draw_samples(random: RRandom, row_count: int, replicate_count: int) -> Array:
    """Return row indices of shape (replicate_count, row_count), drawn in column-major order as in R."""
    indices = np.empty(row_count * replicate_count, dtype=np.min_scalar_type(row_count))
    for batch in split_range(len(indices), _DRAW_BATCH_SIZE):
        indices[batch] = random.sample(row_count, batch.stop - batch.start, replace=True)
    return indices.reshape(row_count, replicate_count).T


def _flatten_statistic(result: Any, original: Any) -> Array:
    """Return `result` as floats of shape (statistics,), after checking its labels and size against `original`."""
    if isinstance(result, pd.Series) and isinstance(original, pd.Series) and not result.index.equals(original.index):
        raise DataError(
            "the statistic's labels differ from those on the original data, perhaps because a rare level was not "
            f"sampled: {format_list(result.index)}."
        )
    values = np.asarray(result)
    if values.dtype.kind not in "fiub" or values.size != np.size(original):
        raise DataError(f"statistic must return numeric values of the same length on each call; got {result!r:.80}.")
    return values.astype(float).ravel()
