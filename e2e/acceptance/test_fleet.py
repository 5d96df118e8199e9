"""Draining several nodes, rebalancing, and steering deployments. Decamp only."""

import json
from collections import Counter
from collections.abc import Iterator

import pytest

import jobs
from cluster import AGENT, IS_NOMAD, Agent, Cluster, eventually
from cluster_fixtures import fresh_cluster

pytestmark = pytest.mark.skipif(IS_NOMAD, reason="Decamp only")

RACK_A = 'Meta.rack == "a"'


@pytest.fixture(scope="module")
def racks() -> Iterator[Cluster]:
    """c1 and c2 in rack a, and the smaller c3 in rack b."""
    for cluster in fresh_cluster():
        cluster.start_servers()
        cluster.start_clients(2, client='meta { rack = "a" }')
        cluster.start_clients(1, client='meta { rack = "b" }', memory_mb=1000)
        yield cluster


@pytest.fixture
def fleet(racks: Cluster) -> Iterator[Cluster]:
    yield racks
    for job in racks.api.get("/v1/jobs"):
        racks.api.call("DELETE", f"/v1/job/{job['ID']}?purge=true")
    for client in racks.clients:
        racks.api.put(f"/v1/node/{client.node_id}/drain", {"MarkEligible": True})


def decamp(cluster: Cluster, words: str, *more: str, code: int = 0, stdin: str = "") -> str:
    done = cluster.cli(*words.split(), *more, binary=AGENT, stdin=stdin)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


def run_avoiding(cluster: Cluster, avoided: Agent, name: str, hcl: str, count: int) -> None:
    decamp(cluster, "node eligibility -disable", avoided.node_id)
    cluster.submit(hcl)
    cluster.await_healthy(name, count)
    decamp(cluster, "node eligibility -enable", avoided.node_id)


def placement(cluster: Cluster, job: str) -> Counter[str]:
    return Counter(alloc["NodeName"] for alloc in cluster.healthy(job))


def eligible(cluster: Cluster) -> set[str]:
    nodes = cluster.api.get("/v1/nodes")
    return {node["Name"] for node in nodes if node["SchedulingEligibility"] == "eligible"}


def test_a_rack_drains_as_one_and_each_allocation_moves_once(fleet):
    c1, c2, c3 = fleet.clients
    run_avoiding(fleet, c3, "rack", jobs.service("rack", 4, 2, "300ms"), 4)

    asked = decamp(fleet, "node drain -enable -filter", RACK_A, stdin="n\n", code=1)
    assert "c1" in asked and "c2" in asked and len(eligible(fleet)) == 3

    told = decamp(fleet, "node drain -enable -yes -meta strategy=surge -filter", RACK_A)
    assert told.count("Drain complete") == 2 and told.count("running -> complete") == 4
    assert "rack.g waits on replacement_health" in told
    assert placement(fleet, "rack") == {"c3": 4} and len(fleet.allocs("rack")) == 8
    assert len({fleet.node(c)["LastDrain"]["StartedAt"] for c in (c1, c2)}) == 1

    reports = json.loads(decamp(fleet, "node drain -status -json", c1.node_id, c2.node_id))
    assert [report["Status"] for report in reports] == ["complete", "complete"]
    decamp(fleet, "node drain -disable", c1.node_id, c2.node_id)
    assert len(eligible(fleet)) == 3


def test_bad_input_touches_no_node(fleet):
    known, unknown = fleet.clients[0].node_id, "00000000-0000-0000-0000-000000000001"
    for body, status, cause in [
        ({"NodeIDs": [known, unknown]}, 404, unknown),
        ({"NodeIDs": [known, "c2"]}, 400, "c2"),
        ({"NodeIDs": [known], "Meta": {"strategy": "fast"}}, 400, "surge"),
        ({"NodeIDs": [known], "DrainSpec": None}, 400, "DrainSpec"),
        ({"NodeIDs": [known], "Filter": RACK_A}, 400, "not both"),
        ({"Filter": 'Name == "nobody"'}, 400, "no node matches"),
        ({"Filter": "Name =="}, 400, "filter"),
        ({}, 400, "NodeIDs"),
    ]:
        reply = fleet.api.request("PUT", "/v1/drain", {"DrainSpec": {}, **body})
        assert reply.status == status and cause in reply.text, (body, reply.text)
    decamp(fleet, "node drain -enable", known, unknown, code=1)
    assert len(eligible(fleet)) == 3


def test_a_lack_of_room_is_one_event_and_the_worst_outcome_is_the_exit_code(fleet):
    c1, c2, _ = fleet.clients
    run_avoiding(fleet, c2, "big", jobs.shell("big", group=jobs.pace(), memory_mb=2000), 1)

    def events():
        return [e for e in fleet.node(c1)["Events"] if "big.g waits on capacity" in e["Message"]]

    reply = fleet.api.put("/v1/drain", {"Filter": RACK_A, "DrainSpec": {}})
    assert set(reply["NodeIDs"]) == {c1.node_id, c2.node_id}
    eventually(events, "the node tells of the lack of room")
    decamp(fleet, "job eval -detach big")
    told = decamp(fleet, "node drain -enable -deadline 1s", c1.node_id, c2.node_id, code=3)
    assert told.count("waits on capacity") == 1 and len(events()) == 1


@pytest.mark.parametrize("strategy", ["safe", "surge"])
@pytest.mark.parametrize(
    ("preference", "on_c3"),
    [
        ('spread {\n attribute = "${meta.rack}"\n}', 2),
        ('affinity {\n attribute = "${meta.rack}"\n value = "b"\n weight = 100\n}', 4),
    ],
    ids=["spread", "affinity"],
)
def test_a_rebalance_makes_the_planned_moves_and_no_more(fleet, strategy, preference, on_c3):
    name = f"{strategy}{on_c3}"
    hcl = jobs.shell(name, count=4, job=preference, group=jobs.pace())
    run_avoiding(fleet, fleet.clients[2], name, hcl, 4)

    command = f"job rebalance -meta strategy={strategy} {name}"
    plan = json.loads(decamp(fleet, command, "-plan", "-json"))
    assert [(m["ToNodeName"], m["Strategy"]) for m in plan["Moves"]] == [("c3", strategy)] * on_c3
    assert not plan["Running"] and len(fleet.allocs(name)) == 4

    assert "is rebalanced" in decamp(fleet, command)
    assert placement(fleet, name)["c3"] == on_c3 and placement(fleet, name).total() == 4
    assert "no move would improve" in decamp(fleet, command)
    assert len(fleet.allocs(name)) == 4 + on_c3


def test_a_rebalance_says_what_it_waits_on_and_can_be_cancelled(fleet):
    spread = 'spread {\n attribute = "${meta.rack}"\n}'
    hcl = jobs.shell("slow", count=4, job=spread, group=jobs.pace(min_healthy="30s"))
    run_avoiding(fleet, fleet.clients[2], "slow", hcl, 4)
    route = "/v1/job/slow/rebalance"

    decamp(fleet, "job rebalance -detach -meta strategy=surge slow")
    eventually(lambda: "not yet healthy" in fleet.api.get(route)["Moves"][0]["Detail"], "a reason")
    decamp(fleet, "job rebalance -cancel slow")
    eventually(lambda: all(a["NodeName"] != "c3" for a in fleet.running("slow")), "the spare stops")
    assert not fleet.api.get(route)["Running"] and len(fleet.healthy("slow")) == 4
    assert "not being rebalanced" in decamp(fleet, "job rebalance -cancel slow", code=1)
    assert "surge" in decamp(fleet, "job rebalance -meta strategy=fast slow", code=1)

    fleet.submit(jobs.service("plain"))
    fleet.await_healthy("plain", 1)
    assert "no spread or affinity" in decamp(fleet, "job rebalance plain")


def test_deployments_are_listed_paused_promoted_and_failed(fleet):
    update = 'update {\n canary = 1\n auto_revert = true\n min_healthy_time = "0s"\n}'

    def submit(version):
        fleet.submit(jobs.shell("app", f"exec sleep 360{version}", group=update))

        def healthy():
            latest = fleet.api.get("/v1/job/app/deployment")
            is_new = latest and latest["JobVersion"] == version
            return is_new and latest["TaskGroups"]["g"]["HealthyAllocs"] and latest["ID"][:8]

        return eventually(healthy, f"version {version} has a healthy allocation")

    decamp(fleet, "deployment status -monitor", submit(0))
    second = submit(1)
    assert second in decamp(fleet, "deployment list")
    assert "deployment in progress" in decamp(fleet, "job rebalance app", code=1)
    decamp(fleet, "deployment pause", second)
    assert json.loads(decamp(fleet, "deployment status -json", second))["Status"] == "paused"
    decamp(fleet, "deployment resume -detach", second)
    assert "Canaries" in decamp(fleet, "deployment status", second)
    decamp(fleet, "deployment promote -group g", second)
    assert "successful" in decamp(fleet, "deployment status -monitor", second)

    third = submit(2)
    decamp(fleet, "job promote -detach app")
    decamp(fleet, "deployment status -monitor", third)
    assert "Auto-reverted to job version 2" in decamp(fleet, "deployment fail", submit(3))
    assert "has ended" in decamp(fleet, "deployment pause", second, code=1)
