"""Run the R blocks of each lab notebook, and write its key numbers to r_results.json.

Usage: python -m tests.notebooks.record. Rscript must be on the path, with the packages ISLR2, MASS, boot, car, class,
e1071, gam, glmnet, jsonlite, leaps and pls.
"""

import json
import re
import subprocess
import tempfile
from pathlib import Path

import nbformat

from tests.against_r.record import format_results
from tests.notebooks.key_numbers import KEY_NUMBERS, NOTEBOOK_DIRECTORY, RESULTS_PATH

# Matrices are flattened in row-major order, as by NumPy.
EXPORT_CODE = """
.evaluate_key_number <- function(code) I(as.numeric(t(eval(parse(text = code), globalenv()))))
.results <- sapply(jsonlite::fromJSON("expressions.json"), .evaluate_key_number, simplify = FALSE)
jsonlite::write_json(.results, "results.json", digits = I(12))
"""


def record_notebook(name):
    notebook = nbformat.read(NOTEBOOK_DIRECTORY / f"{name}.ipynb", as_version=4)
    r_blocks = [block for cell in notebook.cells for block in re.findall(r"```r\n(.*?)```", cell.source, re.DOTALL)]
    with tempfile.TemporaryDirectory() as temporary_path:
        directory = Path(temporary_path)
        (directory / "expressions.json").write_text(json.dumps([key_number.r for key_number in KEY_NUMBERS[name]]))
        (directory / "lab.R").write_text("".join(r_blocks) + EXPORT_CODE, encoding="utf-8")
        subprocess.run(["Rscript", "lab.R"], cwd=directory, check=True)
        return json.loads((directory / "results.json").read_text(encoding="utf-8"))


if __name__ == "__main__":
    RESULTS_PATH.write_text(format_results({name: record_notebook(name) for name in KEY_NUMBERS}), encoding="utf-8")
