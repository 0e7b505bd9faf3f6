"""Rebuild the packaged data sets from the CSV files in the ISLP wheel.

Usage: pip download --no-deps ISLP && python tools/make_datasets.py ISLP-*.whl
"""

import json
import sys
import zipfile
from pathlib import Path

import pandas as pd

from rformula_nl.rcompat.collation import compute_collation_key

OUTPUT_DIRECTORY = Path(__file__).parents[1] / "rformula_nl" / "datasets"
DATASET_NAMES = (
    "Wage Auto Boston College Carseats Default Smarket Weekly Hitters Bikeshare Portfolio "
    "Caravan Credit OJ BrainCancer Publication"
).split()
REGIONS = (
    "New England|Middle Atlantic|East North Central|West North Central|South Atlantic|"
    "East South Central|West South Central|Mountain|Pacific"
)
# The factors whose levels in R are not just their sorted labels.
LEVELS = {
    "region": [f"{number}. {region}" for number, region in enumerate(REGIONS.split("|"), 1)],
    "mnth": "Jan Feb March April May June July Aug Sept Oct Nov Dec".split(),
    "hr": [str(hour) for hour in range(24)],
    "weathersit": ["clear", "cloudy/misty", "light rain/snow", "heavy rain/snow"],
    "diagnosis": ["Meningioma", "LG glioma", "HG glioma", "Other"],
}
# Cars whose rows were dropped from Auto, though R keeps their levels.
UNUSED_LEVELS = {"name": ["ford mustang cobra", "renault 18i", "renault lecar deluxe"]}
# Text columns that are character vectors in R, not factors.
CHARACTER_COLUMNS = {"mech"}


def recode_credit(frame: pd.DataFrame) -> pd.DataFrame:
    """Convert Credit from the first edition's column names and labels, which ISLP has, to those of ISLR2."""
    frame = frame.drop(columns="ID").rename(columns={"Gender": "Own", "Ethnicity": "Region"})
    return frame.assign(
        Own=frame["Own"].map({" Male": "No", "Female": "Yes"}),
        Region=frame["Region"].map({"African American": "East", "Caucasian": "South", "Asian": "West"}),
    )


def main(wheel: str) -> None:
    levels = {}
    for name in DATASET_NAMES:
        with zipfile.ZipFile(wheel).open(f"ISLP/data/{name}.csv") as source:
            frame = pd.read_csv(source)
        if name == "Credit":
            frame = recode_credit(frame)
        factors = [column for column in frame if column in LEVELS or not pd.api.types.is_numeric_dtype(frame[column])]
        levels[name] = {
            column: LEVELS.get(column)
            or sorted({*frame[column], *UNUSED_LEVELS.get(column, ())}, key=compute_collation_key)
            for column in factors
            if column not in CHARACTER_COLUMNS
        }
        compression = {"method": "gzip", "mtime": 0}
        frame.to_csv(OUTPUT_DIRECTORY / f"{name}.csv.gz", index=False, float_format="%.15g", compression=compression)
    (OUTPUT_DIRECTORY / "levels.json").write_text(json.dumps(levels) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1])
