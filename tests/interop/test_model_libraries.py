"""The public bases in statsmodels, and in libraries that pass formulaic no context, against R."""

import pickle
import subprocess
import sys
from unittest.mock import patch

import formulaic
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula
import statsmodels.formula.api as smf
from formulaic.transforms import TRANSFORMS
from numpy.testing import assert_allclose

import rformula_nl as rf
from rformula_nl import bs, cut, ns, poly, s

WAGE = rf.load_dataset("Wage")[:400]
NEW_DATA = pd.DataFrame({"age": [25, 40, 61], "year": [2004, 2006, 2008]})
# predict(lm(wage ~ term, Wage[1:400, ]), new_data), with mgcv::gam for s().
R_PREDICTIONS = {
    "ns(age, df=4)": [83.9003021048, 119.1028425893, 111.6013322846],
    "bs(age, df=5)": [83.0229166267, 119.892741976, 114.597428766],
    "poly(age, 3)": [84.8580263432, 118.3125158505, 111.5713098776],
    "cut(age, [10, 30, 50, 70, 90])": [87.8731735415, 116.3577072981, 115.4433146968],
    "ns(age, 3):year": [83.7108293271, 119.4513687394, 111.7179728457],
    "s(age, k=5, fx=True)": [83.8942323786, 118.7407250193, 114.1619284763],
    "s(age, k=5, fx=True, bs='cr')": [83.9852133837, 118.4186423316, 113.6486257745],
    "s(age, k=6, fx=True, bs='ps')": [84.3768498464, 118.9455707973, 112.6509556281],
    "s(age, k=5, fx=True, bs='cc')": [84.5367458474, 117.7698561053, 113.5137602259],
    "s(age, year, k=8, fx=True)": [78.1919530723, 121.9013391947, 114.2041828481],
}


@pytest.fixture
def registered_transforms():
    with patch.dict(TRANSFORMS):
        rf.register_transforms(ns, bs, poly, cut, s)
        yield


@pytest.fixture(params=["patsy", "formulaic"])
def formula_engine(request, monkeypatch):
    if hasattr(statsmodels.formula, "options"):
        pytest.importorskip(request.param)
        monkeypatch.setattr(statsmodels.formula.options, "formula_engine", request.param)
    elif request.param == "formulaic":
        pytest.skip("The formulaic engine requires statsmodels 0.15.")
    if request.param == "formulaic":
        request.getfixturevalue("registered_transforms")


@pytest.mark.usefixtures("formula_engine")
@pytest.mark.parametrize("term", R_PREDICTIONS)
def test_unpickled_statsmodels_result_predicts_as_r(term):
    result = pickle.loads(pickle.dumps(smf.ols(f"wage ~ {term}", WAGE).fit()))
    assert_allclose(result.predict(NEW_DATA), R_PREDICTIONS[term], rtol=1e-8)


@pytest.mark.usefixtures("formula_engine")
def test_statsmodels_handles_missing_values_as_r():
    frame = WAGE.assign(age=WAGE.age.mask(np.isin(np.arange(400), [2, 49])))
    result = smf.ols("wage ~ ns(age, df=4)", frame.assign(wage=frame.wage.mask(frame.age < 25))).fit()
    # predict(lm(wage ~ ns(age, df = 4))), whose knots use the rows with a missing response too.
    expected = [88.7460289979, np.nan, 111.354810145]
    assert_allclose(result.predict(NEW_DATA.assign(age=[25, np.nan, 61])), expected, rtol=1e-8)


@pytest.mark.usefixtures("formula_engine")
def test_cox_model_matches_r():
    status = (WAGE.year % 3 != 0).to_numpy(dtype=int)
    # In statsmodels 0.14, phreg looks up names in its own frame instead of the caller's.
    keywords = {} if hasattr(statsmodels.formula, "options") else {"eval_env": 2}
    result = smf.phreg("wage ~ ns(age, df=3)", WAGE, status=status, ties="efron", **keywords).fit()
    # survival::coxph(Surv(wage, year %% 3 != 0) ~ ns(age, df = 3), Wage[1:400, ])
    assert_allclose(result.params, [-1.6370124438, -3.8286432989, 0.51436313313], rtol=1e-6)
    assert_allclose(result.bse, [0.2809998406, 0.77725972604, 0.53170850671], rtol=1e-6)


@pytest.fixture(params=["pandas", "narwhals"])
def materializer(request):
    if request.param not in formulaic.materializers.FormulaMaterializer.REGISTERED_NAMES:
        pytest.skip("The narwhals materializer requires formulaic 1.2.")
    return request.param


def test_materializer_drops_missing_rows_of_cut(materializer):
    frame = WAGE.assign(age=WAGE.age.mask(np.arange(400) == 3))[1:]
    matrix = formulaic.model_matrix(
        "cut(age, 3)", frame, context={"cut": cut}, materializer=materializer, output="numpy"
    )
    assert_allclose(np.asarray(matrix), rf.model_matrix("~ cut(age, 3)", frame))


@pytest.mark.usefixtures("registered_transforms")
@pytest.mark.parametrize("term", list(R_PREDICTIONS)[:6])
def test_registered_transforms_need_no_context(term, materializer):
    """lifelines passes no context, and glum passes narwhals columns."""
    matrix = formulaic.Formula(term).get_model_matrix(WAGE, materializer=materializer, output="numpy")
    coefficients = np.linalg.lstsq(np.asarray(matrix), WAGE.wage, rcond=None)[0]
    new_matrix = np.asarray(matrix.model_spec.get_model_matrix(NEW_DATA))
    assert_allclose(new_matrix @ coefficients, R_PREDICTIONS[term], rtol=1e-8)


@pytest.mark.parametrize("functions", [(), ("ns",), (np.log,)])
def test_register_transforms_rejects_other_arguments(functions):
    with pytest.raises(rf.DataError, match="stateful transforms"):
        rf.register_transforms(*functions)


def test_import_registers_nothing_and_loads_no_host():
    code = (
        "import sys; from formulaic.transforms import TRANSFORMS; before = dict(TRANSFORMS); import rformula_nl; "
        "print(TRANSFORMS == before, *{'patsy', 'statsmodels', 'sklearn'}.intersection(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["True"]
