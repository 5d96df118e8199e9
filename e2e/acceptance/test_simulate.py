"""`decamp simulate`: twenty nodes in one process, on a real server. Decamp only."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing

import pytest

import jobs
from cluster import AGENT, IS_NOMAD, Agent, Cluster, eventually, stays
from cluster_fixtures import fresh_cluster
from simulator import Simulator, show_that_checks_fail

pytestmark = pytest.mark.skipif(IS_NOMAD, reason="Decamp only")

NODES, COUNT = 20, 60
Fleet = tuple[Cluster, Simulator]


@pytest.fixture(scope="module")
def fleet() -> Iterator[Fleet]:
    """The service `web` runs on it."""
    for cluster in fresh_cluster():
        cluster.start_servers()
        with closing(Simulator(cluster.home, cluster.servers, NODES, "-meta=rack=a,b")) as nodes:
            nodes.await_said(nodes.all_connected)
            cluster.submit(jobs.service("web", COUNT))
            cluster.await_healthy("web", COUNT)
            yield cluster, nodes


def test_a_system_job_runs_on_the_nodes_whose_meta_it_asks_for(fleet):
    cluster, _ = fleet
    in_rack_a = 'constraint {\n attribute = "${meta.rack}"\n value = "a"\n}'
    cluster.submit(jobs.shell("logs", kind="system", job=in_rack_a))
    eventually(lambda: len(cluster.running("logs")) == NODES // 2, "it runs on half of the nodes")
    names = {alloc["NodeName"] for alloc in cluster.allocs("logs")}
    assert names == {f"sim-{n}" for n in range(0, NODES, 2)}


def test_a_drain_moves_what_a_node_runs(fleet):
    cluster, _ = fleet
    ((node_id, _),) = Counter(alloc["NodeID"] for alloc in cluster.healthy("web")).most_common(1)
    done = cluster.cli("node", "drain", "-enable", "-yes", node_id, binary=AGENT)
    assert done.returncode == 0, done.stdout + done.stderr
    cluster.await_healthy("web", COUNT)
    left = cluster.api.get(f"/v1/node/{node_id}/allocations")
    assert {alloc["ClientStatus"] for alloc in left} == {"complete"}


def test_failing_checks_hold_a_drain_until_they_pass(fleet):
    cluster, nodes = fleet
    nodes.flip_checks()
    show_that_checks_fail(cluster, nodes)


def test_the_nodes_come_back_with_their_work_after_the_server_restarts(fleet):
    cluster, nodes = fleet
    server, before = cluster.api, {alloc["ID"] for alloc in cluster.healthy("web")}
    server.stop()
    nodes.await_said(f"Not all {NODES} nodes are connected")
    server.start()
    nodes.await_said(nodes.all_connected, times=2)

    cluster.submit(jobs.service("after", NODES))
    cluster.await_healthy("after", NODES)
    listed = (node for node in server.get("/v1/nodes") if node["Name"].startswith("sim-"))
    assert [node["Status"] for node in listed] == ["ready"] * NODES
    assert {alloc["ID"] for alloc in cluster.healthy("web")} == before


def test_an_unreachable_server_is_named_once(cluster):
    absent = Agent("absent", cluster.home)
    with closing(Simulator(cluster.home, [absent], NODES)) as nodes:
        nodes.await_said(f"127.0.0.1:{absent.rpc}")
        stays(lambda: nodes.said("\n") == 1, "it has printed one line", 1.5)
        assert nodes.said("trying again") == 1 and nodes.process.poll() is None
