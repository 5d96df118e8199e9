"""Artifacts, variables and versions while something else is under way. Decamp only."""

import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import jobs
from cluster import eventually
from terminal import block

pytestmark = pytest.mark.skipif(os.environ.get("AGENT", "nomad") == "nomad", reason="Decamp only")
QUICK = block("update", min_healthy_time="0s") + block("migrate", min_healthy_time="1s")


@pytest.mark.parametrize("getter", ["", "git::"])
def test_a_stop_ends_a_download(cluster, getter):
    cluster.start_servers()
    [client] = cluster.start_clients()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(30)
        source = f"{getter}http://me:swordfish@127.0.0.1:{listener.getsockname()[1]}/slow"
        cluster.submit(jobs.shell("slow", "sleep 3600", task=block("artifact", source=source)))
        with listener.accept()[0] as connection:
            connection.settimeout(10)
            cluster.api.call("DELETE", "/v1/job/slow")
            while connection.recv(4096):
                pass
    eventually(lambda: cluster.allocs("slow")[0]["ClientStatus"] == "complete", "it ends", 10)
    eventually(lambda: not list(client.home.rglob(".artifact-*")), "nothing is left", 10)
    assert "swordfish" not in str(cluster.allocs("slow")) + cluster.log_tails(1000)


def test_a_full_rotation_leaves_nothing_to_the_old_key_while_locks_change_hands(cluster):
    cluster.start_servers()
    api, done = cluster.api, threading.Event()
    paths = [f"/v1/var/z{n}" for n in range(4)]
    for path in paths + [f"/v1/var/a{n}" for n in range(70)]:
        api.put(path, {"Items": {"a": "b"}})

    def churn(path: str) -> None:
        while not done.is_set():
            lock = api.put(f"{path}?lock-acquire", {"Lock": {"TTL": "1h"}})["Lock"]
            api.put(f"{path}?lock-release", {"Lock": {"ID": lock["ID"]}})

    with ThreadPoolExecutor() as pool:
        churning = [pool.submit(churn, path) for path in paths]
        try:
            for _ in range(3):
                [old] = api.get("/v1/operator/keyring/keys")
                api.put("/v1/operator/keyring/rotate?full=true")
                api.call("DELETE", f"/v1/operator/keyring/key/{old['KeyID']}")
        finally:
            done.set()
    assert not any(it.exception() for it in churning)
    assert all(api.get(path)["Items"] == {"a": "b"} for path in paths)


def test_check_and_set_loses_no_write(cluster):
    cluster.start_servers()
    api = cluster.api
    api.put("/v1/var/n", {"Items": {"n": "0"}})

    def add(_: int) -> None:
        reply = api.request("GET", "/v1/var/n")
        while True:
            seen = reply.json()
            body = {"Items": {"n": str(int(seen["Items"]["n"]) + 1)}}
            reply = api.request("PUT", f"/v1/var/n?cas={seen['ModifyIndex']}", body)
            if reply.status != 409:
                return

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(add, range(30)))
    assert api.get("/v1/var/n")["Items"] == {"n": "30"}


def test_a_job_is_scaled_during_a_drain_and_then_updated_as_planned(cluster):
    cluster.start_servers()
    leaving, staying = cluster.start_clients(2)
    spread = QUICK + block("spread", attribute="${node.unique.id}")
    cluster.submit(jobs.shell("web", "exec sleep 3600", 4, group=spread))
    group = cluster.await_healthy("web", 4)[0]["TaskGroup"]
    assert cluster.running("web", leaving)
    cluster.drain(leaving)
    cluster.api.put("/v1/job/web/scale", {"Target": {"Group": group}, "Count": 3})
    cluster.await_drained(leaving, 30)
    before = {it["ID"] for it in cluster.await_healthy("web", 3, 30)}
    eventually(lambda: len(cluster.running("web", staying)) == 3, "three run")

    job = cluster.api.get("/v1/job/web")
    job["TaskGroups"][0]["Count"] = 5
    plan = cluster.api.put("/v1/job/web/plan", {"Job": job})
    updates = plan["Annotations"]["DesiredTGUpdates"][group]
    assert {k: n for k, n in updates.items() if n} == {"Place": 2, "InPlaceUpdate": 3}
    cluster.api.put("/v1/jobs", {"Job": job})
    assert before < {it["ID"] for it in cluster.await_healthy("web", 5, 30)}
