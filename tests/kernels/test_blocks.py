import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest
from hypothesis import given, strategies as st
from sklearn import config_context, get_config
from threadpoolctl import threadpool_info, threadpool_limits

from mvda.kernels._blocks import _blas, block_rows, own_threads, row_blocks, run_threaded, threaded


def blas_threads():
    libraries = (lib for lib in threadpool_info() if lib.get("threading_layer") != "disabled")
    return {lib["num_threads"] for lib in libraries if lib["user_api"] == "blas"}


@pytest.fixture
def two_threads():
    with threadpool_limits(2, "blas"):
        if blas_threads() != {2}:
            pytest.skip("this BLAS cannot be given two threads")
        yield


@given(st.integers(0, 100), st.integers(1, 30))
def test_blocks_cover_each_row_once(n_rows, size):
    blocks = [range(n_rows)[rows] for rows in row_blocks(n_rows, size)]
    assert [row for block in blocks for row in block] == list(range(n_rows))
    assert max(map(len, blocks)) <= size


def test_blocks_shrink_with_working_memory():
    with config_context(working_memory=8):
        assert block_rows(1024) == 1024


def test_a_limit_of_one_thread_starts_none():
    with threadpool_limits(1):
        assert set(threaded(lambda _: threading.get_ident(), range(9))) == {threading.get_ident()}


def test_work_is_shared_in_order_among_the_threads_allowed(two_threads):
    meeting = threading.Barrier(2, timeout=60)

    def work(item):
        meeting.wait()
        return item, threading.get_ident(), *blas_threads(), get_config()["working_memory"]

    with config_context(working_memory=7):
        items, threads, blas, memory = zip(*threaded(work, range(6)), strict=True)
    assert items == tuple(range(6)) and len(set(threads)) == 2
    assert set(blas) == {1} and set(memory) == {7} and blas_threads() == {2}


def test_an_interrupt_stops_the_work_and_returns_the_threads(two_threads):
    started = []

    def work(item):
        started.append(item)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_threaded(work, range(1000))
    assert len(started) <= 3 and blas_threads() == {2}


def test_the_serial_blas_of_cvxpy_takes_no_thread_away(two_threads):
    import cvxpy  # noqa: F401

    _blas.cache_clear()
    with own_threads() as n_threads:
        assert n_threads == 2


def test_only_one_caller_at_a_time_has_the_threads(two_threads):
    def count():
        with own_threads() as n_threads:
            return n_threads

    with own_threads(), ThreadPoolExecutor(1) as other:
        assert (count(), other.submit(count).result()) == (2, 1)


def test_a_limit_that_belongs_to_a_thread_reaches_every_worker(monkeypatch):
    """A BLAS built on OpenMP keeps a limit for each thread."""
    limits = threading.local()

    class OpenMPBlas:
        def info(self):
            return [{"num_threads": 2, "threading_layer": "openmp"}]

        def select(self, **_):
            return self

        def limit(self, **given):
            vars(limits).update(given)
            return nullcontext()

    def elsewhere():
        with own_threads():
            return vars(limits).get("limits")

    monkeypatch.setattr("mvda.kernels._blocks._blas", OpenMPBlas)
    assert set(threaded(lambda _: vars(limits).get("limits"), range(6))) == {1}
    with own_threads(), ThreadPoolExecutor(1) as other:
        assert other.submit(elsewhere).result() == 1


@pytest.mark.parametrize("limit", [1, 3])
def test_the_limit_holds_where_blas_cannot_be_seen(limit, monkeypatch):
    monkeypatch.setattr("mvda.kernels._blocks._blas", lambda: _blas().select(user_api="none"))
    with threadpool_limits(limit), own_threads() as count:
        assert count == limit
