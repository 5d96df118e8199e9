mod harness;

use std::fs;
use std::sync::Arc;

use decamp_client::{CheckStatus, CollectError, Error};
use decamp_link::Purpose;
use decamp_model::job::{Check, CheckKind, JobKind, Provider, Service};
use decamp_model::{
    AllocId, AllocReport, ClientStatus, Deadline, DrainSpec, Duration, LiveHealth, TaskEventKind,
};
use decamp_protocol::{Intent, Orders, Stamp, ToNode, ToServer, TunnelToken};

use crate::harness::{Machine, Server, job, orders, soon, until};

/// Counts its runs, and exits with 7 once `go` exists. It also ends with its directory.
const WAITER: &str = "echo run >> runs; while [ -e runs -a ! -e go ]; do sleep 0.02; done; exit 7";

fn is_running(report: &AllocReport) -> bool {
    report.status == ClientStatus::Running
}

#[tokio::test]
async fn a_service_is_reported_running_healthy_and_serving_at_once_and_stops_when_told() {
    let mut server = Server::new().await;
    let machine = Machine::new(&server);
    let client = machine.start().await;
    let mut line = server.welcome().await;
    let (version, id) = (job(JobKind::Service, WAITER), AllocId::random());

    line.order(&version, id, Intent::Run).await;
    let update = line.update_with(is_running).await;

    assert!(update.reports[0].verdict.unwrap().healthy);
    assert_eq!(update.health, [(id, LiveHealth::Serving)]);
    assert!(matches!(client.collect(id).await, Err(CollectError::NotEnded(_))));
    line.order(&version, id, Intent::Stop).await;
    assert_eq!(line.final_report().await.status, ClientStatus::Stopped);
}

#[tokio::test]
async fn a_service_is_in_the_catalog_and_serves_once_its_check_passes() {
    let mut server = Server::new().await;
    let machine = Machine::new(&server);
    let client = machine.start().await;
    let mut line = server.welcome().await;
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let (mut version, id) = (job(JobKind::Service, WAITER), AllocId::random());
    let (interval, timeout) = (Duration::from_hours(1), Duration::from_mins(1));
    Arc::make_mut(&mut version).job.groups[0].services.push(Service {
        name: "${NOMAD_JOB_ID}".into(),
        provider: Provider::Nomad,
        port_label: socket.local_addr().unwrap().port().to_string(),
        checks: vec![Check { kind: CheckKind::Tcp, interval, timeout, ..Check::default() }],
        ..Service::default()
    });

    line.order(&version, id, Intent::Run).await;
    let report = line.update_with(is_running).await.reports.remove(0);
    assert_eq!((&*report.services[0].name, report.verdict), ("job", None));
    until(|| client.checks(id).unwrap().values().any(|c| c.status == CheckStatus::Failure)).await;
    let _listener = socket.listen(8).unwrap();

    let update = line.update_with(|report| report.verdict.is_some()).await;
    assert_eq!(update.health, [(id, LiveHealth::Serving)]);
    soon(client.stop_all()).await;
    assert_eq!(line.final_report().await.services, []);
}

#[tokio::test]
async fn a_restarted_client_takes_its_task_back_and_learns_its_exit_code() {
    for ends_meanwhile in [false, true] {
        let mut server = Server::new().await;
        let machine = Machine::new(&server);
        let client = machine.start().await;
        let mut line = server.welcome().await;
        let (version, id) = (job(JobKind::Batch, WAITER), AllocId::random());
        line.order(&version, id, Intent::Run).await;
        line.update_with(is_running).await;
        assert!(matches!(machine.try_start().await, Err(Error::Locked(_))));

        client.shutdown().await;
        drop(client);
        if ends_meanwhile {
            fs::write(machine.task_file(id, "go"), "").unwrap();
        }
        let _client = machine.start().await;
        let mut again = server.welcome().await;
        again.order(&version, id, Intent::Run).await;
        if !ends_meanwhile {
            again.update_with(is_running).await;
            fs::write(machine.task_file(id, "go"), "").unwrap();
        }

        let report = again.final_report().await;
        let exit = TaskEventKind::Terminated { exit_code: 7, signal: 0, oom_killed: false };
        assert!(report.tasks["t"].events.iter().any(|event| event.kind == exit));
        assert_eq!(fs::read_to_string(machine.task_file(id, "runs")).unwrap(), "run\n");
        assert_eq!((again.hello.node, again.hello.session.start), (line.hello.node, 2));
        assert!(line.hello.cluster.is_none() && again.hello.cluster.is_some());
    }
}

#[tokio::test]
async fn collected_work_never_runs_again_and_is_forgotten_when_the_servers_forget_it() {
    let mut server = Server::new().await;
    let mut machine = Machine::new(&server);
    machine.config.gc.max_allocs = 0;
    let client = machine.start().await;
    let mut line = server.welcome().await;
    let (version, id) = (job(JobKind::Batch, "true"), AllocId::random());
    line.order(&version, id, Intent::Run).await;
    let first = line.final_report().await;
    until(|| client.alloc_dir(id).is_none()).await;
    assert!(!machine.task_file(id, "").exists());

    client.shutdown().await;
    drop(client);
    let client = machine.start().await;
    let mut line = server.welcome().await;
    line.order(&version, id, Intent::Run).await;
    assert_eq!((first.status, &line.final_report().await), (ClientStatus::Finished, &first));

    line.send(ToNode::Orders(orders(&version, &[], Intent::Run))).await;
    until(|| client.task_states(id).is_none()).await;
    for dir in ["allocs", "specs", "runs"] {
        until(|| fs::read_dir(machine.config.state_dir.join(dir)).unwrap().count() == 0).await;
    }
}

#[tokio::test]
async fn an_allocation_that_the_node_never_knew_is_stopped_at_once() {
    let mut server = Server::new().await;
    let machine = Machine::new(&server);
    let _client = machine.start().await;
    let mut line = server.welcome().await;
    let stop = orders(&job(JobKind::Batch, "true"), &[AllocId::random()], Intent::Stop);
    line.send(ToNode::Orders(Orders { specs: Vec::new(), ..stop })).await;
    assert_eq!(line.final_report().await.status, ClientStatus::Stopped);
}

#[tokio::test]
async fn older_orders_end_the_stream_and_an_unanswered_report_is_sent_again() {
    let mut server = Server::new().await;
    let machine = Machine::new(&server);
    let _client = machine.start().await;
    let mut line = server.welcome().await;
    let (version, id) = (job(JobKind::Batch, "true"), AllocId::random());
    line.order(&version, id, Intent::Stop).await;
    let Some(ToServer::Update(unanswered)) = line.receive().await else { panic!() };

    let stale = Orders { stamp: Stamp::default(), ..orders(&version, &[], Intent::Run) };
    line.send(ToNode::Orders(stale)).await;

    assert_eq!(line.receive().await, None);
    assert_eq!(server.welcome().await.update().await, unanswered);
}

#[tokio::test]
async fn a_client_remembers_the_servers_that_it_learns_and_fails_over_to_them() {
    let (mut first, mut second) = (Server::new().await, Server::new().await);
    let machine = Machine::new(&first);
    let client = machine.start().await;
    let mut line = first.welcome_naming(vec![second.address.clone()]).await;
    line.send(ToNode::Refused("go away".into())).await;
    let line = second.welcome().await;
    assert_eq!(line.hello.session.stream, 2);

    client.shutdown().await;
    drop(client);
    assert!(machine.start().await.servers().contains(&second.address));
}

#[tokio::test]
async fn tunnels_api_streams_and_a_drain_on_shutdown_use_the_session() {
    let mut server = Server::new().await;
    let machine = Machine::new(&server);
    let client = machine.start().await;
    let mut line = server.welcome().await;

    line.send(ToNode::OpenTunnel(TunnelToken(1, 2))).await;
    let mut tunnel = server.accept(Purpose::Tunnel).await;
    assert_eq!(decamp_link::read_frame(&mut tunnel).await.unwrap(), Some(TunnelToken(1, 2)));
    soon(client.accept_tunnel()).await;
    let _api = client.open_api().await.unwrap();
    server.accept(Purpose::Api).await;

    let spec = DrainSpec { deadline: Deadline::Never, ignore_system_jobs: false };
    let election = async {
        assert_eq!(line.receive().await, Some(ToServer::DrainSelf(spec)));
        drop(line);
        let mut line = server.welcome().await;
        assert!(line.hello.leaving);
        assert_eq!(line.receive().await, Some(ToServer::DrainSelf(spec)));
        line.send(ToNode::Drained).await;
        line
    };
    tokio::join!(soon(client.drain_self(spec)), election);
}
