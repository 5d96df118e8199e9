//! What a node has asked for, and the leader has yet to commit. Requests merge, so taking one in
//! never waits for the log, and neither does the heartbeat behind it.

use decamp_model::{DrainSpec, NodeProfile};
use decamp_protocol::{ToServer, Update};
use parking_lot::Mutex;
use tokio::sync::Notify;

#[derive(Default)]
pub(super) struct Requests {
    waiting: Mutex<Waiting>,
    bell: Notify,
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Waiting {
    pub heartbeat: bool,
    pub profile: Option<Box<NodeProfile>>,
    pub update: Option<Update>,
    pub drain: Option<DrainSpec>,
}

impl Requests {
    /// The error says how the message breaks the protocol.
    pub fn add(&self, message: ToServer) -> Result<(), &'static str> {
        let mut waiting = self.waiting.lock();
        match message {
            ToServer::Hello(_) => return Err("a second hello"),
            ToServer::Update(_) if waiting.update.is_some() => {
                return Err("an update before the last was answered");
            }
            ToServer::Update(update) => waiting.update = Some(update),
            ToServer::Heartbeat => waiting.heartbeat = true,
            ToServer::Profile(profile) => waiting.profile = Some(profile),
            ToServer::DrainSelf(spec) => waiting.drain = Some(spec),
        }
        self.bell.notify_one();
        Ok(())
    }

    /// Waits for requests, and takes them all. Cancel-safe.
    pub async fn take(&self) -> Waiting {
        self.bell.notified().await;
        std::mem::take(&mut self.waiting.lock())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn any_number_of_requests_merge_but_no_update_is_overwritten() {
        let requests = Requests::default();
        let profile = |cores| Box::new(NodeProfile { cores, ..NodeProfile::default() });
        requests.add(ToServer::Update(Update::default())).unwrap();
        for cores in 1..=100 {
            requests.add(ToServer::Profile(profile(cores))).unwrap();
            requests.add(ToServer::Heartbeat).unwrap();
        }
        assert!(requests.add(ToServer::Update(Update::default())).is_err());

        let (profile, update) = (Some(profile(100)), Some(Update::default()));
        assert_eq!(
            requests.take().await,
            Waiting { heartbeat: true, profile, update, drain: None }
        );
    }
}
