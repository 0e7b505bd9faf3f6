"""Non-finite bootstrap replicates."""

import numpy as np
import pytest

import rformula_nl as rf


def test_boot_warns_of_nonfinite_replicates():
    with pytest.warns(rf.ModelWarning, match="not finite"):
        rf.boot([np.nan, 1, 2, 3], lambda x, rows: np.take(x, rows).mean(), 20, seed=1)
