"""Fits restore process-wide state, with or without threads."""

import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl

import rformula_nl as rf
from rformula_nl.utils import parallel


def get_blas_thread_counts():
    return {info["num_threads"] for info in threadpoolctl.threadpool_info() if info["user_api"] == "blas"}


def get_worker_ids():
    with parallel.enter_numeric_context():
        return set(parallel.map_ordered(lambda _: threading.get_ident(), range(20)))


@pytest.mark.parametrize("exit_order", [(0, 1), (1, 0)])
def test_overlapping_calls_restore_blas_threads(exit_order):
    def start_call(executor):
        entered, released = threading.Event(), threading.Event()

        @parallel.enter_numeric_context()
        def wait_for_release():
            entered.set()
            released.wait(20)

        future = executor.submit(wait_for_release)
        entered.wait(20)
        return future, released

    expected = get_blas_thread_counts()
    with ThreadPoolExecutor(2) as executor:  # Its threads outlive the calls, as a server's do.
        calls = [start_call(executor), start_call(executor)]
        for future, released in (calls[index] for index in exit_order):
            released.set()
            future.result()
        assert get_blas_thread_counts() == expected
    with parallel.enter_numeric_context():
        assert get_blas_thread_counts() <= {1}


@pytest.mark.parametrize("available_threads", [0, 1])
def test_loops_run_serially_when_threads_cannot_start(data, monkeypatch, available_threads):
    start_thread, permits = threading.Thread.start, iter(range(available_threads))

    def start_or_raise(thread):
        if next(permits, None) is None:
            raise RuntimeError("can't start new thread")
        start_thread(thread)

    monkeypatch.setattr(parallel, "get_worker_count", lambda: 2)
    monkeypatch.setattr(threading.Thread, "start", start_or_raise)
    assert get_worker_ids() == {threading.get_ident()}
    assert rf.cv_glm(rf.lm("y ~ u", data), 4, seed=1).K == 4


def test_worker_count_follows_cpu_affinity(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {3}, raising=False)
    assert get_worker_ids() == {threading.get_ident()}
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
    assert parallel.get_worker_count() == parallel.MAX_WORKER_COUNT
    assert threading.get_ident() not in get_worker_ids()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_child_forked_during_a_call_starts_its_own_pool(monkeypatch):
    def check_child():
        assert get_worker_ids()

    monkeypatch.setattr(parallel, "get_worker_count", lambda: 2)
    with parallel.enter_numeric_context():
        get_worker_ids()
        child = multiprocessing.get_context("fork").Process(target=check_child, daemon=True)
        child.start()
    child.join(20)
    assert child.exitcode == 0


def test_outputs_of_different_fits_share_no_index(data):
    np.asarray(rf.lm("y ~ u", data).coef.index.array)[0] = "changed"
    assert rf.lm("y ~ u", data).coef.index[0] == "(Intercept)"
