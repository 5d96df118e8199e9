"""Plans, versions and scaling, by the stock command line and by Decamp's. Decamp only."""

import json
import os
from typing import Any

import pytest

import jobs
from cluster import NOMAD, Cluster, eventually
from terminal import block, extra_task

DECAMP = os.environ.get("AGENT", "nomad")
pytestmark = pytest.mark.skipif(DECAMP == "nomad", reason="Decamp only")

QUICK = block("update", min_healthy_time="0s")
BOUNDS = "scaling {\nmin = 1\nmax = 3\n" + block("policy", cooldown="1m") + "}\n"


def release(name: str, word: str, count: int = 1, group: str = QUICK) -> str:
    return jobs.shell(name, f"echo {word}; exec sleep 3600", count, group=group)


class Commands:
    def __init__(self, cluster: Cluster, binary: str) -> None:
        self.cluster, self.binary = cluster, binary

    def __call__(self, words: str, stdin: str = "", code: int = 0) -> str:
        done = self.cluster.cli(*words.split(), binary=self.binary, stdin=stdin)
        assert done.returncode == code, done.stdout + done.stderr
        return str(done.stdout + done.stderr if code else done.stdout)

    def name(self, stem: str) -> str:
        """The two command lines share a cluster."""
        return f"{stem}-{'stock' if self.binary == NOMAD else 'own'}"


@pytest.fixture(params=[NOMAD, DECAMP], ids=["stock", "own"])
def cli(request, shared_cluster):
    return Commands(shared_cluster, request.param)


@pytest.fixture
def own(shared_cluster):
    return Commands(shared_cluster, DECAMP)


def said(value: Any) -> Any:
    """Without empty members, which the stock command adds for all that it knows of."""
    if isinstance(value, dict):
        return {key: kept for key, member in value.items() if (kept := said(member))}
    return [said(item) for item in value] if isinstance(value, list) else value


def numbers(cluster: Cluster, name: str) -> list[int]:
    return [job["Version"] for job in cluster.api.get(f"/v1/job/{name}/versions")["Versions"]]


def test_plan_exits_by_what_would_change_and_changes_nothing(cli):
    name = cli.name("plan")
    assert '+ Job: "' in cli("job plan -", release(name, "a"), code=1)
    assert cli.cluster.api.request("GET", f"/v1/job/{name}").status == 404
    cli("job run -check-index 0 -", release(name, "a", 2))
    assert "(2 ignore)" in cli("plan -", release(name, "a", 2))
    fewer = cli("job plan -verbose -", release(name, "a"), code=1)
    assert 'Count: "2" => "1" (forces destroy)' in fewer and "1 destroy" in fewer
    changed = cli("job plan -", release(name, "b", 2), code=1)
    assert "(1 create/destroy update, 1 ignore)" in changed
    assert 'Task: "t" (forces create/destroy update)' in changed
    canary = block("update", canary=1, min_healthy_time="0s")
    assert "(1 canary, 2 ignore)" in cli("job plan -", release(name, "b", 2, canary), code=1)
    assert "Task Group" not in cli("job plan -diff=false -", release(name, "b", 2), code=1)
    more = release(name, "a", 2, QUICK + extra_task("more", "true"))
    assert 'Task: "more"' in cli("job plan -", more, code=1)
    cli("job plan -", release(name, "a", -1), code=255)
    cli("job plan -misspelt -", code=255)
    cli("job run -check-index 1 -", release(name, "b"), code=1)
    assert numbers(cli.cluster, name) == [0]


def test_a_job_without_room_says_why_in_its_plan_and_its_run(cli):
    hcl = jobs.shell(cli.name("huge"), kind="batch", memory_mb=900_000)
    for command, code in ("job plan -", 1), ("job run -", 2):
        assert 'Dimension "memory" exhausted' in cli(command, hcl, code)
    cli(f"job stop -purge {cli.name('huge')}")


def test_the_plan_of_a_periodic_job_names_its_next_launch(cli):
    hcl = jobs.shell("nightly", kind="batch", job=block("periodic", crons=["@daily"]))
    assert "next periodic launch" in cli("job plan -", hcl)


def test_a_tagged_version_outlives_the_history_and_can_be_reverted_to(cli):
    name = cli.name("tagged")
    for word in range(9):
        cli("job run -detach -", release(name, f"v{word}", 0))
        if word == 0:
            cli(f"job tag apply -name golden -description first {name}")
    assert numbers(cli.cluster, name) == [8, 7, 6, 5, 4, 3, 0]
    assert "already exists" in cli(f"job tag apply -name golden -version 8 {name}", code=1)
    history = cli(f"job history -p -diff-tag golden -version 8 {name}")
    assert '"echo v0; exec sleep 3600" => "echo v8;' in history
    assert "first" in cli(f"job history {name}")
    cli(f"job revert -detach {name} golden")
    assert cli(f"job inspect -hcl {name}").strip() == release(name, "v0", 0).strip()
    for version in "9", "1", "silver":
        cli(f"job revert {name} {version}", code=1)

    cli(f"job stop {name}")
    cli("system gc")
    assert 0 in numbers(cli.cluster, name)
    cli(f"job tag unset -name golden {name}")
    cli(f"job tag unset -name golden {name}", code=1)
    cli("system gc")
    assert cli.cluster.api.request("GET", f"/v1/job/{name}").status == 404


def test_scale_stop_and_start_keep_the_policy_in_step(cli):
    name, api = cli.name("scaled"), cli.cluster.api
    cli("job run -", release(name, "a", group=QUICK + BOUNDS))
    (policy,) = api.get(f"/v1/scaling/policies?job={name}")
    cli(f"job scale {name} 2")
    assert "maximum" in cli(f"job scale {name} g 4", code=1)
    assert "minimum" in cli(f"job scale {name} 0", code=1)
    cli(f"job scale {name} nobody 1", code=1)
    cli(f"job scale -check-index 1 {name} 1", code=1)
    assert cli(f"job scaling-events {name}").splitlines()[1].split()[:3] == ["g", "2", "1"]
    assert api.get(f"/v1/scaling/policies?job={name}") == [policy]
    assert "cooldown" in cli(f"scaling policy info {policy['ID'][:8]}")

    cli(f"job start {name}", code=1)
    cli(f"job stop {name}")
    assert not api.get(f"/v1/scaling/policy/{policy['ID']}")["Enabled"]
    cli(f"job start {name}")
    assert api.get(f"/v1/scaling/policy/{policy['ID']}")["Enabled"]
    assert api.get(f"/v1/job/{name}/scale")["TaskGroups"]["g"]["Healthy"] == 2
    cli("job run -preserve-counts -", release(name, "a", group=QUICK + BOUNDS))
    assert api.get(f"/v1/job/{name}")["TaskGroups"][0]["Count"] == 2
    cli(f"job stop -purge {name}")
    assert api.get(f"/v1/scaling/policies?job={name}") == []


def test_both_command_lines_print_the_same_json(own):
    stock = Commands(own.cluster, NOMAD)
    for word in "ab":
        own("job run -", release("same", word, group=QUICK + BOUNDS))
    own.cluster.await_healthy("same", 1)
    own("job tag apply -name live same")
    (policy,) = own.cluster.api.get("/v1/scaling/policies?job=same")
    commands = f"""job inspect same
        job inspect -json -version 0 same
        job history -json same
        job history -json -version 1 same
        job allocs -json -all same
        job deployments -json same
        job deployments -json -latest same
        scaling policy list -json -job same -type horizontal
        scaling policy info -json {policy["ID"][:8]}"""
    for command in commands.splitlines():
        assert said(json.loads(own(command))) == said(json.loads(stock(command))), command
    own("job run -json -", own("inspect same"))
    own("job run -json -", stock("inspect same"))
    assert numbers(own.cluster, "same") == [1, 0]


def test_an_autoscaler_is_refused_what_nomad_refuses(own):
    api = own.cluster.api

    def scale(**body: object) -> Any:
        return api.request("POST", "/v1/job/auto/scale", {"Target": {"Group": "g"}, **body})

    own("job run -", release("auto", "a", group=QUICK + BOUNDS))
    assert [scale(Count=-1).status, scale(Count=2, Error=True).status] == [400, 400]
    assert scale(Count=60_000, PolicyOverride=True).status == 400
    assert scale(Message="x" * 20_000).status == 400
    for n in range(22):
        assert scale(Error=True, Message=str(n), Meta={"n": n}).json()["EvalID"] == ""
    events = api.get("/v1/job/auto/scale")["TaskGroups"]["g"]["Events"]
    assert [event["Meta"]["n"] for event in events] == list(range(21, 1, -1))
    assert numbers(own.cluster, "auto") == [0]

    own("job run -detach -", release("auto", "b", group=block("update", canary=1) + BOUNDS))
    eventually(lambda: api.get("/v1/job/auto/deployment")["JobVersion"] == 1, "it deploys")
    assert scale(Count=2).status == 400
    assert "active deployment" in own("job scale auto 2", code=1)
    own("job stop -purge auto")
    assert scale(Count=2).status == 404
    assert "maximum" in own("job validate -", release("auto", "a", 4, BOUNDS), code=1)


def test_the_source_is_kept_with_its_variables_unless_it_is_too_large(own):
    api, hcl = own.cluster.api, 'variable "word" {}\n' + release("kept", "${var.word}", 0)
    own("job run -detach -var word=hello -", hcl)
    kept = api.get("/v1/job/kept/submission?version=0")
    assert (kept["Source"], kept["VariableFlags"]) == (hcl, {"word": "hello"})
    own("job run -detach -var word=bye -", hcl + "# padding\n" * 101_000)
    assert api.request("GET", "/v1/job/kept/submission?version=1").status == 404

    api.request("POST", "/v1/job/kept/stable", {"JobVersion": 1, "Stable": True})
    assert api.get("/v1/job/kept")["Stable"]
    stale = {"JobVersion": 0, "EnforcePriorVersion": 5}
    assert api.request("POST", "/v1/job/kept/revert", stale).status == 400


def test_init_writes_a_valid_job_and_overwrites_nothing(own, tmp_path):
    path = tmp_path / "example.nomad.hcl"
    own(f"job init -short {path}")
    assert "#" not in path.read_text()
    own(f"validate {path}")
    own(f"job init {path}", code=1)


def test_a_plan_counts_a_system_jobs_nodes_and_resources_can_be_preserved(own):
    def agent(word: str, memory_mb: int = 16) -> str:
        return jobs.shell(
            "agent", f"echo {word}; exec sleep 3600", 1, "system", memory_mb=memory_mb
        )

    assert "(2 create)" in own("job plan -", agent("a"), code=1)
    own("job run -", agent("a"))
    assert "(1 create/destroy update, 1 ignore)" in own("job plan -", agent("b"), code=1)
    own("job scale agent 2", code=1)
    own("job run -preserve-resources -", agent("a", 32))
    assert numbers(own.cluster, "agent") == [0]


def test_a_plan_names_what_it_would_preempt(own):
    own("operator scheduler set-config -preempt-service-scheduler=true")
    own("job run -", jobs.shell("low", count=2, job="priority = 10", group=QUICK, memory_mb=10_000))
    high = jobs.shell("high", job="priority = 90", memory_mb=10_000)
    for cli in own, Commands(own.cluster, NOMAD):
        assert " low " in cli("job plan -", high, code=1).split("Preemptions:")[1]
    assert len(own.cluster.running("low")) == 2


def test_sources_tags_and_scaling_survive_a_snapshot(own, tmp_path):
    own("job run -", release("saved", "a", group=QUICK + BOUNDS))
    own("job tag apply -name first saved")
    own("job scale saved 2")
    views = "job inspect -hcl saved", "job history saved", "job scaling-events saved"
    before = [own(view) for view in views]
    own(f"operator snapshot save {tmp_path}/state")
    own("job stop -purge saved")
    own(f"operator snapshot restore {tmp_path}/state")
    assert [own(view) for view in views] == before
    assert len(own.cluster.api.get("/v1/scaling/policies?job=saved")) == 1
