"""One proof on a real Dask cluster, on this machine's loopback."""

import gc
import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from importlib import metadata

import distributed
import numpy as np
import pytest
from click.testing import CliRunner

import ramp_models as rm
from ramp_backends.core.debug import DebugSolutionLost, debug_solution
from ramp_backends.core.tree import NodeResult
from ramp_models.cli import main
from ramp_models.cluster import workers
from ramp_models.search import native

X, Y = rm.data.type_b(120, 4, seed=3)
OUT_OF_REACH = rm.HardMargin(*rm.data.type_b(600, 10), C=10)


def formula():
    model = rm.Model()
    w, b = model.continuous("w", 4), model.continuous("b")
    model.minimize(rm.norm(w, 1) + np.clip(1 - Y * (X @ w + b), 0, 2).sum())
    return model


def scoring_system():
    model = rm.Model()
    w, b = model.integer("w", 4, -5, 5), model.integer("b", lower=-20, upper=20)
    model.minimize(rm.violated(Y * (np.round(2 * X) @ w + b) >= 1).sum() + 0.9 * rm.violated(w == 0).sum())
    return model


SUBJECTS = {
    "ramp": lambda: rm.RampLoss(X, Y),
    "hard margin": lambda: rm.HardMargin(X, Y, C=10),
    "budget": lambda: rm.RampLoss(X, Y, max_features=2),
    "norm": lambda: rm.NormSeparation(X, Y),
    "formula": formula,
    "scoring system": scoring_system,
}


@contextmanager
def local_client(folder, count, threads=1):
    loopback = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None, "local_directory": folder}
    loopback["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=count, threads_per_worker=threads, **loopback) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with local_client(tmp_path_factory.mktemp("dask"), 2, threads=2) as client:
        yield client


@pytest.fixture(autouse=True)
def _small_jobs_from_the_start(monkeypatch):
    eager = replace(native._ON_A_CLUSTER, least_job=100_000, most_job=5_000_000, serial_work=0)
    monkeypatch.setattr(native, "_ON_A_CLUSTER", eager)


def after_sending(monkeypatch, count=0, action=None):
    """Call `action` with a worker's address, as soon as that many jobs have gone out and it holds the last."""
    send = workers.DaskWorkers._send
    addresses = []

    def watched(self, slot, *arguments):
        send(self, slot, *arguments)
        if slot in self._sent:
            addresses.append(self._sent[slot].address)
            if len(addresses) == count:
                action(addresses[-1])

    monkeypatch.setattr(workers.DaskWorkers, "_send", watched)
    return addresses


def workers_used(result):
    return int(result.steps[-1].removesuffix(" Dask workers").rpartition(" ")[2])


def kill(client, address):
    pid = client.run(os.getpid, workers=[address])[address]
    os.kill(pid, 9)


@pytest.mark.parametrize("name", SUBJECTS)
def test_the_workers_prove_what_one_thread_does(name, client):
    heard = []
    result = rm.solve(SUBJECTS[name](), scheduler=client, start=None, on_incumbent=heard.append)
    assert result.status == "optimal"
    assert workers_used(result) > 0
    assert result.objective == pytest.approx(rm.solve(SUBJECTS[name](), threads=1).objective, rel=2e-4)
    assert heard[-1].objective == result.objective
    assert client.status == "running"


def test_the_command_takes_an_address(client, tmp_path, monkeypatch):
    addresses = after_sending(monkeypatch)
    np.savetxt(tmp_path / "points.csv", np.column_stack([X, Y]), delimiter=",")
    command = ["solve", str(tmp_path / "points.csv"), "--json", "--scheduler", client.scheduler.address]
    answer = json.loads(CliRunner().invoke(main, command).stdout)
    assert addresses
    assert answer["objective"] == pytest.approx(rm.solve(SUBJECTS["ramp"]()).objective, rel=2e-4)
    assert "--scheduler has no effect" in CliRunner().invoke(main, [*command, "--heuristic", "descent"]).output


def test_a_time_limit_leaves_a_rising_bound_and_an_empty_cluster(client):
    heard = []
    result = rm.solve(OUT_OF_REACH, scheduler=client, time_limit=4, on_progress=heard.append)
    assert result.stopped_by == "time limit"
    assert "groups" in result.steps
    assert workers_used(result) == 2
    assert 0 < heard[len(heard) // 2].bound <= result.bound < result.objective
    deadline = time.monotonic() + 30
    gc.disable()  # nothing is to wait for the collector
    try:
        while client.cluster.scheduler.tasks and time.monotonic() < deadline:
            time.sleep(0.1)
    finally:
        gc.enable()
    assert not client.cluster.scheduler.tasks


def test_ctrl_c_gives_the_best_so_far(client, ctrl_c, monkeypatch):
    after_sending(monkeypatch, 20, lambda _: ctrl_c(0.05))
    with pytest.raises(rm.Interrupted) as caught:
        rm.solve(OUT_OF_REACH, scheduler=client, time_limit=120)
    assert caught.value.result.stopped_by == "interrupt"
    assert caught.value.result.bound < caught.value.result.objective
    assert rm.solve(SUBJECTS["ramp"](), scheduler=client).status == "optimal"


def test_the_data_goes_to_each_worker_once(client, monkeypatch):
    problem = rm.RampLoss(*rm.data.type_a(20_000, 3))
    submit = client.submit
    calls = []

    def counted(function, *arguments, **options):
        calls.append((function, arguments[0], *options.get("workers", [None])))
        return submit(function, *arguments, **options)

    monkeypatch.setattr(client, "submit", counted)
    rm.solve(problem, scheduler=client, options={"search": "box"})
    jobs = [packed for function, packed, _ in calls if function is workers.run_job]
    assert len(jobs) > 10
    assert max(map(len, jobs)) < problem.X.nbytes / 4
    assert sorted(address for function, _, address in calls if function is workers.Parcel) == sorted(client.nthreads())


def test_a_killed_worker_loses_no_subtree(tmp_path, monkeypatch):
    problem = rm.RampLoss(X[:60], Y[:60])
    best = rm.solve(problem)
    limits = {"options": {"search": "box"}, "start": None, "time_limit": 8}
    with local_client(tmp_path, 2) as client, debug_solution(best.objective, 1e-6 * best.objective, best.hyperplane):
        with monkeypatch.context() as patch:
            after_sending(patch, 1, lambda address: kill(client, address))  # it has the roots, or some of them
            result = rm.solve(problem, scheduler=client, **limits)
        assert any(step.startswith("lost the Dask worker") for step in result.steps)
        assert result.bound < best.objective * (1 + 1e-6)
        # The check can fail: here the jobs' open nodes are thrown away.
        commit = native.DirectionRelaxator.__base__.commit
        lossy = lambda self, output: NodeResult([], commit(self, output).effort)  # noqa: E731
        monkeypatch.setattr(native.DirectionRelaxator.__base__, "commit", lossy)
        with pytest.raises(DebugSolutionLost):
            rm.solve(problem, scheduler=client, **limits)


def test_a_proof_outlives_its_only_worker_and_takes_on_a_new_one(tmp_path, monkeypatch):
    def replace_it(address):
        kill(client, address)
        while set(client.nthreads()) <= {address}:  # its nanny starts another
            time.sleep(0.1)

    problem = rm.HardMargin(*rm.data.type_b(120, 10))  # it lasts until the new one has been checked
    with local_client(tmp_path, 1) as client:
        addresses = after_sending(monkeypatch, 3, replace_it)
        result = rm.solve(problem, scheduler=client, start=None)
    assert len(set(addresses)) == 2
    assert result.status == "optimal"
    assert result.objective == pytest.approx(rm.solve(problem).objective, rel=2e-4)


@pytest.mark.parametrize("count", [1, 2])
def test_a_busy_worker_does_not_hold_the_proof_up(tmp_path, count):
    with local_client(tmp_path, count) as client:
        release = distributed.Event(client=client)
        hog = client.submit(release.wait, workers=[next(iter(client.nthreads()))])
        result = rm.solve(SUBJECTS["hard margin"](), scheduler=client, time_limit=100)
        assert not hog.done()
        release.set()
    assert result.status == "optimal"
    assert workers_used(result) == count - 1


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot freeze a process by a signal")
def test_a_frozen_worker_does_not_hold_the_start_up(tmp_path):
    with local_client(tmp_path, 2) as client:
        frozen = next(iter(client.run(os.getpid).values()))
        os.kill(frozen, signal.SIGSTOP)
        try:
            result = rm.solve(SUBJECTS["hard margin"](), scheduler=client, time_limit=100)
        finally:
            os.kill(frozen, signal.SIGCONT)
    assert result.status == "optimal"
    assert workers_used(result) == 1


def test_abandoned_jobs_leave_the_client_sound(client):
    with ThreadPoolExecutor(1) as beside:
        solves = beside.submit(lambda: [rm.solve(OUT_OF_REACH, scheduler=client, time_limit=0.2) for _ in range(25)])
        while not solves.done():
            assert client.submit(abs, -2, pure=False).result() == 2
    assert all(result.stopped_by == "time limit" for result in solves.result())


def test_a_scheduler_that_is_not_there_is_named(tmp_path):
    with local_client(tmp_path, 0) as client:
        address = client.scheduler.address
    with pytest.raises(ValueError, match="the Dask client is closed"):
        rm.solve(SUBJECTS["ramp"](), scheduler=client)
    with pytest.raises(ConnectionError, match=f"no Dask scheduler answers at {address}"):
        rm.solve(SUBJECTS["ramp"](), scheduler=address, time_limit=1)


def test_without_workers_the_proof_runs_here(tmp_path):
    with local_client(tmp_path, 0) as client:
        result = rm.solve(SUBJECTS["ramp"](), scheduler=client)
    assert result.status == "optimal"
    assert workers_used(result) == 0


def test_a_cluster_that_closes_leaves_the_best_so_far(tmp_path, monkeypatch):
    with local_client(tmp_path, 1) as client:
        after_sending(monkeypatch, 10, lambda _: client.cluster.close())
        with pytest.raises(rm.EngineFailure, match="Dask cluster was closed") as caught:
            rm.solve(OUT_OF_REACH, scheduler=client.scheduler.address, time_limit=120)
    assert caught.value.result.hyperplane is not None


def test_a_worker_with_another_version_is_refused_by_name(tmp_path):
    older = tmp_path / "older" / "ramp_models-0.2.0.dist-info"
    older.mkdir(parents=True)
    (older / "METADATA").write_text("Metadata-Version: 2.1\nName: ramp-models\nVersion: 0.2.0\n")
    with local_client(tmp_path, 2) as client:
        stale, edited = client.nthreads()
        client.run(exec, f"import sys; sys.path.insert(0, {str(older.parent)!r})", {}, workers=[stale])
        client.run(exec, "import ramp_models.version as v; v.PACKAGES = v.PACKAGES[:1]", {}, workers=[edited])
        with pytest.raises(rm.Unsupported) as caught:
            rm.solve(SUBJECTS["ramp"](), scheduler=client)
    assert f"{stale} has ramp-models 0.2.0, and this process has {metadata.version('ramp-models')}" in str(caught.value)
    assert f"{edited} has another build" in str(caught.value)


def test_a_route_without_the_search_is_refused(client):
    convex = rm.Model()
    convex.minimize(convex.continuous("x", lower=1))
    for subject, controls, cause in [
        (convex, {}, "convex"),
        (formula(), {"formulation": "textbook"}, "formulation"),
        (SUBJECTS["ramp"](), {"backend": "highs", "big_m": 100}, "big_m"),
    ]:
        with pytest.raises(rm.Unsupported, match=f"only the native search runs on a cluster.*{cause}"):
            rm.solve(subject, scheduler=client, **controls)
