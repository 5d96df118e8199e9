"""Events, metrics, search and node metadata, and their commands in both command lines.

Decamp only: these check its messages, statuses and limits too.
"""

import json
import os
import shlex
import signal
import subprocess
import urllib.request
from itertools import islice
from urllib.parse import urlencode

import pytest

import jobs
from cluster import NOMAD, eventually
from terminal import block, ids
from test_parity import leaves

DECAMP = os.environ.get("AGENT", "nomad")
pytestmark = pytest.mark.skipif(DECAMP == "nomad", reason="Decamp only")


def run(cluster, line, binary=DECAMP, code=0, stdin=""):
    done = cluster.cli(*shlex.split(line), binary=binary, stdin=stdin)
    assert done.returncode == code, f"{binary} {line}: {done.stdout}{done.stderr}"
    return done.stdout


def both(cluster, line, code=0):
    return [run(cluster, line, binary, code) for binary in (NOMAD, DECAMP)]


def agree(stock, own):
    """The stock command line adds empty members, and drops those that it does not know."""
    if isinstance(stock, dict) and isinstance(own, dict):
        return all(agree(member, own.get(key)) for key, member in stock.items())
    if isinstance(stock, list) and isinstance(own, list):
        return len(stock) == len(own) and all(map(agree, stock, own))
    return stock == own or not (any(leaves(stock)) or own)


def same_json(cluster, line):
    stock, own = map(json.loads, both(cluster, line))
    assert agree(stock, own), f"{stock}\n{own}"
    return own


def events(agent, query, until):
    seen = []
    with urllib.request.urlopen(f"{agent.address}/v1/event/stream?{query}", timeout=20) as stream:
        for line in islice(stream, 200):
            seen += json.loads(line).get("Events", [])
            if any(map(until, seen)):
                return seen
    raise AssertionError(f"the awaited event is not among {seen}")


def gauge(agent, name, **labels):
    gauges = agent.get("/v1/metrics")["Gauges"]
    named = (it for it in gauges if it["Name"] == name)
    return [it["Value"] for it in named if labels.items() <= it["Labels"].items()]


# Scenarios that shape their own cluster come first, before the shared one starts.


def test_a_stuck_drain_shows_in_metrics_and_events(cluster):
    cluster.start_servers(top=block("telemetry", prometheus_metrics=True))
    (client,) = cluster.start_clients()
    api, node = cluster.api, client.node_id
    cluster.submit(jobs.service("app", 1))
    cluster.await_healthy("app", 1)
    run(cluster, f"node drain -enable -yes -detach {node}")
    waiting = "decamp.drain.waiting_allocations"
    eventually(lambda: gauge(api, waiting, reason="capacity") == [1], "it waits for room")
    assert gauge(api, "decamp.drain.stuck_allocations", node_id=node) == [1]
    for text in both(cluster, "operator metrics -format prometheus"):
        assert "# TYPE decamp_nodes_draining gauge\n" in text
    assert client.request("GET", "/v1/metrics?format=prometheus").status == 415
    assert not gauge(client, "nomad.client.host.memory.total")

    run(cluster, f"node drain -disable -yes {node}")
    assert gauge(api, "decamp.drain.last_outcome_nodes", outcome="canceled") == [1]
    api.put(f"/v1/node/{node}/eligibility", {"Eligibility": "ineligible"})
    seen = events(client, f"topic=Node:{node}", lambda it: it["Type"] == "NodeEligibility")
    assert seen[0]["Type"] == "NodeRegistration"
    drains = [it["Payload"]["Node"]["Drain"] for it in seen if it["Type"] == "NodeDrain"]
    assert (drains[0], drains[-1]) == (True, False)
    eventually(lambda: gauge(api, "decamp.server.event_streams") == [0], "the stream has ended")


def test_every_agent_streams_the_same_events_and_a_stream_resumes_elsewhere(cluster):
    cluster.start_servers(3)
    (client,) = cluster.start_clients()
    leader = cluster.leader()

    def submit(name):
        return cluster.submit(jobs.shell(name, count=0, kind="batch"))["JobModifyIndex"]

    def heard(agent, start, last):
        seen = events(agent, f"topic=Job&index={start}", lambda it: it["Key"] == last)
        return [(it["Index"], it["Key"]) for it in seen if it["Type"] == "JobRegistered"]

    written = [(submit(name), name) for name in "abc"]
    for agent in [*cluster.servers, client]:
        assert heard(agent, 0, "c") == written
    with urllib.request.urlopen(f"{leader.address}/v1/event/stream", timeout=20) as stream:
        stream.readline()
        leader.stop(signal.SIGTERM)  # an open stream does not keep it alive
    cluster.leader()
    later = [(submit(name), name) for name in "de"]
    for agent in cluster.api, client:
        assert heard(agent, written[1][0] + 1, "e") == written[2:] + later


def test_node_metadata_places_work_and_outlives_a_restart(cluster):
    cluster.start_servers(server="enable_event_broker = false")
    (client,) = cluster.start_clients(client=block("meta", rack="a", spare="yes"))
    assert "enable_event_broker" in cluster.api.request("GET", "/v1/event/stream").text
    target = f"-node-id {client.node_id[:8]}"
    cluster.submit(jobs.shell("app", job=block("constraint", attribute="${meta.rack}", value="b")))
    run(cluster, f"node meta apply {target} -unset spare,other own.key=1")
    run(cluster, f"node meta apply {target} rack=b", NOMAD)
    eventually(lambda: cluster.running("app"), "the job finds its node")
    both(cluster, f"node meta apply {target} 'a b=c'", code=1)
    both(cluster, f"node meta apply {target}", code=1)
    assert client.request("PUT", "/v1/client/metadata", {"Meta": {"a": "x" * 70000}}).status == 400

    client.stop(signal.SIGTERM)
    client.start()
    eventually(lambda: client.request("GET", "/v1/agent/health").status == 200, "it is back")
    effective = {"rack": "b", "own.key": "1"}
    assert same_json(cluster, f"node meta read -json {target}") == {
        "Meta": effective,
        "Dynamic": {**effective, "spare": None},
        "Static": {"rack": "a", "spare": "yes"},
    }
    assert cluster.node(client)["Meta"] == effective


def test_services_are_listed_deleted_and_announced(shared_cluster):
    cluster = shared_cluster
    start = cluster.submit(jobs.web("shop", 2))["JobModifyIndex"]
    allocs = ids(cluster.await_healthy("shop", 2))
    assert same_json(cluster, "service list -json")[0]["Services"][0]["ServiceName"] == "shop"
    instances = same_json(cluster, "service info -json shop")
    assert {it["AllocID"] for it in instances} == allocs
    for text in both(cluster, "service info -verbose shop"):
        assert all(it["ID"] in text for it in instances)
    both(cluster, "service delete shop nothing", code=1)
    for binary, instance in zip((NOMAD, DECAMP), instances, strict=True):
        run(cluster, f"service delete shop {instance['ID']}", binary)
    assert cluster.api.get("/v1/service/shop") == []

    query = f"topic=Service:shop&topic=Deployment:shop&index={start}"
    seen = events(cluster.api, query, lambda it: it["Type"] == "ServiceDeregistration")
    assert {it["Key"] for it in seen if it["Type"] == "ServiceRegistration"} == ids(instances)
    assert {it["Topic"] for it in seen} == {"Service", "Deployment"}
    assert seen[-1]["Payload"]["Service"]["ID"] == instances[0]["ID"]
    rows = run(cluster, "node status -allocs -os").splitlines()
    assert rows[0].endswith("Running Allocs") and sum(int(it.split()[-1]) for it in rows[1:]) == 2


def test_events_keep_to_their_namespace_and_show_the_job_as_it_was(shared_cluster):
    cluster = shared_cluster
    run(cluster, "namespace apply team")
    start = cluster.submit(jobs.shell("twin", "true", kind="batch"))["JobModifyIndex"]
    run(cluster, "job run -namespace team -", stdin=jobs.shell("twin", kind="batch"))
    run(cluster, "job stop -purge -namespace team twin")
    for namespace, expected in (("team", {"team"}), ("*", {"team", "default"})):
        query = f"topic=Job:twin&namespace={namespace}&index={start}"
        seen = events(cluster.api, query, lambda it: it["Payload"].get("Deleted"))
        assert {it["Namespace"] for it in seen} == expected
        assert seen[0]["Type"] == "JobRegistered"
        assert seen[0]["Payload"]["Job"]["Status"] == "pending"
    for query in ("topic=Jobs", "index=x"):
        assert cluster.api.request("GET", f"/v1/event/stream?{query}").status == 400


def test_evaluations_are_listed_counted_and_explained(shared_cluster):
    cluster = shared_cluster
    first = cluster.submit(jobs.shell("huge", kind="batch", memory_mb=10**6))["EvalID"]
    both(cluster, f"eval status -monitor {first}", code=2)
    assert same_json(cluster, f"eval status -json {first[:8]}")["FailedTGAllocs"]
    (blocked,) = same_json(cluster, "eval list -json -job huge -status blocked")
    assert same_json(cluster, "eval list -json -job nobody") == []
    for text in both(cluster, f"eval status {first}"):
        assert "memory" in text and blocked["ID"][:8] in text
    both(cluster, "eval status 00000000", code=1)
    assert cluster.api.get("/v1/evaluations/count?job=huge")["Count"] == 2
    query = urlencode({"job": "huge", "filter": 'Status == "blocked"'})
    assert cluster.api.get(f"/v1/evaluations/count?{query}")["Count"] == 1


def test_search_by_prefix_and_by_text(shared_cluster):
    cluster, api = shared_cluster, shared_cluster.api
    for n in range(21):
        cluster.submit(jobs.shell(f"find-Me-{n:02}", count=0, kind="batch"))
    found = api.put("/v1/search", {"Prefix": "find-", "Context": "all"})
    assert (len(found["Matches"]["jobs"]), found["Truncations"]["jobs"]) == (20, True)
    found = api.put("/v1/search/fuzzy", {"Text": "me-20", "Context": "jobs"})
    assert found["Matches"] == {"jobs": [{"ID": "find-Me-20", "Scope": ["default", "find-Me-20"]}]}
    found = api.put("/v1/search?namespace=other", {"Prefix": "find-", "Context": "jobs"})
    assert found["Matches"] == {"jobs": []}
    api.put("/v1/var/find/it", {"Items": {"a": "b"}})
    found = api.put("/v1/search", {"Prefix": "find/", "Context": "all"})
    assert found["Matches"]["vars"] == ["find/it"]
    found = api.put("/v1/search/fuzzy", {"Text": "faul", "Context": "node_pools"})
    assert [it["ID"] for it in found["Matches"]["node_pools"]] == ["default"]
    node = cluster.clients[0].node_id
    assert node in run(cluster, f"status {node[:8]}", NOMAD)
    assert "find-Me-07" in run(cluster, "status find-Me-07", NOMAD)
    assert api.request("PUT", "/v1/search", {"Context": "job"}).status == 400
    assert api.request("PUT", "/v1/search/fuzzy", {"Text": "a", "Context": "all"}).status == 400


def test_the_operators_smaller_commands(shared_cluster):
    cluster = shared_cluster
    assert same_json(cluster, "agent-info -json")["stats"]["nomad"]["leader"] == "true"
    assert all("  leader = true\n" in text for text in both(cluster, "agent-info"))
    for text in both(cluster, "operator metrics -json"):
        assert "nomad.nomad.job_status.running" in {it["Name"] for it in json.loads(text)["Gauges"]}
    both(cluster, "system reconcile summaries")
    listed = same_json(cluster, """operator api -X GET -filter 'Name == "c2"' /v1/nodes""")
    assert [node["Name"] for node in listed] == ["c2"]
    assert all("not found" in text for text in both(cluster, "operator api -X GET /v1/job/nobody"))
    for binary in NOMAD, DECAMP:
        body = '{"Prefix": "def", "Context": "namespaces"}'
        reply = run(cluster, "operator api -H 'X-A: b' /v1/search", binary, stdin=body)
        assert json.loads(reply)["Matches"] == {"namespaces": ["default"]}
    curl = run(cluster, "operator api -dryrun -token hush -namespace a /v1/jobs?prefix=b")
    assert "/v1/jobs?prefix=b&namespace=a'" in curl and "hush" not in curl


def test_colour_is_for_terminals_unless_it_is_forced(shared_cluster):
    def is_coloured(flags, on_terminal, **env):
        command = [DECAMP, "node", "status", f"-address={shared_cluster.api.address}", *flags]
        reader, writer = os.openpty() if on_terminal else os.pipe()
        subprocess.run(command, stdout=writer, env=env, check=True)
        os.close(writer)
        with open(reader, "rb", buffering=0) as output:
            return b"\x1b[" in output.read(4096)

    assert is_coloured([], True) and not is_coloured([], False)
    assert not is_coloured(["-no-color"], True) and not is_coloured([], True, NO_COLOR="1")
    assert is_coloured(["-force-color"], False)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("node dr", ["drain"]),
        ("node drain -dead", ["-deadline"]),
        ("operator metrics -format ''", ["prometheus", "json"]),
        ("comp", ["completion"]),
    ],
)
def test_bash_completes_commands_flags_and_values(typed, offered):
    script = f"""decamp() {{ {DECAMP} "$@"; }}; source <(decamp completion bash)
    COMP_WORDS=(decamp {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
    _decamp; echo "${{COMPREPLY[@]}}"
    """
    assert subprocess.check_output(["bash", "-c", script], text=True).split() == offered
