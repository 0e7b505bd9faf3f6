"""Each notebook runs once: it must reproduce its stored output, and a lab must give R's recorded numbers."""

import json

import nbformat
import pytest
from nbclient import NotebookClient

from tests.notebooks.key_numbers import KEY_NUMBERS, NOTEBOOK_DIRECTORY, RESULTS_PATH


def get_stdout(cell):
    return "".join(output.text for output in cell.get("outputs", []) if output.get("name") == "stdout")


def create_export_cell(key_numbers):
    """Create a cell that prints, as JSON, the flattened value of each Python expression."""
    expressions = ", ".join(f"numpy.ravel({key_number.python}).tolist()" for key_number in key_numbers)
    return nbformat.v4.new_code_cell(f"import json, numpy\nprint(json.dumps([{expressions}]))")


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(NOTEBOOK_DIRECTORY.glob("*.ipynb")), ids=lambda path: path.name)
def test_notebook_reproduces_stored_output_and_r_results(path):
    notebook = nbformat.read(path, as_version=4)
    expected_stdout = [get_stdout(cell) for cell in notebook.cells]
    key_numbers = KEY_NUMBERS.get(path.stem, [])
    notebook.cells.append(create_export_cell(key_numbers))

    *cells, export_cell = NotebookClient(notebook, timeout=300).execute().cells

    r_results = json.loads(RESULTS_PATH.read_text(encoding="utf-8"))
    for key_number, actual in zip(key_numbers, json.loads(get_stdout(export_cell)), strict=True):
        expected = r_results[path.stem][key_number.r]
        assert actual == pytest.approx(expected, rel=key_number.tolerance), key_number.python
    assert [get_stdout(cell) for cell in cells] == expected_stdout


def test_every_lab_has_key_numbers():
    assert {path.stem for path in NOTEBOOK_DIRECTORY.glob("chapter_*.ipynb")} == set(KEY_NUMBERS)
