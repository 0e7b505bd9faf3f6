"""Data quality checks on text columns."""

import numpy as np
import pandas as pd
import pytest

import rformula_nl as rf


def test_whitespace_in_text_is_reported(data):
    with pytest.raises(rf.DataError, match="apart from ' '"):
        rf.lm("y ~ size", data.assign(size=data["size"].astype(str).where(data.u > 0.1, " ")))
    with pytest.warns(rf.ModelWarning, match="'no' and 'no '"):
        rf.lm("y ~ g", data.assign(g=data.g.astype(str).where(data.u > 0.1, "no ")))


@pytest.mark.parametrize("variant", ["caf\xe9\xa0noir", "caf\xe9  noir", "cafe\u0301 noir", "CAF\xc9 Noir"])
def test_confusable_levels_warn_and_suggested_fix_merges_them(data, variant):
    drink = pd.Series(np.select([data.u < 0.1, data.u < 0.5], [variant, "caf\xe9 noir"], "tea"), data.index)
    with pytest.warns(rf.ModelWarning, match="look alike"):
        rf.lm("y ~ drink", data.assign(drink=drink))
    normalized = drink.str.normalize("NFC").str.lower().str.split().str.join(" ")
    assert rf.lm("y ~ drink", data.assign(drink=normalized)).coef.index.tolist() == ["(Intercept)", "drinktea"]
