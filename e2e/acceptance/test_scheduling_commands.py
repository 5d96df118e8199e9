"""The scheduler's settings, node pools, cores and host networks, by both command lines."""

import json
import os

import pytest

import jobs
from cluster import NOMAD, Cluster, eventually
from terminal import Terminal, block

DECAMP = os.environ.get("AGENT", "nomad")
pytestmark = pytest.mark.skipif(DECAMP == "nomad", reason="Decamp only")
CONFIG = "/v1/operator/scheduler/configuration"
POOL = """
node_pool "gpu-a" {
  description = "Fast"
  meta {
    owner = "ml"
  }
  scheduler_config {
    scheduler_algorithm             = "spread"
    memory_oversubscription_enabled = true
  }
}
"""


def both(cluster: Cluster, words: str, code: int = 0, stdin: str = "") -> list[str]:
    """What the stock command line and ours print, each having exited with `code`."""
    runs = [cluster.cli(*words.split(), binary=binary, stdin=stdin) for binary in (NOMAD, DECAMP)]
    said = [run.stdout + run.stderr for run in runs]
    assert [run.returncode for run in runs] == [code, code], said
    return said


def same_json(cluster: Cluster, words: str):
    stock, own = map(json.loads, both(cluster, words))
    assert stock == own
    return own


def test_the_settings_start_from_the_agents_file_and_change_one_at_a_time(cluster):
    preemption = block("preemption_config", batch_scheduler_enabled=True)
    defaults = f'default_scheduler_config {{\nscheduler_algorithm = "spread"\n{preemption}}}'
    cluster.start_servers(server=defaults)
    api, change = cluster.api, "operator scheduler set-config"

    def read():
        return same_json(cluster, "operator scheduler get-config -json")["SchedulerConfig"]

    eventually(lambda: api.get(CONFIG)["Index"] > 0, "the defaults are stored")
    first = read()
    assert first["SchedulerAlgorithm"] == "spread"
    on = {kind for kind, enabled in first["PreemptionConfig"].items() if enabled}
    assert on == {"BatchSchedulerEnabled", "SystemSchedulerEnabled"}

    both(cluster, f"{change} -scheduler-algorithm=binpack -reject-job-registration=true")
    assert read()["PreemptionConfig"] == first["PreemptionConfig"]
    assert all("disabled" in it for it in both(cluster, "job run -", 1, jobs.shell("late")))
    both(cluster, f"{change} -check-index={first['ModifyIndex']}", 1)
    both(cluster, f"{change} -scheduler-algorithm=random", 1)
    assert all("PauseEval" in it for it in both(cluster, f"{change} -pause-eval-broker=true", 1))
    assert api.put(f"{CONFIG}?cas=1", {})["Updated"] is False

    api.stop()
    api.start()
    eventually(lambda: api.put(f"{CONFIG}?cas=1", {}), "the server leads again")
    assert read()["SchedulerAlgorithm"] == "binpack"


def test_pools_are_applied_listed_and_deleted_once_unused(cluster, tmp_path):
    cluster.start_servers()
    cluster.start_clients(client='node_pool = "edge"')
    job = jobs.shell("j", kind="batch", job='node_pool = "gpu-a"')
    assert all("nonexistent node pool" in it for it in both(cluster, "job run -", 1, job))

    for binary in NOMAD, DECAMP:
        assert cluster.cli("node", "pool", "apply", "-", binary=binary, stdin=POOL).returncode == 0
        pool = same_json(cluster, "node pool info -json gpu")
        assert pool["Meta"] == {"owner": "ml"}
        assert pool["SchedulerConfiguration"]["MemoryOversubscriptionEnabled"] is True
        for out, flag in ("hcl", ""), ("json", "-json"):
            path = str(tmp_path / f"{binary == NOMAD}.{out}")
            for code in 0, 1:
                done = cluster.cli("node", "pool", "init", "-out", out, path, binary=binary)
                assert done.returncode == code
            both(cluster, f"node pool apply {flag} {path}")
    both(cluster, "node pool apply -json -", stdin=json.dumps(pool))
    names = [pool["Name"] for pool in same_json(cluster, "node pool list -json")]
    assert names == ["all", "default", "edge", "example", "gpu-a"]
    assert len(same_json(cluster, "node pool list -json -filter Meta.owner==ml")) == 1

    cluster.submit(job)
    for words, key, value in [
        ("nodes -json edge", "Name", "c1"),
        ("nodes -json all", "Name", "c1"),
        ("jobs -json gpu-a", "ID", "j"),
    ]:
        for said in both(cluster, f"node pool {words}"):
            assert [row[key] for row in json.loads(said)] == [value]
    for words in "info nothing", "delete nothing", "delete default", "delete edge", "delete gpu-a":
        both(cluster, f"node pool {words}", 1)
    for text in 'node_pool "a b" {}', 'node_pool "all" {}', 'node_pool "a" { colour = 1 }':
        both(cluster, "node pool apply -", 1, text)
    cluster.api.call("DELETE", "/v1/job/j?purge=true")
    assert cluster.cli("node", "pool", "delete", "gpu-a", binary=DECAMP).returncode == 0
    assert cluster.api.request("GET", "/v1/node/pool/gpu-a").status == 404


def test_a_task_gets_its_cores_its_address_and_its_memory_max(cluster):
    core = max(os.sched_getaffinity(0))
    private = block('host_network "private"', cidr="127.0.0.0/8", reserved_ports="19600")
    cluster.start_servers()
    cluster.start_clients(client=f'reservable_cores = "{core}"\n{private}')
    nomad = Terminal(cluster)

    def job(name, resources, port=""):
        script = "grep Cpus_allowed_list /proc/self/status; env; echo shown; exec sleep 3600"
        network = f'network {{\n port "p" {{\n{port}\n}}\n}}'
        text = jobs.shell(name, script, kind="batch", group=network)
        return text.replace("cpu    = 10", resources)

    def shown(name, *more):
        return nomad.printed(nomad.start(name, job(name, *more)), "shown\n").splitlines()

    lines = shown("pinned", "cores = 1", 'host_network = "private"')
    assert {f"Cpus_allowed_list:\t{core}", f"NOMAD_CPU_CORES={core}"} <= set(lines)
    assert "NOMAD_IP_p=127.0.0.1" in lines
    for why, *asked in [
        ('Dimension "cores" exhausted', "cores = 1"),
        ('missing host network \\"public\\"', "", 'host_network = "public"'),
        ("port collision p=19600", "", 'host_network = "private"\nstatic = 19600'),
    ]:
        assert why in nomad("job run -", job("more", *asked), code=2)

    limit = "NOMAD_MEMORY_MAX_LIMIT=64"
    assert "oversubscription" in cluster.submit(job("warned", "memory_max = 64"))["Warnings"]
    assert limit not in shown("capped", "memory_max = 64")
    nomad("operator scheduler set-config -memory-oversubscription=true")
    assert limit in shown("roomy", "memory_max = 64")
