"""Add the missing files and schema entries: ``python -m tests.serialization.record``. Nothing is overwritten."""

import dataclasses
import json
import warnings
import zipfile
from pathlib import Path

import numpy as np

import rformula_nl as rf
from rformula_nl.expressions.registry import FUNCTIONS
from rformula_nl.families.base import FAMILIES
from rformula_nl.serialization.codec import get_field_names
from rformula_nl.serialization.tags import TYPES
from tests.serialization.models import DATA, MODELS, compute_predictions, compute_statistics, format_printout

DIRECTORY = Path(__file__).parent / "version_1"


def read_json(name):
    return json.loads((DIRECTORY / f"{name}.json").read_text("utf-8"))


def write_json(name, content):
    (DIRECTORY / f"{name}.json").write_text(json.dumps(content, indent=1) + "\n", "utf-8")


def walk_objects(encoded):
    """Yield the tag and the content of each object in an encoded value."""
    if isinstance(encoded, list):
        for item in encoded:
            yield from walk_objects(item)
    elif isinstance(encoded, dict):
        ((tag, content),) = encoded.items()
        yield tag, content
        yield from walk_objects(list(content.values()) if isinstance(content, dict) else content)


def read_objects(path):
    with zipfile.ZipFile(path) as archive:
        return list(walk_objects(json.loads(archive.read("model.json"))["model"]))


def build_schema():
    """Return the names that a file written by this version can hold."""
    stateful_tags = [tag for tag, record_type in TYPES.items() if hasattr(record_type, "from_state")]
    return {
        "records": {tag: get_field_names(TYPES[tag]) for tag in TYPES if tag not in stateful_tags},
        "stateful_types": stateful_tags,
        "functions": sorted(FUNCTIONS),
        "families": {
            name: {"links": list(family.link_names), "parameters": [x.name for x in dataclasses.fields(family)[1:]]}
            for name, family in FAMILIES.items()
        },
    }


def merge_schemas(stored, current):
    """Return the union, in the order of `stored`."""
    if isinstance(stored, list):
        return list(dict.fromkeys(stored + current))
    return stored | {key: merge_schemas(stored.get(key, value), value) for key, value in current.items()}


def record_missing_files():
    """The expected results are those of the original fit, and not of the loaded one."""
    expected = read_json("expected")
    for name in (name for name in MODELS if name not in expected):
        fit = MODELS[name]()
        rf.save_model(fit, DIRECTORY / f"{name}.rfm")
        expected[name] = {
            "predictions": np.asarray(compute_predictions(fit, DATA[:5])).tolist(),
            "printout": format_printout(fit),
            "statistics": compute_statistics(fit),
        }
    write_json("expected", expected)
    write_json("schema", merge_schemas(read_json("schema"), build_schema()))


if __name__ == "__main__":
    warnings.simplefilter("ignore", rf.ModelWarning)
    record_missing_files()
