//! A simulated node's stream to the servers, which it keeps as a real client does.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail};
use decamp_link::{Connection, Purpose, Receiver, Sender};
use decamp_model::{AllocId, ClusterId, NodeId, NodeProfile};
use decamp_protocol::{Hello, NodeSecret, Pulse, Session, ToNode, ToServer, VERSIONS};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::machine::Machine;
use crate::cli::output;

const PATIENCE: Duration = Duration::from_secs(30);
/// One thread plays all nodes, and must not be late for so many handshakes that they time out.
const MOST_GREETING: usize = 256;

/// What the nodes of one process share.
pub struct Fleet {
    servers: Vec<String>,
    region: String,
    is_sick: watch::Receiver<bool>,
    greeting: Semaphore,
    pub connected: watch::Sender<u32>,
    /// Each is made once, and not once for every node.
    complaints: Mutex<BTreeSet<String>>,
}

impl Fleet {
    pub fn new(servers: Vec<String>, region: String, is_sick: watch::Receiver<bool>) -> Self {
        let (greeting, (connected, complaints)) =
            (Semaphore::new(MOST_GREETING), Default::default());
        Self { servers, region, is_sick, greeting, connected, complaints }
    }
}

pub struct Node {
    id: NodeId,
    secret: NodeSecret,
    profile: NodeProfile,
    cluster: Option<ClusterId>,
    streams: u64,
    connection: Option<Connection>,
    machine: Machine,
    /// The reports of the update that awaits its answer.
    unanswered: Option<Vec<AllocId>>,
}

type Stream = (Sender<ToServer>, Receiver<ToNode>);

impl Node {
    pub fn new(profile: NodeProfile) -> Self {
        let (id, secret) = (NodeId::random(), NodeSecret(NodeId::random().to_string()));
        let (cluster, streams, connection, machine, unanswered) = Default::default();
        Self { id, secret, profile, cluster, streams, connection, machine, unanswered }
    }

    pub async fn run(mut self, fleet: Arc<Fleet>) {
        let first = fastrand::usize(..fleet.servers.len().max(1));
        for server in fleet.servers.iter().cycle().skip(first) {
            let mut greeted = self.greet(&fleet, server).await;
            // An election ends the stream, and seldom the connection.
            while let Ok((stream, pulse)) = greeted {
                fleet.connected.send_modify(|count| *count += 1);
                let Err(error) = self.converse(&fleet, stream, &pulse).await;
                tracing::debug!(node = %self.id, "its stream ended: {error:#}");
                fleet.connected.send_modify(|count| *count -= 1);
                self.machine.resend_reports(self.unanswered.take().unwrap_or_default());
                greeted = self.greet(&fleet, server).await;
            }
            if let Some(complaint) = greeted.err().map(|error| format!("{error:#}; trying again"))
                && fleet.complaints.lock().insert(complaint.clone())
            {
                output::complain(&complaint);
            }
            self.connection = None;
            sleep(Duration::from_secs(1).mul_f64(fastrand::f64())).await;
        }
    }

    async fn greet(&mut self, fleet: &Fleet, server: &str) -> Result<(Stream, Pulse)> {
        let _turn = fleet.greeting.acquire().await?;
        let connection = match self.connection.take().filter(|it| !it.is_closed()) {
            Some(connection) => connection,
            None => Connection::dial(server).await?,
        };
        let (mut sender, mut receiver): Stream =
            decamp_link::framed(connection.open(Purpose::Node)?);
        (self.connection, self.streams) = (Some(connection), self.streams + 1);
        let hello = Hello {
            versions: VERSIONS,
            cluster: self.cluster,
            region: fleet.region.clone(),
            node: self.id,
            secret: self.secret.clone(),
            session: Session { start: 1, stream: self.streams },
            profile: self.profile.clone(),
            leaving: false,
            mounts: Vec::new(),
        };
        sender.send(&ToServer::Hello(Box::new(hello))).await?;
        match timeout(PATIENCE, receiver.recv()).await.context("no answer from the server")?? {
            Some(ToNode::Welcome(welcome)) => {
                self.cluster = Some(welcome.cluster);
                Ok(((sender, receiver), welcome.pulse))
            }
            Some(ToNode::Refused(why)) => bail!("{server} refused a node: {why}"),
            _ => bail!("{server} gave no welcome"),
        }
    }

    async fn converse(
        &mut self,
        fleet: &Fleet,
        stream: Stream,
        pulse: &Pulse,
    ) -> Result<Infallible> {
        let ((mut sender, mut receiver), mut is_sick) = (stream, fleet.is_sick.clone());
        let next_beat = |pulse: &Pulse| {
            Instant::now() + pulse.interval.to_std().mul_f64(0.5 + fastrand::f64() * 0.3)
        };
        let (mut beat_at, mut is_beat_out) = (next_beat(pulse), false);
        loop {
            tokio::select! {
                message = receiver.recv() => match message?.context("the server ended the stream")? {
                    ToNode::Orders(orders) => self.machine.follow(orders, SystemTime::now().into()),
                    ToNode::Updated => self.unanswered = None,
                    ToNode::Heartbeat(pulse) => (beat_at, is_beat_out) = (next_beat(&pulse), false),
                    ToNode::Refused(why) => bail!(why),
                    // It has no logs to serve and no plugin to call.
                    _ => {}
                },
                Ok(()) = is_sick.changed() => self.machine.resend_health(),
                () = sleep_until(beat_at) => {
                    if is_beat_out {
                        bail!("the server does not answer");
                    }
                    sender.send(&ToServer::Heartbeat).await?;
                    (beat_at, is_beat_out) = (Instant::now() + PATIENCE, true);
                }
            }
            let is_sick = *is_sick.borrow();
            if self.unanswered.is_none()
                && let Some(update) = self.machine.take_update(is_sick)
            {
                self.unanswered = Some(update.reports.iter().map(|report| report.id).collect());
                sender.send(&ToServer::Update(update)).await?;
            }
        }
    }
}
