"""Each module is a suite: it defines `WORKLOADS`, and sets ``IS_DEFAULT = False`` to run only when named."""

import importlib
import pkgutil

SUITES = [module.name for module in pkgutil.iter_modules(__path__)]


def load_workloads(suite_names=()):
    """Return the workloads of the named suites, or of the default suites if none is named."""
    suites = [importlib.import_module(f"{__name__}.{name}") for name in suite_names or SUITES]
    selected = [suite for suite in suites if suite_names or getattr(suite, "IS_DEFAULT", True)]
    return [workload for suite in selected for workload in suite.WORKLOADS]
