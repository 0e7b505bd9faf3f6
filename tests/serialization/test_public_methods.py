"""Each public member of a loaded model equals the original's, or reports that it needs the training rows."""

import inspect

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from numpy.testing import assert_allclose

import rformula_nl as rf
from tests.serialization.models import DATA, fit_model

# Values of required parameters, by name. A method with another required parameter needs an entry.
ARGUMENTS = {"newdata": DATA, "x": "x", "y": "z", "variable": "x", "factor": "g", "factors": "g", "scope": "~ . + z"}
pytestmark = pytest.mark.filterwarnings("ignore::rformula_nl.ModelWarning")


def evaluate_member(model, name):
    if not inspect.ismethod(member := getattr(model, name)):
        return member
    parameters = inspect.signature(member).parameters
    required = [p for p in parameters.values() if p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD]
    keywords = {"variable": "x"} if "variable" in parameters and name == "bands" else {}
    plt.close("all")
    if name == "test_hypothesis":
        return member(np.eye(len(model.coef))[:1])
    return member(*(ARGUMENTS[parameter.name] for parameter in required), **keywords)


@pytest.mark.parametrize(
    "model_name",
    [
        "lm",
        "glm",
        "gam",
        "mgcv",
        "clustered_rcs",
        "glm_nb",
        "scat_ds",
        "factor_smooths",
        "glmnet",
        "cv_glmnet",
        "loess",
        "smooth_spline",
    ],
)
def test_each_public_member_matches_or_requires_rows(model_name, tmp_path):
    fit = fit_model(model_name)
    rf.save_model(fit, tmp_path / "model.rfm")
    loaded = rf.load_model(tmp_path / "model.rfm")
    for name in (name for name in dir(type(fit)) if not name.startswith("_")):
        try:
            actual = evaluate_member(loaded, name)
        except (rf.DataError, rf.FormulaError) as error:
            if "training rows" not in str(error):
                with pytest.raises(type(error)):
                    evaluate_member(fit, name)
            continue
        if isinstance(actual, pd.DataFrame):
            pd.testing.assert_frame_equal(actual, evaluate_member(fit, name), obj=name)
        elif isinstance(actual, float | int | np.ndarray | pd.Series) and not name.startswith("plot"):
            assert_allclose(actual, evaluate_member(fit, name), atol=1e-10, err_msg=name)
        elif hasattr(actual, "_repr_html_"):
            assert actual._repr_html_() == evaluate_member(fit, name)._repr_html_(), name
