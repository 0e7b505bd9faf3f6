import numpy as np
import pytest

from rformula_nl.linalg import block_matrix


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture(params=[1000, 17, 3], ids=lambda row_count: f"blocks_of_{row_count}")
def block_rows(request, monkeypatch):
    """Run the test with one block of rows, with several, and with blocks that have fewer rows than columns."""
    monkeypatch.setattr(block_matrix, "MAX_BLOCK_ROWS", request.param)
    return request.param
