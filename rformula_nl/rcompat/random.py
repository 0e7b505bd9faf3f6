"""R's default random number generator, so that a seeded analysis gives the same results in both languages.

Uniform variates are 32-bit Mersenne Twister outputs divided by 2^32. The state is seeded by the linear congruential
generator x -> 69069 x + 1 (mod 2^32). Normal variates use inversion, Phi^-1((floor(2^27 u1) + u2) / 2^27), and
indices use rejection sampling from the next power of two.

Reference: Matsumoto and Nishimura (1998), Mersenne Twister: a 623-dimensionally equidistributed uniform
pseudo-random number generator.
"""

import math
from typing import Any

import numpy as np
from scipy.special import ndtri

from rformula_nl.exceptions import DataError
from rformula_nl.utils.arrays import Array
from rformula_nl.utils.validation import validate_integer

_STATE_WORDS = 624
# The outputs of the congruential generator that precede the state.
_DISCARDED_WORDS = 51
_MAX_SEED = 2**31 - 1  # R's largest integer.
# For a larger population, R samples at most half of it by rejecting duplicates.
_HASH_SAMPLING_THRESHOLD = 10**7


class RRandom:
    """The stream that R produces after ``set.seed(seed)``.

    Each call advances the stream, as in R. There is no global state.

    Parameters
    ----------
    seed : int, optional
        R's seed. Without one, the stream is unpredictable.

    Examples
    --------
    >>> rf.RRandom(1).sample(392, 4) + 1  # set.seed(1); sample(392, 4)
    array([324, 167, 129, 299])
    """

    def __init__(self, seed: int | None = None) -> None:
        self._bit_generator = np.random.MT19937()
        if seed is not None:
            initial_word = np.uint32(validate_integer("seed", seed, -_MAX_SEED, _MAX_SEED) % 2**32)
            # The steps of word -> 69069 * word + 1, modulo 2**32, in closed form.
            powers = np.uint32(69069) ** np.arange(_DISCARDED_WORDS + _STATE_WORDS + 1, dtype=np.uint32)
            key = (powers[1:] * initial_word + powers[:-1].cumsum(dtype=np.uint32))[_DISCARDED_WORDS:]
            self._bit_generator.state = {"bit_generator": "MT19937", "state": {"key": key, "pos": _STATE_WORDS}}

    def runif(self, n: int, min: Any = 0.0, max: Any = 1.0) -> Array:
        """Draw `n` values that are uniform between `min` and `max`.

        As in R, vector limits are recycled to length `n`, a limit that is not finite gives NaN, and
        neither that nor ``min == max`` advances the stream.

        Examples
        --------
        >>> rf.RRandom(1).runif(2).round(7)
        array([0.2655087, 0.3721239])
        """
        lower, upper = _recycle_parameters(n, min=min, max=max)
        if (is_reversed := lower > upper).any():
            raise DataError(f"min ({lower[is_reversed][0]:g}) must not exceed max ({upper[is_reversed][0]:g}).")
        is_valid = np.isfinite(lower) & np.isfinite(upper)
        values, is_drawn = np.where(is_valid, lower, np.nan), is_valid & (lower < upper)
        values[is_drawn] += (upper[is_drawn] - lower[is_drawn]) * self._draw_uniform(int(is_drawn.sum()))
        return values

    def rnorm(self, n: int, mean: Any = 0.0, sd: Any = 1.0) -> Array:
        """Draw `n` normal values.

        As in R, vector parameters are recycled to length `n`, and an element with ``sd == 0`` or a parameter
        that is not finite does not advance the stream.

        Examples
        --------
        >>> rf.RRandom(1).rnorm(2).round(7)
        array([-0.6264538,  0.1836433])
        """
        mean, sd = _recycle_parameters(n, mean=mean, sd=sd)
        if (sd < 0).any():
            raise DataError(f"sd must not be negative, but is {sd[sd < 0][0]:g}.")
        values, is_drawn = np.where(np.isfinite(sd), mean, np.nan), np.isfinite(mean) & np.isfinite(sd) & (sd > 0)
        high_part, low_part = self._draw_uniform(2 * int(is_drawn.sum())).reshape(-1, 2).T
        values[is_drawn] += sd[is_drawn] * ndtri((np.floor(2**27 * high_part) + low_part) / 2**27)
        return values

    def sample(self, x: Any, size: int | None = None, replace: bool = False) -> Array:
        """Draw from some values, or from the indices 0 to ``x - 1`` if `x` is a number.

        Parameters
        ----------
        x : int or array_like
            The population, or its size.
        size : int, optional
            The sample size; by default the population size.
        replace : bool
            Whether to sample with replacement.

        Examples
        --------
        >>> rf.RRandom(2).sample(["a", "b", "c"], 5, replace=True).tolist()
        ['a', 'c', 'b', 'b', 'a']
        """
        values = None if np.ndim(x) == 0 else np.asarray(x)
        count = validate_integer("x", x if values is None else len(values), 1, 2**47)
        # R truncates, and its users rely on that in sample(n, n / 2).
        size = count if size is None else validate_integer("size", math.trunc(size), 0)
        if not replace and size > count:
            raise DataError(
                f"size={size} exceeds the population size {count} in sampling without replacement. Set replace=True."
            )
        indices = (
            self._sample_with_replacement(count, size) if replace else self._sample_without_replacement(count, size)
        )
        return indices if values is None else values[indices]

    def _draw_uniform(self, count: int) -> Array:
        return np.maximum(self._bit_generator.random_raw(count), 0.5) / 2**32  # R never returns 0.

    def _draw_bits(self, bit_count: int, size: int) -> Array:
        """Return `size` integers below 2^bit_count: the low bits of the concatenated upper halves of 32-bit words."""
        halves = self._bit_generator.random_raw((size, bit_count // 16 + 1)).astype(np.int64) >> 16
        concatenated = halves[:, 0]
        for column in halves.T[1:]:
            concatenated = concatenated << 16 | column
        return concatenated & ((1 << bit_count) - 1)

    def _sample_with_replacement(self, count: int, size: int) -> Array:
        # Drawing only the remaining count in each batch never advances the stream further than R does.
        accepted = [np.empty(0, dtype=np.int64)]
        while size:
            candidates = self._draw_bits((count - 1).bit_length(), size)
            accepted.append(candidates[candidates < count])
            size -= len(accepted[-1])
        return np.concatenate(accepted)

    def _sample_without_replacement(self, count: int, size: int) -> Array:
        if count > _HASH_SAMPLING_THRESHOLD and size <= count / 2:
            seen: dict[int, None] = {}
            while len(seen) < size:
                seen.update(dict.fromkeys(self._sample_with_replacement(count, size - len(seen)).tolist()))
            return np.array(list(seen), dtype=np.int64)
        population, drawn = list(range(count)), list[int]()
        while len(drawn) < size:
            bit_count = (count - 1).bit_length()
            # Each draw shrinks the population, so a batch must end before `bit_count` decreases.
            for index in self._draw_bits(bit_count, min(size - len(drawn), count - (1 << bit_count) // 2)).tolist():
                if index < count:
                    count -= 1
                    drawn.append(population[index])
                    population[index] = population[count]
        return np.array(drawn, dtype=np.int64)


def _recycle_parameters(n: int, **parameters: Any) -> list[Array]:
    """Repeat or truncate each parameter to shape (n,)."""
    count, recycled = validate_integer("n", n, 0), []
    for name, parameter in parameters.items():
        values = np.atleast_1d(np.asarray(parameter, dtype=float))
        if values.ndim > 1 or (count and not len(values)):
            raise DataError(f"{name} has shape {values.shape}; expected a number or a nonempty vector.")
        recycled.append(np.broadcast_to(values, count) if len(values) == 1 else np.resize(values, count))
    return recycled


def get_random_stream(seed: "int | RRandom | None") -> RRandom:
    """Return `seed` if it is a stream, or else a new stream with that seed."""
    return seed if isinstance(seed, RRandom) else RRandom(seed)
