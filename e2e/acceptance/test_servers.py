"""Servers come and go, and the cluster keeps its membership right. For Decamp only."""

import base64
import json
import shutil
import signal
import subprocess

import pytest

import jobs
from cluster import AGENT, IS_NOMAD, Agent, Cluster, eventually, stays
from test_replication import names, register, three, voters

pytestmark = pytest.mark.skipif(IS_NOMAD, reason="checks Decamp's own messages and commands")

QUICK = 'autopilot { server_stabilization_time = "1s" }'
LEAVING = "leave_on_terminate = true"


def add(cluster: Cluster, name: str, server: str, top: str = QUICK) -> Agent:
    agent = Agent(name, cluster.home)
    agent.configure(f"{top}\nserver {{\nenabled = true\n{server}\n}}")
    cluster.servers.append(agent)
    agent.start()
    return agent


def joining(*peers: Agent) -> str:
    return f"retry_join = {json.dumps([f'127.0.0.1:{peer.serf}' for peer in peers])}\n"


def key(fill: bytes) -> str:
    return f'encrypt = "{base64.b64encode(fill * 32).decode()}"\n'


def log(agent: Agent) -> str:
    return (agent.home / "log").read_text()


def logs(agent: Agent, text: str) -> None:
    eventually(lambda: text in log(agent), f"{agent.name} logs {text!r}", 20)


def voting(server: Agent) -> dict[str, str]:
    """The voters' addresses, by name."""
    peers = server.get("/v1/operator/raft/configuration")["Servers"]
    return {p["Node"].removesuffix(".global"): p["Address"] for p in peers if p["Voter"]}


def members(server: Agent) -> dict[str, str]:
    listed = server.get("/v1/agent/members")["Members"]
    return {member["Name"].removesuffix(".global"): member["Status"] for member in listed}


def edit(agent: Agent, old: str, new: str) -> None:
    config = agent.home / "agent.hcl"
    config.write_text(config.read_text().replace(old, new))


def test_servers_that_know_each_other_only_indirectly_found_one_cluster(cluster):
    chain = [add(cluster, "s0", "bootstrap_expect = 3")]
    eventually(lambda: members(chain[0]), "the first listens")
    for n in range(1, 6):
        retry = 'retry_interval = "1s"\n'
        chain.append(add(cluster, f"s{n}", f"bootstrap_expect = 3\n{retry}{joining(chain[-1])}"))

    eventually(lambda: all(len(voters(server)) == 6 for server in chain), "all six vote")
    assert sum(log(server).count("founding a cluster") for server in chain) == 1


@pytest.mark.parametrize("binary", ["stock", "ours"])
def test_servers_are_joined_by_hand(cluster, binary):
    how = {"binary": AGENT} if binary == "ours" else {}
    first, second = (add(cluster, name, "bootstrap_expect = 2") for name in ("s1", "s2"))
    eventually(lambda: members(first) and members(second), "both listen")
    assert cluster.cli("server", "join", f"127.0.0.1:{second.serf + 1}", **how).returncode == 1

    joined = cluster.cli("server", "join", f"127.0.0.1:{second.serf}", **how)

    assert joined.returncode == 0, joined.stderr
    eventually(lambda: register(first, "job"), "they take writes", 20)
    listed = cluster.cli("server", "members", **how).stdout
    assert (listed.count("alive"), listed.count("true")) == (2, 1)
    assert "/ui" not in listed


def test_servers_that_do_not_belong_together_refuse_each_other(cluster):
    waiting = add(cluster, "waiting", "bootstrap_expect = 2")
    alone = add(cluster, "alone", "bootstrap_expect = 1")
    other = add(cluster, "other", "bootstrap_expect = 1")
    eventually(lambda: members(waiting) and members(alone) and members(other), "they listen")

    logs(add(cluster, "five", f"bootstrap_expect = 5\n{joining(waiting)}"), "bootstrap_expect is")
    logs(add(cluster, "abroad", joining(waiting), 'region = "eu"'), "is in region")
    refusal = other.put(f"/v1/agent/join?address=127.0.0.1:{alone.serf}")

    assert refusal["num_joined"] == 0
    assert "different clusters" in refusal["error"]
    assert members(waiting) == {"waiting": "alive"}
    assert members(alone) == {"alone": "alive"}


def test_a_server_that_finds_nobody_stops_after_retry_max(cluster):
    absent = Agent("absent", cluster.home)
    lonely = add(cluster, "s1", f'{joining(absent)}retry_max = 2\nretry_interval = "100ms"')
    assert lonely.process
    assert lonely.process.wait(20) == 1
    assert "retry_max" in log(lonely)


def test_only_servers_with_the_key_join_or_are_sent_the_log(cluster):
    leader, follower, _ = three(cluster, key(b"a"), QUICK)
    for stranger in (
        add(cluster, "wrong", key(b"b") + joining(leader)),
        add(cluster, "keyless", joining(leader)),
    ):
        logs(stranger, "different encrypt keys")
    assert set(members(leader)) == {"s1", "s2", "s3"}

    follower.stop()
    edit(follower, key(b"a"), key(b"b"))
    follower.start()
    register(leader, "secret")
    logs(follower, "refused a Raft stream")
    stays(lambda: not names(follower, "?stale"), "a member with another key is sent nothing", 2)


def test_a_dead_server_is_replaced_but_not_removed_below_min_quorum(cluster):
    top = 'autopilot {\nserver_stabilization_time = "1s"\nmin_quorum = 3\n}'
    leader, dead, other = three(cluster, top=top)
    register(leader, "before")
    dead.stop()
    stays(lambda: dead.name in voting(leader), "the third voter is kept", 33)
    assert members(other)[dead.name] == "failed"

    new = add(cluster, "s4", joining(other), top)

    expected = {leader.name, other.name, new.name}
    eventually(lambda: set(voting(leader)) == expected, "it has the dead one's place", 20)
    leader.stop()
    eventually(lambda: register(new, "after"), "it makes a majority", 20)
    assert names(new) == {"before", "after"}


def test_a_leader_that_is_wiped_and_restarted_at_once_replaces_its_former_self(cluster):
    wiped, follower, _ = three(cluster, top=QUICK)
    register(wiped, "before")
    former = voters(follower)

    wiped.stop()
    shutil.rmtree(wiped.home / "data")
    wiped.start()

    eventually(lambda: len(voters(follower) - former) == 1, "it votes under a new id", 20)
    assert len(voters(follower)) == 3
    assert names(wiped, "?stale") == {"before"}


def test_servers_are_followed_to_new_addresses_even_if_a_majority_moves(cluster):
    servers = three(cluster)
    register(servers[0], "before")
    for server in servers:
        server.stop()
    for server in servers:
        edit(server, str(server.rpc), str(server.rpc + 5))
        server.rpc += 5
        server.start()

    expected = {server.name: f"127.0.0.1:{server.rpc}" for server in servers}
    eventually(lambda: voting(servers[1]) == expected, "the new addresses are recorded", 30)
    assert names(servers[2]) == {"before"}


def test_a_lost_majority_is_recovered_from_one_survivor(cluster):
    *lost, survivor = three(cluster, top=QUICK)
    register(lost[0], "before")
    eventually(lambda: names(survivor, "?stale") == {"before"}, "the survivor has the job")

    def recover() -> subprocess.CompletedProcess[str]:
        data = f"-data-dir={survivor.home}/data"
        return cluster.cli("operator", "raft", "recover", "-yes", data, binary=AGENT, via=survivor)

    assert "stop it" in recover().stderr
    for server in cluster.servers:
        server.stop()
    recovered = recover()
    assert recovered.returncode == 0, recovered.stderr
    survivor.start()
    eventually(lambda: register(survivor, "after"), "it takes writes alone", 20)

    for server in lost:
        server.start()
        logs(server, "different clusters")
    assert set(voting(survivor)) == {survivor.name}
    for server in lost:
        server.stop()
    for server in lost:
        shutil.rmtree(server.home / "data")
        server.start()
    eventually(lambda: len(voters(survivor)) == 3, "the wiped servers vote", 30)
    assert [names(server, "?stale") for server in lost] == [{"before", "after"}] * 2


@pytest.mark.parametrize("binary", ["stock", "ours"])
def test_an_operator_moves_the_leadership_and_removes_servers(cluster, binary):
    old, new, third = three(cluster)

    def run(*command: str) -> subprocess.CompletedProcess[str]:
        return cluster.cli(*command, via=new, **({"binary": AGENT} if binary == "ours" else {}))

    moved = run("operator", "raft", "transfer-leadership", f"-peer-address=127.0.0.1:{new.rpc}")
    assert moved.returncode == 0, moved.stderr
    eventually(lambda: cluster.leader() is new, "it leads", 5)
    assert "is alive" in run("server", "force-leave", f"{old.name}.global").stderr

    old.stop()
    assert run("server", "force-leave", f"{old.name}.global").returncode == 0
    assert set(voting(new)) == {new.name, third.name}
    eventually(lambda: members(third)[old.name] == "left", "it is listed as gone", 10)
    assert run("server", "force-leave", "-prune", f"{old.name}.global").returncode == 0
    assert old.name not in members(third)

    before = voters(new)
    peers = new.get("/v1/operator/raft/configuration")["Servers"]
    (follower,) = (peer["ID"] for peer in peers if not peer["Leader"])
    removed = run("operator", "raft", "remove-peer", f"-peer-id={follower}")
    assert removed.returncode == 0, removed.stderr
    assert run("operator", "raft", "list-peers").stdout.count("true") == 1
    eventually(lambda: voters(new) == before, "a server that still runs comes back", 30)


@pytest.mark.parametrize("leaves", [False, True])
def test_a_leader_that_stops_in_good_order_hands_over_first(cluster, leaves):
    leader, follower, _ = three(cluster, top=f"{QUICK}\nleave_on_terminate = {json.dumps(leaves)}")

    leader.stop(signal.SIGTERM)

    assert "handed the leadership over" in log(leader)
    assert len(voters(follower)) == (2 if leaves else 3)
    register(follower, "meanwhile")
    leader.start()
    eventually(lambda: len(voters(leader)) == 3, "it is back", 20)
    eventually(lambda: names(leader, "?stale") == {"meanwhile"}, "it catches up", 10)


def test_a_leader_does_not_leave_if_the_rest_would_depend_on_a_dead_server(cluster):
    leader, dead, other = three(cluster, top=LEAVING)
    dead.stop()
    leader.process.terminate()
    leader.process.wait(30)
    assert "stopping as a member" in log(leader)

    leader.start()

    eventually(lambda: register(other, "after"), "the two make a majority again", 20)


def test_a_peer_is_not_removed_if_the_rest_would_depend_on_a_dead_server(cluster):
    leader, dead, other = three(cluster)
    dead.stop()

    reply = leader.request("DELETE", f"/v1/operator/raft/peer?address=127.0.0.1:{other.rpc}")

    assert (reply.status, "no majority" in reply.text) == (400, True)
    register(other, "after")


@pytest.mark.parametrize("staying", [0, 1])
def test_servers_that_leave_at_once_leave_a_working_cluster_behind(cluster, staying):
    leader, *followers = three(cluster, top=LEAVING)
    last = followers.pop(staying)
    leaving = [*followers, leader]

    for server in leaving:
        server.process.terminate()
    for server in leaving:
        server.process.wait(30)

    eventually(lambda: register(last, "after"), "the last takes writes alone", 20)
    assert set(voting(last)) == {last.name}


def test_a_client_that_was_given_one_server_goes_on_with_the_others(cluster):
    given, *others = three(cluster)
    cluster.servers[:] = [given]
    (client,) = cluster.start_clients()
    cluster.servers += others
    eventually(lambda: len(client.get("/v1/agent/servers")) == 3, "it learns of the others")

    given.stop()
    client.stop()
    client.start()

    eventually(lambda: register(client, "probe"), "it forwards to a server that it learned of")
    cluster.submit(jobs.service("app"))
    assert cluster.await_healthy("app", 1)[0]["NodeID"] == client.node_id


def test_a_client_that_reaches_no_server_gives_up_its_drain_on_shutdown(cluster):
    cluster.start_servers(1)
    (client,) = cluster.start_clients(client="drain_on_shutdown {}", top=LEAVING)
    cluster.servers[0].stop()

    client.process.terminate()

    assert client.process.wait(120) == 0
    assert "no leader was reachable" in log(client)
