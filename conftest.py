"""Set-up shared by the tests and by the examples in docstrings."""

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pytest

import rformula_nl as rf

mpl.use("Agg")


@pytest.fixture(scope="session")
def packaged_wage():
    return rf.load_dataset("Wage")


@pytest.fixture
def wage(packaged_wage):
    return packaged_wage.copy()


@pytest.fixture(autouse=True)
def _populate_doctest_namespace(doctest_namespace, packaged_wage):
    doctest_namespace.update(rf=rf, np=np, wage=packaged_wage)
    yield
    plt.close("all")
