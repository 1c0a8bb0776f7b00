"""Jobs on threads and on a real Dask cluster of worker processes on loopback."""

import os
import signal
import threading
import time

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from hmm_data import MOVEMENT, track

import movestate as ms
from movestate.common.jobs import check_interrupt, run_jobs


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


def analysis():
    choice = ms.compare_states(ms.HMM(MOVEMENT), track(300), n_states=[1, 2, 3], seed=2)
    fit = choice.fits[2]
    return choice.table, fit.parameters(method=ms.Bootstrap(30)), fit.time_budget(draws=30)


def test_a_cluster_gives_the_local_numbers_even_when_a_worker_is_killed(client):
    local, workers = analysis(), client.run(os.getpid)
    with ms.workers(scheduler=client.scheduler.address):
        healthy = analysis()
    killed = threading.Event()

    def kill_a_busy_worker():
        for _ in range(3000):
            if busy := [address for address, tasks in client.processing().items() if len(tasks) > 1]:
                os.kill(workers[busy[0]], signal.SIGKILL)
                return killed.set()
            time.sleep(0.005)

    killer = threading.Thread(target=kill_a_busy_worker)
    killer.start()
    with ms.workers(scheduler=client):
        wounded = analysis()
    killer.join()
    assert killed.is_set()
    for tables in (healthy, wounded):
        for ours, theirs in zip(local, tables, strict=True):
            pd.testing.assert_frame_equal(ours, theirs, check_exact=True)


def test_shared_data_reach_each_worker_once(client):
    client.wait_for_workers(2)
    with ms.workers(scheduler=client):
        copies = run_jobs(lambda shared, _: (time.sleep(0.05), os.getpid(), id(shared))[1:], np.ones(1000), range(20))
    assert len(set(copies)) == len({process for process, _ in copies})
    assert os.getpid() not in dict(copies)


def test_results_keep_their_order_and_errors_reach_the_caller():
    assert run_jobs(lambda shared, task: shared * task, 2, range(50)) == list(range(0, 100, 2))
    with pytest.raises(ZeroDivisionError):
        run_jobs(lambda shared, task: shared / task, 1, [1, 0, 2])


def test_an_interrupt_stops_running_jobs_and_starts_no_more():
    started, finished = [], []

    def job(_, task):
        started.append(task)
        if task == 0:
            raise KeyboardInterrupt
        for _ in range(1000):
            check_interrupt()
            time.sleep(0.01)
        finished.append(task)

    with ms.workers(2), pytest.raises(KeyboardInterrupt):
        run_jobs(job, None, range(100))
    assert len(started) <= 3
    assert finished == []
