import os
import signal
from functools import partial

import psutil
import pytest

import gpurep
from gpurep.backend import available_threads, resolve, spare_memory, spread, worker_count

Job = pytest.importorskip("gpurep.backend.worker").Job


def test_pieces_come_back_in_order_from_other_processes(client):
    def job(device, piece):
        return piece, os.getpid(), device.threads

    with gpurep.limits(scheduler=client, threads=3):
        assert worker_count() == 2
        found = list(spread(partial(job, resolve("cpu")), range(20), costs=range(20)))
    pieces, processes, threads = zip(*found, strict=True)
    assert pieces == tuple(range(20))
    assert os.getpid() not in processes
    assert set(threads) == {3}


def test_a_message_for_the_user_comes_through(client):
    def job(piece):
        raise gpurep.InputError("Give fewer.")

    with pytest.raises(gpurep.InputError, match="Give fewer"), gpurep.limits(scheduler=client):
        list(spread(job, range(3)))


def test_a_killed_workers_pieces_are_done_again(client, tmp_path):
    def job(piece):
        if piece == 5 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return piece**2

    with gpurep.limits(scheduler=client.scheduler.address):
        assert list(spread(job, range(12))) == [piece**2 for piece in range(12)]
    assert (tmp_path / "killed").exists()
    client.wait_for_workers(2)


def test_no_job_stays_on_the_workers_even_if_its_command_was_killed(client):
    def jobs():
        names = client.run(lambda dask_worker: list(dask_worker.plugins)).values()
        return [name for each in names for name in each if name.startswith("gpurep")]

    client.register_plugin(Job("gpurep Client-gone 1", abs, None, None, None))
    assert len(jobs()) == 2
    with gpurep.limits(scheduler=client):
        assert list(spread(abs, [-1, -2])) == [1, 2]
    assert jobs() == []


def test_a_local_cluster_shares_the_budget_and_listens_on_loopback_only():
    earlier = set(psutil.Process().children())
    with gpurep.limits(workers=2, memory="3GB"):
        found = list(spread(lambda piece: (spare_memory(), available_threads()), range(4)))
        workers = set(psutil.Process().children()) - earlier
        sockets = [s for each in [psutil.Process(), *workers] for s in each.net_connections()]
    assert all(spare < 10**9 for spare, _ in found)
    assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    assert not any("spawn_main" in " ".join(w.cmdline()) for w in workers if w.is_running())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"workers": 0}, "1 or more"),
        ({"workers": 10**6}, "Give fewer"),
        ({"workers": 2, "scheduler": "tcp://127.0.0.1:1"}, "either"),
        ({"scheduler": "nonsense://"}, "No Dask scheduler answers"),
    ],
)
def test_bad_clusters_are_refused(options, message):
    with pytest.raises(gpurep.InputError, match=message), gpurep.limits(**options):
        pass
