"""Each module is a topic: it lists `CASES`, whose R results are in ../results/<topic>.json."""

import importlib
import pkgutil
from pathlib import Path

TOPICS = [module.name for module in pkgutil.iter_modules(__path__)]


def load_cases(topic):
    return importlib.import_module(f"{__name__}.{topic}").CASES


def get_results_path(topic):
    return Path(__file__).parents[1] / "results" / f"{topic}.json"
