"""Crashes, full disks, damaged files and reboots lose nothing, and churn leaves nothing behind."""

import os
import random
import signal
import subprocess
import time
import uuid
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest

import jobs
from cluster import Agent, Cluster, eventually, stays
from faults import FAILED, Writers, decamp_only, ledger, missing, mounted, register

pytestmark = decamp_only
KILLS = int(os.environ.get("KILLS", "20"))
SHORT_LOG = "raft_snapshot_threshold = 16\nraft_trailing_logs = 8"


def raft_file(server: Agent, pattern: str) -> Path | None:
    return max((server.home / "data/server").rglob(pattern), default=None)


def last_words(server: Agent) -> str:
    """Waits for the server to stop by itself, with an error."""
    assert server.process
    assert server.process.wait(30) == 1
    server.process = None
    return (server.home / "log").read_text().splitlines()[-1]


def restart(server: Agent) -> None:
    server.start()
    eventually(lambda: server.get("/v1/namespaces"), "the server is back", every=0.02)


@pytest.mark.timeout(120 + 10 * KILLS)
@pytest.mark.parametrize("count", [1, 3])
def test_killing_a_server_at_random_moments_loses_no_acknowledged_write(cluster, count):
    cluster.start_servers(count, server=SHORT_LOG)
    servers = cluster.servers
    with Writers(servers * (3 // count), pause=0.005) as writers:
        for kill in range(KILLS):
            server = random.choice(servers)
            if random.random() < 0.75:  # the others fall into its recovery
                goal = len(writers.acknowledged()) + random.randrange(20)
                eventually(lambda n=goal: len(writers.acknowledged()) > n, "writes", every=0.005)
            time.sleep(random.uniform(0, 0.1))
            assert server.process.poll() is None, f"it stopped by itself after kill {kill}"
            server.stop(signal.SIGKILL)
            server.start()

    acknowledged = writers.acknowledged()
    for server in servers:
        eventually(partial(ledger, server), f"{server.name} is back")
        assert missing(acknowledged, server) == []
        eventually(lambda s=server: not missing(acknowledged, s, "?stale"), "its own copy is whole")
    assert len(set(acknowledged.values())) == len(acknowledged), "an index was given twice"
    assert raft_file(server, "snapshot"), "the log was compacted meanwhile"
    print(f"{len(acknowledged)} writes outlived {KILLS} kills")


def test_a_full_disk_fails_writes_and_loses_nothing(cluster):
    cluster.start_servers(server=SHORT_LOG)
    server, acknowledged = cluster.api, {}
    server.stop()
    data = server.home / "data"
    with mounted(data, "-t", "tmpfs", "-o", "size=8m", "decamp-full-disk"):
        (data / "ballast").write_bytes(bytes(6 << 20))
        restart(server)
        with pytest.raises(FAILED):
            for n in range(1000):
                acknowledged[f"j{n}"] = register(server, f"j{n}", padding=20_000)
        assert len(acknowledged) > 20
        said = last_words(server)
        assert "No space left" in said and str(data) in said

        (data / "ballast").unlink()
        restart(server)
        assert missing(acknowledged, server) == []
        assert register(server, "after") > max(acknowledged.values())


@pytest.mark.parametrize("pattern", ["*.log", "snapshot"])
def test_a_damaged_file_stops_the_server_with_its_name_and_the_remedy(cluster, pattern):
    cluster.start_servers(server=SHORT_LOG)
    server = cluster.api
    acknowledged = {f"j{n}": register(server, f"j{n}") for n in range(40)}
    eventually(lambda: raft_file(server, "snapshot"), "a snapshot is taken")
    server.stop()
    file = raft_file(server, pattern)
    sound = file.read_bytes()
    damaged = bytearray(sound)
    damaged[len(sound) // 2] ^= 1
    file.write_bytes(damaged)

    server.start()

    said = last_words(server)
    assert f"{file} is damaged" in said and "restore a backup" in said
    assert file.read_bytes() == damaged, "the evidence is left as it is"
    file.write_bytes(sound)
    restart(server)
    assert missing(acknowledged, server) == []


def test_a_torn_last_record_is_dropped_and_the_log_goes_on(cluster):
    cluster.start_servers()
    server = cluster.api
    acknowledged = {f"j{n}": register(server, f"j{n}") for n in range(5)}
    server.stop()
    log, progress = raft_file(server, "*.log"), raft_file(server, "progress")
    whole, noted = log.stat().st_size, progress.read_bytes()
    restart(server)
    register(server, "torn", padding=100_000)
    server.stop()
    # As a power cut in the middle of that write leaves the files.
    os.truncate(log, whole + 50_000)
    progress.write_bytes(noted)

    restart(server)

    assert "torn last record" in (server.home / "log").read_text()
    acknowledged["after"] = register(server, "after")
    server.stop()
    restart(server)
    assert ledger(server) == acknowledged


def family(pid: int) -> list[int]:
    """A process and all its descendants."""
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for each in lists for child in each.read_text().split()]
    return [pid, *(member for child in children for member in family(child))]


def stranger_at(pid: int) -> subprocess.Popen[bytes]:
    """A process with this id, which any signal that stops a task would end."""
    Path("/proc/sys/kernel/ns_last_pid").write_text(str(pid - 1))  # of the run's own namespace
    return subprocess.Popen(["sleep", "600"], start_new_session=True)


@pytest.mark.parametrize("rebooted", [False, True])
def test_a_client_signals_no_stranger_that_has_its_tasks_process_id(cluster, rebooted):
    cluster.start_servers()
    [client] = cluster.start_clients()
    pids = cluster.home / "pids"
    quick = 'restart { delay = "0s" }\nreschedule {\n delay = "5s"\n}'
    cluster.submit(jobs.shell("web", f"echo $$ >> {pids}; exec sleep 3600", group=quick))
    eventually(lambda: cluster.running("web") and pids.read_text(), "the task runs")
    gone = family(client.process.pid)[1:]
    assert int(pids.read_text()) in gone
    client.stop()
    for pid in gone:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    eventually(lambda: not any(Path(f"/proc/{pid}").exists() for pid in gone), "all have ended")
    cluster.api.process.send_signal(signal.SIGSTOP)  # or a new thread of its might take an id
    strangers = [stranger_at(pid) for pid in sorted(gone)]
    cluster.api.process.send_signal(signal.SIGCONT)
    boot_id, kernels = cluster.home / "boot_id", Path("/proc/sys/kernel/random/boot_id")
    boot_id.write_text(f"{uuid.uuid4()}\n" if rebooted else kernels.read_text())
    try:
        assert int(pids.read_text()) in [stranger.pid for stranger in strangers]
        with mounted(kernels, "--bind", boot_id):
            client.start()
            eventually(lambda: len(pids.read_text().split()) == 2, "the task runs again")
            cluster.api.call("DELETE", "/v1/job/web")
            second = Path("/proc", pids.read_text().split()[1])
            eventually(lambda: not second.exists() and not cluster.running("web"), "it has stopped")
        stays(lambda: all(s.poll() is None for s in strangers), "the strangers live", 1)
    finally:
        for stranger in strangers:
            stranger.kill()
            stranger.wait()


def leftovers(cluster: Cluster) -> dict[str, int]:
    [client] = cluster.clients
    lists = ["jobs", "allocations", "evaluations", "deployments"]
    counts = {name: len(cluster.api.get(f"/v1/{name}")) for name in lists}
    for name in ["alloc", "client/allocs", "client/specs", "client/runs"]:
        counts[name] = len(os.listdir(client.home / "data" / name))
    return {name: count for name, count in counts.items() if count}


def test_churn_leaves_no_record_and_no_file_behind(cluster):
    ages = ["job", "eval", "batch_eval", "deployment"]
    short = "".join(f'{kind}_gc_threshold = "1s"\n' for kind in ages)
    cluster.start_servers(server=f'{short}job_gc_interval = "1s"\n{SHORT_LOG}')
    cluster.start_clients()
    server, sizes = cluster.api, []
    for wave in range(3):
        for n in range(5):
            cluster.submit(jobs.shell(f"batch-{wave}-{n}", "true", count=2, kind="batch"))
        cluster.submit(jobs.service(f"web-{wave}", 2))
        cluster.await_healthy(f"web-{wave}", 2)
        server.call("DELETE", f"/v1/job/web-{wave}")
        for n in range(40):  # together more than one file of the log holds
            register(server, f"large-{wave}-{n}", padding=250_000)
            server.call("DELETE", f"/v1/job/large-{wave}-{n}")

        with suppress(AssertionError):
            eventually(lambda: not leftovers(cluster), "all is collected", 30)
        assert leftovers(cluster) == {}
        sizes.append(len(server.request("GET", "/v1/operator/snapshot").body))

    assert sizes[-1] <= sizes[0] + 100, "the state grows by no more than the width of its indexes"
    assert len(list((server.home / "data/server").rglob("*.log"))) <= 2
    assert not raft_file(server, "0000000002.log"), "old files of the log are deleted"
