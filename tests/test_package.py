"""The package's structure, its manual and its notebooks."""

import doctest
import inspect
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import pytest

import rformula_nl as rf
from rformula_nl.bases.penalized import PENALIZED_BASES
from rformula_nl.expressions.registry import FUNCTIONS
from rformula_nl.families.base import FAMILIES

ROOT = Path(__file__).parents[1]


def test_import_defers_slow_dependencies():
    code = "import sys, rformula_nl; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "statsmodels", "scipy.stats", "scipy.optimize"}.intersection(loaded)


@pytest.mark.parametrize("name", rf.__all__)
def test_public_names_have_examples_and_are_in_the_manual(name):
    public = getattr(rf, name)
    methods = [
        member for key, member in inspect.getmembers(public, inspect.isfunction) if key[0] != "_" and key != "at"
    ]
    assert all(">>>" in item.__doc__ for item in [public, *methods])
    assert f"`{name}" in (ROOT / "docs" / "api.md").read_text("utf-8")


@pytest.fixture
def restore_registries():
    """The recipes in the manual register a family, a basis and a function."""
    with patch.dict(FAMILIES), patch.dict(PENALIZED_BASES), patch.dict(FUNCTIONS):
        yield


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda path: path.name)
@pytest.mark.usefixtures("restore_registries")
def test_manual_examples_run(page):
    """A block with prompts is checked against its output, and any other is just run."""
    names, runner = (
        {"__name__": __name__},
        doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE),
    )
    for block in (part.partition("```")[0] for part in page.read_text("utf-8").split("```python\n")[1:]):
        if block.startswith(">>>"):
            runner.run(test := doctest.DocTestParser().get_doctest(block, names, page.name, None, 0), clear_globs=False)
            names = test.globs
        else:
            exec(block, names)
    assert not runner.failures
