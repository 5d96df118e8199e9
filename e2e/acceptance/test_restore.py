"""A backup brings a cluster back, and disturbs no task that it knows."""

import gzip
import hashlib
import shutil
from pathlib import Path

import jobs
from cluster import AGENT, Agent, Cluster, eventually, stays
from faults import decamp_only, ledger, register

pytestmark = decamp_only
ROUTE = "/v1/operator/snapshot"


def snapshot(cluster: Cluster, *args: str, via: Agent | None = None) -> str:
    done = cluster.cli("operator", "snapshot", *args, binary=AGENT, via=via)
    assert done.returncode == 0, done.stderr
    return done.stdout


def rebuild(cluster: Cluster) -> None:
    """Replaces the server with an empty one at the same address."""
    server = cluster.api
    server.stop()
    shutil.rmtree(server.home / "data")
    server.start()
    eventually(lambda: server.get("/v1/namespaces"), "the new server leads")


def noting(name: str, starts: Path, count: int = 1, job: str = "") -> str:
    """A service that notes the process id of each start."""
    script = f"echo $$ >> {starts}; exec sleep 3600"
    return jobs.shell(name, script, count, job=job, group=jobs.pace())


def pinned(client: Agent) -> str:
    return f'constraint {{\n attribute = "${{node.unique.name}}"\n value = "{client.name}"\n}}'


def alive(starts: Path) -> list[bool]:
    return [Path("/proc", pid).exists() for pid in starts.read_text().split()]


def test_one_backup_restores_twice_onto_rebuilt_servers_and_disturbs_no_task(cluster):
    cluster.start_servers()
    [client] = cluster.start_clients()
    starts, backup = cluster.home / "starts", str(cluster.home / "backup.snap")
    cluster.submit(noting("web", starts, 2))
    before = {alloc["ID"] for alloc in cluster.await_healthy("web", 2)}
    snapshot(cluster, "save", backup, via=client)
    assert "Allocations 2" in " ".join(snapshot(cluster, "inspect", backup).split())
    last = register(cluster.api, "unsaved")

    for attempt in range(2):
        rebuild(cluster)
        [newcomer] = cluster.start_clients()
        snapshot(cluster, "restore", backup, via=newcomer)

        assert set(ledger(cluster.api)) == {"web"}
        for node in [client, newcomer]:
            name = f"on-{node.name}-{attempt}"
            index = cluster.submit(jobs.shell(name, job=pinned(node)))["JobModifyIndex"]
            assert last < index < 2**53
            last = index
            eventually(lambda n=name: cluster.running(n), f"{node.name} follows new orders")
        assert {alloc["ID"] for alloc in cluster.healthy("web")} == before
        assert alive(starts) == [True, True]


def test_nodes_tell_a_restored_cluster_what_has_happened_since_the_backup(cluster):
    cluster.start_servers()
    cluster.start_clients()
    home, server = cluster.home, cluster.api
    cluster.submit(noting("stopped", home / "stopped"))
    [first] = cluster.await_healthy("stopped", 1)
    work = f"echo ran >> {home}/runs; until [ -e {home}/go ]; do sleep 0.1; done"
    cluster.submit(jobs.shell("finished", work, kind="batch"))
    cluster.submit(jobs.shell("judged", group='update { min_healthy_time = "4s" }'))
    eventually(lambda: cluster.running("finished") and cluster.running("judged"), "both run")
    backup = server.request("GET", ROUTE).body
    assert not cluster.healthy("judged")

    (home / "go").touch()
    server.call("DELETE", "/v1/job/stopped")
    cluster.submit(noting("unsaved", home / "unsaved"))
    cluster.await_healthy("unsaved", 1)
    [judged] = cluster.await_healthy("judged", 1)
    eventually(lambda: not cluster.running("stopped") + cluster.running("finished"), "both end")
    server.put(ROUTE, backup)

    eventually(lambda: alive(home / "unsaved") == [False], "what the backup lacks is stopped")
    eventually(lambda: alive(home / "stopped") == [False, True], "what it wants is replaced", 20)
    assert server.get(f"/v1/allocation/{first['ID']}")["ClientStatus"] == "complete"
    assert [alloc["ID"] for alloc in cluster.await_healthy("judged", 1, 10)] == [judged["ID"]]
    eventually(lambda: server.get("/v1/job/finished")["Status"] == "dead", "its end is known")
    stays(lambda: (home / "runs").read_text() == "ran\n", "finished work is not run again", 1)


def test_a_large_backup_passes_through_a_client_and_a_follower(cluster):
    cluster.start_servers(3)
    [client] = cluster.start_clients()
    follower = next(server for server in cluster.servers if server is not cluster.leader())
    saved = {f"j{n}": register(follower, f"j{n}", padding=500_000) for n in range(12)}
    backup = cluster.home / "backup.snap"
    snapshot(cluster, "save", str(backup), via=follower)
    assert backup.stat().st_size > 4 << 20

    for entrance in [client, follower]:
        register(follower, "unsaved")
        snapshot(cluster, "restore", str(backup), via=entrance)
        for server in cluster.servers:
            eventually(lambda s=server: ledger(s, "?stale") == saved, f"{server.name} is restored")

    for server in cluster.servers:
        if server is not follower:
            server.stop()
    snapshot(cluster, "save", "-stale", str(backup), via=follower)
    assert "Jobs 12" in " ".join(snapshot(cluster, "inspect", str(backup)).split())


def test_a_backup_that_the_log_refuses_leaves_no_pieces_in_the_state(cluster):
    cluster.start_servers(server="raft_snapshot_threshold = 16")
    server = cluster.api
    register(server, "large", padding=900_000)
    content = server.request("GET", ROUTE).body[:-32].replace(b"\xa5level\x01", b"\xa5level\x7f", 1)
    server.call("DELETE", "/v1/job/large?purge=true")

    reply = server.request("PUT", ROUTE, content + hashlib.sha256(content).digest())

    assert reply.status == 400 and "upgrade them all first" in reply.text, reply.text
    for n in range(40):
        register(server, f"j{n}")
    file = server.home / "data/server/snapshot"
    eventually(lambda: b"j20" in file.read_bytes(), "Raft has taken a snapshot since")
    assert file.stat().st_size < 500_000


def test_an_unusable_file_is_refused_by_name_and_changes_nothing(cluster):
    cluster.start_servers()
    server = cluster.api
    sound = server.request("GET", ROUTE).body
    kept = {"kept": register(server, "kept")}
    files = {
        "damaged": sound[:40] + bytes([sound[40] ^ 1]) + sound[41:],
        "truncated": sound[:-1],
        "newer version": sound[:8] + b"\xff" + sound[9:],
        "Nomad": gzip.compress(b"meta.json"),
        "not a Decamp snapshot": b"",
    }
    for cause, content in files.items():
        reply = server.request("PUT", ROUTE, content)
        assert reply.status == 400 and cause in reply.text, reply.text
        (cluster.home / "bad.snap").write_bytes(content)
        for verb in ["inspect", "restore"]:
            done = cluster.cli(
                "operator", "snapshot", verb, f"{cluster.home}/bad.snap", binary=AGENT
            )
            assert done.returncode == 1 and cause in done.stderr, done.stderr

    too_large = server.request("PUT", ROUTE, sound, Content_Length=str(2 << 30))
    assert too_large.status == 413 and str(1 << 30) in too_large.text
    assert ledger(server) == kept
