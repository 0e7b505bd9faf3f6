"""A mutated file raises `DataError` or loads as a model that predicts."""

import json
import random
import zipfile
from contextlib import suppress

import pytest
from numpy.testing import assert_array_equal

import rformula_nl as rf
from tests.serialization.models import DATA, ENV, compute_predictions
from tests.serialization.record import DIRECTORY

NAMES = sorted(path.stem for path in DIRECTORY.glob("*.rfm"))
REPLACEMENTS = [None, True, -1, 0, 3, 2**24, 10**12, 0.5, "", "eval", [], [10**9], {"float": "nan"}, {"dict": {}}]
pytestmark = pytest.mark.filterwarnings("ignore::rformula_nl.ModelWarning")


def list_entries(container):
    """Return (container, key) for each value nested in a JSON container."""
    entries = []
    for key in container if isinstance(container, dict) else range(len(container)):
        entries.append((container, key))
        if isinstance(container[key], dict | list):
            entries += list_entries(container[key])
    return entries


def write_mutated_file(name, path, select_entry, value):
    with zipfile.ZipFile(DIRECTORY / f"{name}.rfm") as source, zipfile.ZipFile(path, "w") as target:
        document = json.loads(source.read("model.json"))
        container, key = select_entry(list_entries(document))
        container[key] = value
        target.writestr("model.json", json.dumps(document))
        target.writestr("arrays.bin", source.read("arrays.bin"))


@pytest.mark.parametrize("name", NAMES)
def test_mutated_json_is_refused_or_predicts(name, tmp_path):
    generator, path, refusal_count = random.Random(1), tmp_path / "model.rfm", 0
    for _ in range(30):
        write_mutated_file(name, path, generator.choice, generator.choice(REPLACEMENTS))
        try:
            assert len(compute_predictions(rf.load_model(path, env=ENV), DATA[:5])) == 5
        except rf.DataError:
            refusal_count += 1
    assert refusal_count > 0


def test_huge_loess_degree_is_refused(tmp_path):
    path = tmp_path / "model.rfm"
    write_mutated_file("loess_direct", path, lambda entries: next(x for x in entries if x[1] == "degree"), 2**24)
    with pytest.raises(rf.DataError, match="degree must be"):
        rf.load_model(path)


def test_flipped_bit_is_refused_or_has_no_effect(tmp_path):
    generator, path, source = random.Random(1), tmp_path / "model.rfm", DIRECTORY / "lm.rfm"
    expected, content = rf.load_model(source).vcov, source.read_bytes()
    for index in [*generator.sample(range(len(content)), 100), *range(-140, 0, 3)]:
        mutated = bytearray(content)
        mutated[index] ^= 1 << generator.randrange(8)
        path.write_bytes(mutated)
        with suppress(rf.DataError):
            assert_array_equal(rf.load_model(path).vcov, expected)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("version", 2, "version 2.*Upgrade"),
        ("deviance", "1", "'deviance' of 'model' has the invalid type str"),
        ("function_name", "eval", "unknown function 'eval'"),
        ("function_name", "rep", "must be elementwise"),
        ("raw_column_counts", [10**9], "raw_column_counts"),
        ("column_count", 10**9, "transform must have the shape"),
        ("shape", [10**9], "dimension"),
        ("dtype", "|O", "dtype"),
        ("label", json.loads("[" * 401 + "]" * 401), "nested"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_invalid_field_is_named(key, value, message, tmp_path):
    path = tmp_path / "model.rfm"
    write_mutated_file("lm", path, lambda entries: next(entry for entry in entries if entry[1] == key), value)
    with pytest.raises(rf.DataError, match=message):
        rf.load_model(path)
