"""The progress bar."""

import rformula_nl as rf
from rformula_nl.utils import progress


def test_track_progress_displays_bar_only_after_delay_and_if_enabled(data, capsys, monkeypatch):
    rf.boot(data.u, lambda u, rows: u[rows].mean(), 5)
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0)
    rf.boot(data.u, lambda u, rows: u[rows].mean(), 5, progress=False)
    assert not capsys.readouterr().err
    rf.boot(data.u, lambda u, rows: u[rows].mean(), 5)
    assert "Replicates" in capsys.readouterr().err
