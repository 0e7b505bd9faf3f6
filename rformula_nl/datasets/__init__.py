"""The data sets of *An Introduction to Statistical Learning*; see NOTICE for their source and licence."""

import json
from importlib.resources import files

import pandas as pd

from rformula_nl.exceptions import DataError
from rformula_nl.utils.messages import format_suggestion


def load_dataset(name: str) -> pd.DataFrame:
    """Return one of the book's data sets, with the columns and levels that it has in R's ISLR2.

    Parameters
    ----------
    name : str
        Wage, Auto, Boston, College, Carseats, Default, Smarket, Weekly, Hitters, Bikeshare, Portfolio, Caravan,
        Credit, OJ, BrainCancer or Publication.

    Returns
    -------
    DataFrame
        A new copy, read from the package without any download.

    Examples
    --------
    >>> rf.load_dataset("Auto").shape
    (392, 9)
    """
    data_directory = files(__name__)
    levels = json.loads((data_directory / "levels.json").read_text(encoding="utf-8"))
    if not isinstance(name, str) or name not in levels:
        raise DataError(
            f"There is no data set {name!r}.{format_suggestion(str(name), levels)} Available: {', '.join(levels)}."
        )
    factor_dtypes = {column: pd.CategoricalDtype(labels) for column, labels in levels[name].items()}
    with (data_directory / f"{name}.csv.gz").open("rb") as compressed_file:
        return pd.read_csv(compressed_file, compression="gzip", dtype=factor_dtypes)
