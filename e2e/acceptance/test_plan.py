"""What a plan says of several nodes, outages, deadlines and bad input."""

import json

import pytest

import jobs
from cluster import AGENT, SECOND, eventually
from cluster_fixtures import fresh_cluster

pytestmark = pytest.mark.beyond
STICKY = "ephemeral_disk {\n sticky = true\n migrate = true\n}\n"


@pytest.fixture(scope="module")
def loaded():
    """Work of every kind on a first client, and two empty ones. A plan leaves it as it is."""
    for cluster in fresh_cluster():
        cluster.start_servers()
        cluster.start_clients(1)
        cluster.submit(jobs.service("api", 3, min_healthy="20s"))
        cluster.submit(jobs.service("solo"))
        cluster.submit(jobs.shell("cache", group=jobs.pace() + STICKY))
        cluster.submit(jobs.shell("report", kind="batch"))
        cluster.submit(jobs.shell("logs", kind="system"))
        for name, count in [("api", 3), ("solo", 1), ("cache", 1)]:
            cluster.await_healthy(name, count)
        eventually(lambda c=cluster: c.running("report") and c.running("logs"), "all jobs run")
        cluster.start_clients(2)
        yield cluster


def plan(cluster, *clients, deadline=3600 * SECOND, meta=None, ignore_system=False):
    spec = {"Deadline": deadline, "IgnoreSystemJobs": ignore_system}
    body = {"NodeIDs": [c.node_id for c in clients], "DrainSpec": spec, "Meta": meta}
    return cluster.api.put("/v1/drain/plan", body)


def of(planned, job, member):
    return [a[member] for a in planned["Allocations"] if a["JobID"] == job]


def test_nothing_is_planned_onto_a_node_that_goes_too(loaded):
    old, other, rest = loaded.clients
    planned = plan(loaded, old, other)
    assert planned["Feasible"] is True
    assert {a["ToNodeID"] for a in planned["Allocations"]} == {rest.node_id, ""}
    assert of(planned, "api", "Step") == [1, 2, 3]
    assert of(planned, "report", "Action") == ["wait"]
    assert set(of(planned, "logs", "Action")) == {"stop"}
    assert planned["EstimatedDuration"] == 63 * SECOND
    assert of(plan(loaded, old, ignore_system=True), "logs", "Action") == ["stay"]


def test_with_no_node_left_the_deadline_would_cause_an_outage(loaded):
    planned = plan(loaded, *loaded.clients)
    assert planned["Feasible"] is False
    assert of(planned, "api", "Action") == ["blocked"] * 3
    assert of(planned, "api", "Outage") == [True] * 3
    assert of(plan(loaded, *loaded.clients, deadline=0), "api", "Outage") == [False] * 3

    classic = plan(loaded, *loaded.clients, meta={"strategy": "classic"})
    assert of(classic, "solo", "Action") == ["stop"]
    assert "nowhere to go: " in of(classic, "solo", "Detail")[0]


def test_an_outage_comes_with_its_remedy(loaded):
    safe = plan(loaded, loaded.clients[0])
    assert (of(safe, "solo", "Outage"), of(safe, "api", "Outage")) == ([True], [False] * 3)
    assert "strategy=surge" in of(safe, "solo", "Detail")[0]
    assert "strategy=surge" not in of(safe, "cache", "Detail")[0]

    surge = plan(loaded, loaded.clients[0], meta={"strategy": "surge"})
    assert (of(surge, "solo", "Strategy"), of(surge, "solo", "Outage")) == (["surge"], [False])
    assert (of(surge, "cache", "Strategy"), of(surge, "cache", "Outage")) == (["safe"], [True])
    assert "ephemeral disk" in of(surge, "cache", "Detail")[0]


def test_a_deadline_that_is_too_short_is_not_feasible(loaded):
    planned = plan(loaded, loaded.clients[0], deadline=30 * SECOND)
    assert planned["Feasible"] is False
    assert ["deadline" in detail for detail in of(planned, "api", "Detail")] == [False, False, True]


def test_force_moves_everything_at_once(loaded):
    planned = plan(loaded, loaded.clients[0], deadline=-1)
    assert (of(planned, "api", "Step"), of(planned, "api", "Outage")) == ([1] * 3, [True] * 3)
    assert of(planned, "report", "Action") == ["stop"]


def test_the_command_shows_the_plan(loaded):
    old = loaded.clients[0]
    shown = loaded.cli("node", "drain", "-plan", old.node_id[:8], binary=AGENT)
    assert shown.returncode == 0, shown.stderr
    assert "5 allocations in 3 waves" in shown.stdout
    assert "solo.g: to avoid the outage" in shown.stdout

    flags = ["-plan", "-json", "-deadline", "30s", "-filter", f'Name == "{old.name}"']
    short = loaded.cli("node", "drain", *flags, binary=AGENT)
    assert (short.returncode, json.loads(short.stdout)["Feasible"]) == (2, False)
    assert loaded.node(old)["SchedulingEligibility"] == "eligible"


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ({}, "NodeIDs"),
        ({"NodeIDs": ["00000000-0000-0000-0000-000000000001"]}, "not found"),
        ({"Filter": 'Name == "nobody"'}, "no node matches"),
        ({"Filter": 'Name != ""', "Meta": {"strategy": "hasty"}}, "safe, surge, classic"),
    ],
)
def test_bad_input_is_refused_with_its_cause(loaded, body, complaint):
    reply = loaded.api.request("PUT", "/v1/drain/plan", {"DrainSpec": {}, **body})
    assert (reply.status // 100, complaint in reply.text) == (4, True)
