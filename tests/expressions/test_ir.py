"""The IR is plain data, and its queries describe an expression."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf
from rformula_nl.bases.protocol import BlockEvaluator
from rformula_nl.data.table import Table
from rformula_nl.expressions.compiler import Evaluator
from rformula_nl.expressions.environment import Scope
from rformula_nl.expressions.registry import FUNCTIONS, Function
from rformula_nl.formula.parser import parse_expression

ROW_COUNT = 37
DATA = pd.DataFrame(
    {
        "x": np.linspace(1, 9, ROW_COUNT),
        "k": np.arange(ROW_COUNT) % 3,
        "t": pd.date_range("2022-05-01", periods=ROW_COUNT, freq="h", tz="Asia/Tokyo"),
    }
)
ENV = {"halve": lambda x: x / 2, "to_time": lambda k: pd.to_datetime(k, unit="h", utc=True)}


def compile_expression(source, env=ENV):
    return Evaluator(Table(DATA), Scope(env)).evaluate_column(parse_expression(source), source).expression


def assert_plain_data(value):
    if isinstance(value, BlockEvaluator):
        children = [value.get_state()]
    elif dataclasses.is_dataclass(value):
        assert value.__dataclass_params__.frozen
        children = [getattr(value, f.name) for f in dataclasses.fields(value) if not f.metadata.get("transient")]
    elif isinstance(value, np.ndarray):
        assert value.dtype != object
        assert ROW_COUNT not in value.shape
        children = getattr(value, "__dict__", {}).values()
    elif isinstance(value, tuple | list | dict):
        children = value.values() if isinstance(value, dict) else value
    else:
        assert isinstance(value, str | int | float | None)
        children = []
    for child in children:
        assert_plain_data(child)


@pytest.mark.parametrize(
    "source",
    [
        "log(x - mean(x) + 10, base = 2)",
        "k %in% c(1, 2)",
        "cbind(x, k)[, 'k']",
        "scale(x)",
        "cut(x, 3)",
        "C(factor(k), contr.sum(3))",
        "as.numeric(factor(k))",
        "t > as.POSIXct('2022-05-01 10:00', tz = 'Europe/Paris')",
        "I(ns(x, 3))",
        "poly(x, 2)[, 1]",
        "halve(x)",
        "to_time(k)",
    ],
)
def test_ir_is_plain_data_without_rows(source):
    assert_plain_data(compile_expression(source))


def test_user_call_evaluates_after_rebinding_without_reference():
    (call,) = compile_expression("log(halve(x))").find_user_calls()
    call.slot.function = call.slot.reference = None
    inputs = {"x": np.array([2.0, 8.0, 5.0])}
    with pytest.raises(rf.DataError, match="not bound"):
        call.evaluate(inputs)
    call.slot.function = ENV["halve"]
    assert_allclose(call.evaluate(inputs), [1, 4, 2.5])
    call.slot.function = lambda x: x - x.mean()
    with pytest.raises(rf.DataError, match="row by row"):
        call.evaluate(inputs)


def test_queries_cover_the_subtree():
    expression = compile_expression("pmax(x, 3) * as.numeric(factor(k)) + as.numeric(cut(x, c(0, 5, 10)))")
    assert expression.find_label_inputs() == {"k"}
    assert np.concatenate(expression.find_breaks("x")).tolist() == [3, 0, 5, 10]
    assert [operand.label for operand in expression.find_binned_operands()] == ["x"]


def test_new_function_needs_only_a_registry_entry(monkeypatch):
    monkeypatch.setitem(FUNCTIONS, "softplus", Function(lambda x, rate=1.0: np.logaddexp(0, rate * x), "numeric"))
    fit, expected = (rf.lm(f"k ~ {term}", DATA) for term in ("softplus(x, r = 2)", "log1p(exp(2 * x))"))
    assert_allclose(fit.predict({"x": [0]}), expected.predict({"x": [0]}))


@pytest.mark.parametrize("source", ["ifelse(x > 2, k > 0, NA)", "ifelse(x <= 2, NA, k > 0)"])
def test_ifelse_with_logical_and_na_branches_is_logical(source):
    assert rf.model_matrix(f"~ {source}", DATA).columns[1] == f"{source}TRUE"
