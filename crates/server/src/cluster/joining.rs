//! The loops that find the other servers, keep in touch with them, and found the cluster.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::net::lookup_host;
use tokio::time::{Instant, sleep, timeout};

use super::Error;
use super::founding::founders;
use super::greeting::Note;
use crate::{Server, Shared};

/// Between rounds of greetings, with a leader and without one.
const SETTLED_PAUSE: Duration = Duration::from_secs(1);
const UNSETTLED_PAUSE: Duration = Duration::from_millis(200);

impl Server {
    /// Joins, founds and tends the cluster. Returns only if the servers in `start_join` or
    /// `retry_join` could not be joined. Call it once the server's ports are being served.
    pub async fn take_part(&self) -> Error {
        let (shared, settings) = (&*self.shared, &self.shared.settings.cluster);
        if !settings.start_join.is_empty()
            && let (0, faults) = self.join(&settings.start_join).await
        {
            return Error::Failed(format!("start_join failed: {}", faults.join("; ")));
        }
        // Before founding: a wiped server must first look for the cluster that it was in.
        let (_, faults) = self.join(&settings.retry_join).await;
        let retry = async {
            self.retry_join(faults).await?;
            std::future::pending().await
        };
        tokio::select! {
            Err::<(), _>(error) = retry => error,
            never = shared.keep_in_touch() => match never {},
            never = shared.steer() => match never {},
        }
    }

    /// Greets the servers at these serf or RPC addresses. Returns how many answered, and what was
    /// wrong with the rest. A name stands for all of its addresses.
    pub async fn join(&self, addresses: &[String]) -> (usize, Vec<String>) {
        let join = async |name: &String| {
            let found = lookup_host(name).await.map_err(|error| format!("{name}: {error}"))?;
            let found: BTreeSet<_> = found.map(|address| address.to_string()).collect();
            let greetings = found.iter().map(|address| self.shared.greet(address, Note::None));
            let (met, faults): (Vec<_>, Vec<_>) =
                join_all(greetings).await.into_iter().partition(Result::is_ok);
            match faults.into_iter().find_map(Result::err) {
                Some(fault) if met.is_empty() => Err(format!("{name}: {fault}")),
                _ => Ok(met.len()),
            }
        };
        let joins: Vec<_> = addresses.iter().map(join).collect();
        let outcomes = join_all(joins).await;
        let met = outcomes.iter().flatten().sum();
        (met, outcomes.into_iter().filter_map(Result::err).collect())
    }

    /// Goes on until there is a leader. Only attempts with no other server in sight are counted.
    async fn retry_join(&self, mut faults: Vec<String>) -> Result<(), Error> {
        let (settings, mut status) = (&self.shared.settings.cluster, self.raft().status());
        let mut retries = 0;
        while !settings.retry_join.is_empty() {
            let led = status.wait_for(|status| status.leader.is_some());
            if timeout(settings.retry_interval, led).await.is_ok() {
                break;
            }
            if self.shared.peers.directory.lock().answering().next().is_none() {
                faults.push("no other server has answered".to_owned());
                let cause = faults.join("; ");
                if settings.retry_max > 0 && retries >= settings.retry_max {
                    return Err(Error::Failed(format!("retry_join reached retry_max: {cause}")));
                }
                tracing::warn!("trying retry_join again: {cause}");
                retries += 1;
            }
            (_, faults) = self.join(&settings.retry_join).await;
        }
        Ok(())
    }
}

impl Shared {
    pub(super) fn addresses(&self) -> BTreeSet<String> {
        let own = self.card();
        self.peers.directory.lock().addresses(&own)
    }

    async fn keep_in_touch(&self) -> std::convert::Infallible {
        let (mut news, status) = (self.peers.news.subscribe(), self.raft.status());
        loop {
            news.mark_unchanged();
            let addresses = self.addresses();
            self.greet_all(&addresses, Note::None).await;
            if !self.addresses().is_subset(&addresses) {
                continue;
            }
            if let Err(error) = self.found(&addresses).await {
                tracing::warn!(%error, "cannot found the cluster");
            }
            if addresses.is_empty() {
                _ = news.changed().await;
            } else if status.borrow().leader.is_some() {
                sleep(SETTLED_PAUSE).await;
            } else {
                _ = timeout(UNSETTLED_PAUSE, news.changed()).await;
            }
        }
    }

    /// Founds the cluster, if that falls to this server and it has heard of none beyond `greeted`.
    pub(crate) async fn found(&self, greeted: &BTreeSet<String>) -> Result<(), decamp_raft::Error> {
        let (id, peers) = (self.raft.id(), &self.peers);
        let plan = || {
            let own = self.card();
            founders(&own, &peers.directory.lock())
        };
        let Some(members) = plan() else { return Ok(()) };
        if !peers.pledge.lock().give(id, Instant::now()) {
            return Ok(());
        }
        let others: Vec<_> =
            members.iter().filter(|it| it.id != id).map(|it| it.address.clone()).collect();
        let answers = self.greet_all(&others, Note::AskPledge).await;
        let pledged = answers.iter().filter(|(_, note)| *note == Note::Pledged).count();
        // The answers brought fresh cards, which may tell of a cluster or of more servers.
        let unchanged = plan().as_ref() == Some(&members) && self.addresses().is_subset(greeted);
        if pledged == others.len() && unchanged {
            tracing::info!(servers = members.len(), "founding a cluster");
            return self.raft.bootstrap(members).await;
        }
        self.greet_all(&others, Note::ReleasePledge).await;
        peers.pledge.lock().release(id);
        Ok(())
    }
}
