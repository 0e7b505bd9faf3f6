"""Every release must open these files. Never regenerate them."""

import dataclasses
import inspect

import pytest
from numpy.testing import assert_allclose

import rformula_nl as rf
from rformula_nl.expressions.registry import FUNCTIONS
from rformula_nl.families.base import FAMILIES
from rformula_nl.serialization.tags import TYPES
from tests.serialization.models import DATA, ENV, MODELS, compute_predictions, compute_statistics, format_printout
from tests.serialization.record import DIRECTORY, build_schema, merge_schemas, read_json, read_objects

EXPECTED, SCHEMA = read_json("expected"), read_json("schema")
CONTAINER_TAGS = "array basis.user dict family float list object_array set shared_basis sparse table typed_vector"
RECORD_HINT = "Add a model to MODELS, and run python -m tests.serialization.record."


@pytest.mark.parametrize("name", EXPECTED)
def test_version_1_file_predicts_and_prints(name):
    model = rf.load_model(DIRECTORY / f"{name}.rfm", env=ENV)
    assert_allclose(compute_predictions(model, DATA[:5]), EXPECTED[name]["predictions"], rtol=1e-8)
    assert format_printout(model) == EXPECTED[name]["printout"]


@pytest.mark.parametrize("name", [name for name in EXPECTED if "statistics" in EXPECTED[name]])
def test_version_1_file_retains_statistics(name):
    statistics = compute_statistics(rf.load_model(DIRECTORY / f"{name}.rfm", env=ENV))
    for key, expected in EXPECTED[name]["statistics"].items():
        assert_allclose(statistics[key], expected, rtol=1e-8, atol=1e-12, err_msg=key)


def test_each_model_tag_and_family_has_a_file():
    objects = [item for name in EXPECTED for item in read_objects(DIRECTORY / f"{name}.rfm")]
    assert MODELS.keys() <= EXPECTED.keys(), RECORD_HINT
    assert {tag for tag, _ in objects} == {*TYPES, *CONTAINER_TAGS.split()}, RECORD_HINT
    assert {content["name"] for tag, content in objects if tag == "family"} == FAMILIES.keys(), RECORD_HINT


def test_schema_lists_every_name():
    assert merge_schemas(SCHEMA, build_schema()) == SCHEMA, "Run python -m tests.serialization.record."


@pytest.mark.parametrize("name", SCHEMA["families"])
def test_family_retains_links_and_parameters(name):
    current = build_schema()["families"][name]
    for key, names in SCHEMA["families"][name].items():
        assert set(names) <= set(current[key])


def test_tags_and_function_names_are_retained():
    assert {*SCHEMA["records"], *SCHEMA["stateful_types"]} <= TYPES.keys()
    assert set(SCHEMA["functions"]) <= FUNCTIONS.keys()


@pytest.mark.parametrize("tag", SCHEMA["records"])
def test_record_accepts_version_1_fields(tag):
    """A renamed field, or a new one without a default, needs a `from_state` that reads the old fields."""
    record_type, names = TYPES[tag], set(SCHEMA["records"][tag])
    if hasattr(record_type, "from_state"):
        pytest.skip("The version 1 files test from_state.")
    parameters = inspect.signature(record_type).parameters
    if dataclasses.is_dataclass(record_type):
        assert names <= {field.name for field in dataclasses.fields(record_type)}
    assert {name for name, item in parameters.items() if item.default is item.empty} <= names <= parameters.keys()
