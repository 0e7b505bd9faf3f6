"""mgcv's checks of the penalized smooths of a `Fit`."""

import numpy as np
import pandas as pd

from rformula_nl.exceptions import DataError
from rformula_nl.inference.basis_dimension import check_basis_dimensions
from rformula_nl.inference.concurvity import Concurvity
from rformula_nl.inference.variance_components import estimate_variance_components
from rformula_nl.models.fit_base import FitBase
from rformula_nl.utils.parallel import enter_numeric_context
from rformula_nl.utils.validation import validate_flags, validate_integer


class ChecksMixin(FitBase):
    @enter_numeric_context()
    def k_check(self, *, subsample: int = 5000, n_rep: int = 400, seed: int = 0) -> pd.DataFrame:
        """Test whether each smooth's basis is large enough, as mgcv's ``k.check`` does.

        A low ``k-index`` and p-value, with ``edf`` close to ``k'``, suggest a refit with a larger ``k``.

        Parameters
        ----------
        subsample : int
            With more rows than this, the test uses a random sample of this size.
        n_rep : int
            The number of permutations of the residuals.
        seed : int
            The seed of the sample and the permutations.

        Returns
        -------
        DataFrame
            ``k'``, ``edf``, ``k-index`` and ``p-value``. The last two are NaN for a smooth of a factor.

        Examples
        --------
        >>> rf.gam("wage ~ s(age)", wage, method="REML").k_check().columns.tolist()
        ["k'", 'edf', 'k-index', 'p-value']
        """
        self._require_smooths("k_check")
        return check_basis_dimensions(
            self._result,
            validate_integer("subsample", subsample, 2),
            validate_integer("n_rep", n_rep),
            np.random.default_rng(validate_integer("seed", seed, 0)),
        )

    @enter_numeric_context()
    def concurvity(self, full: bool = True) -> pd.DataFrame | dict[str, pd.DataFrame]:
        """Return how well other terms can reproduce each smooth, from 0 to 1, as mgcv's ``concurvity`` does.

        Parameters
        ----------
        full : bool
            Whether to compare each term with the rest of the model, or with each other term.

        Returns
        -------
        DataFrame or dict of DataFrame
            The rows ``worst``, ``observed`` and ``estimate``, and a column for each term. If not `full`, a table for
            each of those measures, of the dependence of the column's term on the row's.

        Examples
        --------
        >>> fit = rf.gam("wage ~ s(age) + s(year, k=5)", wage, method="REML")
        >>> fit.concurvity().columns.tolist()
        ['para', 's(age)', 's(year)']
        """
        validate_flags(full=full)
        self._require_smooths("concurvity")
        concurvity = Concurvity(self._result)
        return concurvity.build_full_table() if full else concurvity.build_pairwise_tables()

    @enter_numeric_context()
    def gam_vcomp(self, *, level: float = 0.95) -> pd.DataFrame:
        """Return the smoothing parameters as standard deviations, as mgcv's ``gam.vcomp`` does.

        Parameters
        ----------
        level : float
            The coverage of the intervals.

        Returns
        -------
        DataFrame
            ``std.dev`` for each estimated smoothing parameter. REML and ML add ``lower`` and ``upper``, and the row
            ``scale`` if the dispersion is estimated.

        Examples
        --------
        >>> fit = rf.gam("wage ~ s(age) + s(education, bs='re')", wage, method="REML")
        >>> fit.gam_vcomp().index.tolist()
        ['s(age)', 's(education)', 'scale']
        """
        self._require_smooths("gam_vcomp")
        return estimate_variance_components(self._result, level)

    def _require_smooths(self, method_name: str) -> None:
        if not self._result.design.has_penalized_smooths:
            raise DataError(
                f"{method_name}() needs one of mgcv's smooths, such as s(x, k = 10), but {self.formula} has none."
            )
