use decamp_model::NodeId;
use decamp_state::Refusal;

/// The request was sound, but the cluster cannot serve it now.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unavailable {
    /// Nomad's clients know this wording.
    #[error("No cluster leader")]
    NoLeader,
    #[error(
        "no majority of the servers confirmed the write in time; it may or may not take effect"
    )]
    Unconfirmed,
    #[error(
        "too many writes are waiting for the servers' disks or for a majority of them; this one \
         was not applied, so try it again later"
    )]
    Backlog,
    #[error("this server has stopped: {0}")]
    Stopped(String),
    #[error("No path to node {0}: it is not connected to the servers")]
    NodeNotConnected(NodeId),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WriteError {
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The command was certainly not applied, so it is safe to send it to the leader.
    #[error("this server is not the leader")]
    NotLeader,
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
}
