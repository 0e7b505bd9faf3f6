"""HTML output for notebooks."""

import re

import numpy as np
import pandas as pd

import rformula_nl as rf


def test_repr_html_escapes_labels(data):
    labelled_data = pd.DataFrame({"<i>": data.y, "<b>x</b>": data.u, "k": np.where(data.flag, "<script>", "!")})
    fit = rf.lm("`<i>` ~ .", labelled_data)
    results = [
        fit,
        fit.summary(),
        fit.anova(),
        fit.drop1(),
        rf.regsubsets("`<i>` ~ .", labelled_data),
        rf.loess("`<i>` ~ `<b>x</b>`", labelled_data),
        rf.smooth_spline(labelled_data["<b>x</b>"], labelled_data["<i>"]),
        rf.boot(labelled_data, lambda *_: fit.coef, 2),
    ]
    for html in (result._repr_html_() for result in results):
        assert "&lt;b&gt;x" in html
        assert set(re.findall(r"<(\w+)", html)) <= {"div", "p", "br", "table", "thead", "tbody", "tr", "th", "td"}
