"""The commands of test_jobs, test_workloads and test_ecosystem, by both command lines.

Each gets the same flags, and must give the same exit status and JSON. Those that are not here
are in the other test_*commands.py files. Decamp only.
"""

import json
import os
import re
import shlex
from collections.abc import Iterator
from typing import Any
from unittest.mock import patch

import pytest

import jobs
from cluster import NOMAD, Cluster, eventually
from terminal import IDLE, Terminal, block, fields

DECAMP = os.environ.get("AGENT", "nomad")
pytestmark = pytest.mark.skipif(DECAMP == "nomad", reason="Decamp only")
QUICK = block("update", min_healthy_time="0s")
# The API gives these, and the stock command line drops them.
ADDED = re.compile(r"^/SharedResources/|/FailedTGAllocs/g/Detail$")


def run(cluster: Cluster, binary: str, line: str, stdin: str = "", code: int = 0) -> str:
    done = cluster.cli(*shlex.split(line), binary=binary, stdin=stdin)
    assert done.returncode == code, f"{binary} {line}: {done.stdout}{done.stderr}"
    return done.stdout + done.stderr if code else done.stdout


@pytest.fixture(params=[NOMAD, DECAMP], ids=["stock", "own"])
def cli(request, shared_cluster):
    with Terminal(shared_cluster):
        yield lambda *args, **more: run(shared_cluster, request.param, *args, **more)


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """All but the empty ones, which the stock command adds for every member that it knows of."""
    if isinstance(value, dict | list):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(member, f"{path}/{key}")
    elif value and value != "0001-01-01T00:00:00Z":
        yield path, value


def release(word: str, update: str = QUICK, name: str = "app") -> str:
    return jobs.shell(name, f"echo {word}; {IDLE}", group=update)


def test_reads_give_the_same_json(shared_cluster):
    cluster = shared_cluster
    with Terminal(cluster):
        cluster.submit(jobs.web("shop", 2))
        alloc = cluster.await_healthy("shop", 2)[0]
        run(cluster, DECAMP, "namespace apply -description 'The team' ours")
        cluster.submit(jobs.shell("done", "true", kind="batch", job='namespace = "ours"'))
        done = "/v1/job/done?namespace=ours"
        eventually(lambda: cluster.api.get(done)["Status"] == "dead", "it ends")
        huge = jobs.shell("huge", kind="batch", memory_mb=10**6)
        run(cluster, DECAMP, "job run -", huge, code=2)
        cluster.api.put("/v1/var/app/db", {"Items": {"user": "bo"}})
        differences = []
        for line in [
            f"alloc status -json {alloc['ID']}",
            """node status -json -filter 'Name == "c2"'""",
            "node pool list -json",
            "eval list -json -job huge -status blocked",
            "job inspect shop",
            "job inspect -json shop",
            "job history -json shop",
            "job deployments -json shop",
            "job deployments -latest -json shop",
            "job allocs -json shop",
            "job allocs -json -namespace ours done",
            "service info -json shop",
            "service list -json",
            "var list -out json app/",
            "var get -out json app/db",
        ]:
            stock, own = (set(leaves(json.loads(run(cluster, it, line)))) for it in (NOMAD, DECAMP))
            assert stock, line
            differences += [f"{line}: only stock has {it}" for it in sorted(stock - own)]
            added = (it for it in sorted(own - stock) if not ADDED.search(it[0]))
            differences += [f"{line}: only ours has {it}" for it in added]
        assert not differences, "\n".join(differences)


def test_a_job_is_run_shown_reverted_and_stopped(cli, shared_cluster):
    cli("job run -", jobs.web("site", group=QUICK))
    (alloc,) = shared_cluster.await_healthy("site", 1)
    short = alloc["ID"][:8]
    assert "site" in cli("job status") and short in cli("job status si")
    assert "site" in cli("job status -namespace *")
    assert alloc["ID"] in cli(f"alloc status -verbose -stats {short}")
    assert "kernel.name" in cli(f"node status -verbose {alloc['NodeID'][:8]}")
    eventually(lambda: "success" in cli(f"alloc checks {short}"), "the check passes")
    assert "site" in cli("service list") and "127.0.0.1:" in cli("service info site")
    inspected = cli("job inspect site")
    cli("job plan -json -", inspected)
    cli("job run -json -", inspected)
    cli("job run -", release("v1", name="site"))
    assert "echo v1" in cli("job history -p site")
    index = shared_cluster.api.get("/v1/job/site")["JobModifyIndex"]
    for code in 0, 1:
        cli(f"job run -detach -check-index {index} -", release("v2", name="site"), code)
    cli("job revert site 0")
    cli("job revert site 7", code=1)
    cli("job scale site g 2")
    cli("job stop site")
    assert "dead (stopped)" in cli("job status site")
    cli("job stop -purge site")
    assert "site" in cli("job status site", code=1)


def test_a_deployment_is_promoted_and_followed_and_one_that_fails_is_an_error(cli):
    update = block("update", canary=1, min_healthy_time="0s")
    cli("job run -", release("v0", update))
    cli("job run -detach -", release("v1", update))

    def ready() -> Any:
        latest = json.loads(cli("job deployments -latest -json app"))
        return latest["JobVersion"] == 1 and latest["TaskGroups"]["g"]["HealthyAllocs"] and latest

    deployment = eventually(ready, "the canary is healthy")["ID"]
    assert "requires manual promotion" in cli(f"deployment status {deployment[:8]}")
    cli(f"deployment promote {deployment[:8]}")
    assert "successful" in cli(f"deployment status -monitor {deployment}")
    brief = block("update", min_healthy_time="1s", healthy_deadline="2s", progress_deadline="3s")
    cli("job run -", jobs.shell("app", "exit 1", group=brief), code=1)


def test_a_dispatch_takes_several_keys_and_may_need_a_payload(cli, shared_cluster):
    terms = block("parameterized", payload="required", meta_required=["to"], meta_optional=["cc"])
    cli("job run -", jobs.shell("mail", "true", kind="batch", job=terms))
    child = fields(cli("job dispatch -meta to=bo -meta cc=cy mail -", "bye"))["Dispatched Job ID"]
    assert shared_cluster.api.get(f"/v1/job/{child}")["Meta"] == {"to": "bo", "cc": "cy"}
    assert "payload" in cli("job dispatch -meta to=bo mail", code=1).lower()


def test_a_wrong_job_is_refused(cli):
    for command in "job validate -", "job run -":
        cli(command, 'job "a" {', code=1)
        cli(command, jobs.shell("a", count=-1), code=1)


def test_variables_of_a_job_file_come_from_flags_files_and_the_environment(
    cli, shared_cluster, tmp_path
):
    declared = "".join(f'variable "{name}" {{}}\n' for name in "abc")
    hcl = declared + jobs.shell("vars", count=0, job=block("meta", all="${var.a}${var.b}${var.c}"))
    (tmp_path / "vars.hcl").write_text('b = "2"\n')
    (tmp_path / "job.hcl").write_text(hcl)
    cli("job run -detach -", hcl, code=1)
    with patch.dict(os.environ, NOMAD_VAR_c="3"):
        cli(f"job run -detach -var a=1 -var-file {tmp_path}/vars.hcl {tmp_path}/job.hcl")
    assert shared_cluster.api.get("/v1/job/vars")["Meta"] == {"all": "123"}


def test_files_commands_and_signals_with_the_defaults(cli, shared_cluster):
    shared_cluster.submit(release("up; trap 'echo reload' HUP; seq 3 > local/a", name="pet"))
    alloc = shared_cluster.await_healthy("pet", 1)[0]["ID"][:8]
    assert "alloc/" in cli(f"alloc fs {alloc}")
    eventually(lambda: "6 B" in cli(f"alloc fs {alloc} t/local"), "the file is written")
    assert "no such file" in cli(f"alloc fs {alloc} t/local/b", code=1).lower()
    assert cli(f"alloc exec -task t {alloc} /bin/sh -c cat", "in\n") == "in\n"
    cli(f"alloc signal -s SIGHUP {alloc}")
    eventually(lambda: cli("alloc logs -job pet") == "up\nreload\n", "the signal arrives")
    cli(f"alloc restart {alloc}")
    eventually(lambda: cli(f"alloc logs {alloc} t") == "up\nreload\nup\n", "it starts again")


def test_a_namespace_comes_from_its_flag_or_the_environment(cli):
    assert "team" in cli("job run -namespace team -", release("v0"), code=1)
    cli("namespace apply -description 'The team' team")
    cli("job run -namespace team -", release("v0"))
    cli("job status app", code=1)
    with patch.dict(os.environ, NOMAD_NAMESPACE="team"):
        assert "running" in cli("job status app")
    cli("job stop -namespace team app")
    cli("job stop -purge -namespace team app")
    eventually(lambda: "team" in cli("namespace delete team"), "it is deleted")


def test_a_drain_is_followed_to_its_end(cli, shared_cluster):
    shared_cluster.submit(jobs.service("moved"))
    node = shared_cluster.await_healthy("moved", 1)[0]["NodeID"]
    cli(f"node drain -enable -yes {node}")
    assert shared_cluster.await_healthy("moved", 1)[0]["NodeID"] != node
    cli(f"node eligibility -enable {node}")


def test_the_scheduler_is_told_to_preempt(cli, shared_cluster):
    for wanted in True, False:
        cli(f"operator scheduler set-config -preempt-service-scheduler={json.dumps(wanted)}")
        config = shared_cluster.api.get("/v1/operator/scheduler/configuration")["SchedulerConfig"]
        assert config["PreemptionConfig"]["ServiceSchedulerEnabled"] is wanted
