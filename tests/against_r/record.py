"""Run every case in R, and write its results to results/<topic>.json.

Usage: python -m tests.against_r.record [TOPIC ...]. Rscript must be on the path, with the packages
gam, mgcv, boot, car, leaps, sandwich, MASS, glmnet, rms, emmeans, marginaleffects and jsonlite.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.against_r.cases import TOPICS, get_results_path, load_cases
from tests.datasets import load

DRIVER = """
arguments <- commandArgs(TRUE); source(arguments[1]); options(warn = -1)
job <- jsonlite::read_json("job.json")
datasets <- lapply(setNames(nm = names(job$factors)), function(name) {
  data <- read.csv(paste0(name, ".csv"), check.names = FALSE)
  factors <- job$factors[[name]]
  for (column in names(factors))
    data[[column]] <- factor(data[[column]], unlist(factors[[column]]$levels), ordered = factors[[column]]$ordered)
  data
})
if (nzchar(job$package)) suppressMessages(library(job$package, character.only = TRUE))
to_json_vector <- function(values)
  I(if (is.character(values)) unname(values) else as.numeric(if (is.matrix(values)) t(values) else values))
results <- lapply(job$cases, function(case) {
  assign("data", datasets[[case$dataset]], globalenv())
  quantities <- tryCatch(suppressMessages(eval(parse(text = case$code), globalenv())),
                         error = function(e) stop(case$code, ": ", conditionMessage(e)))
  lapply(quantities, to_json_vector)
})
results$versions <- I(c(R.version.string, if (nzchar(job$package)) paste(job$package, packageVersion(job$package))))
jsonlite::write_json(results, "results.json", digits = I(12), na = "null")
"""


def export_dataset(name, directory):
    """Write a data set for R, and return the levels of its factors."""
    data = load(name)
    data.assign(**data.select_dtypes(bool).astype(str).apply(lambda column: column.str.upper())).to_csv(
        directory / f"{name}.csv", index=False
    )
    return {
        column_name: {"levels": list(column.cat.categories), "ordered": column.cat.ordered}
        for column_name, column in data.select_dtypes("category").items()
    }


def record_topic(topic):
    cases = load_cases(topic)
    results, versions = {}, set()
    with tempfile.TemporaryDirectory() as temporary_path:
        directory = Path(temporary_path)
        factors = {name: export_dataset(name, directory) for name in {case.dataset for case in cases}}
        (directory / "driver.R").write_text(DRIVER)
        # gam and mgcv export_dataset the same names, so each gets a separate R process.
        for package in sorted({case.package for case in cases}):
            jobs = {
                case.id: {"dataset": case.dataset, "code": f"extract_{case.kind}({{{case.r}}})"}
                for case in cases
                if case.package == package
            }
            (directory / "job.json").write_text(json.dumps({"package": package, "factors": factors, "cases": jobs}))
            subprocess.run(["Rscript", "driver.R", Path(__file__).with_name("extractors.R")], cwd=directory, check=True)
            results |= json.loads((directory / "results.json").read_text(encoding="utf-8"))
            versions.update(results.pop("versions"))
    get_results_path(topic).write_text(
        format_results({"versions": {"R": sorted(versions)}} | results), encoding="utf-8"
    )


def format_results(results):
    """Write JSON with one line for each quantity, so that a change can be diffed."""
    entries = (
        f"{json.dumps(case_id)}: {{\n"
        + ",\n".join(f"  {json.dumps(name)}: {json.dumps(values)}" for name, values in quantities.items())
        + "\n}"
        for case_id, quantities in results.items()
    )
    return "{\n" + ",\n".join(entries) + "\n}\n"


if __name__ == "__main__":
    for name in sys.argv[1:] or TOPICS:
        record_topic(name)
