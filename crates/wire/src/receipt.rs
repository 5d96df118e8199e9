//! The replies to writes. Each has `EvalID`, empty if the write made no evaluation.

use decamp_model::NodeId;
use decamp_state::Receipt;
use serde::Serialize;

use crate::encode::{OrEmpty, or_null};

pub fn plain(receipt: &Receipt) -> impl Serialize {
    object! {
        Index: receipt.index,
        EvalID: OrEmpty(receipt.evals.first()),
        EvalCreateIndex: if receipt.evals.is_empty() { 0 } else { receipt.index },
    }
}

/// Nomad 0.8 had `EvalID` here, and later versions have `EvalIDs`.
pub fn node(receipt: &Receipt) -> impl Serialize {
    object! { ..plain(receipt), EvalIDs: or_null(&receipt.evals), NodeModifyIndex: receipt.index }
}

pub fn nodes(receipt: &Receipt, nodes: &[NodeId]) -> impl Serialize {
    object! { ..node(receipt), NodeIDs: nodes }
}

pub fn job(receipt: &Receipt, warnings: &[String]) -> impl Serialize {
    object! {
        ..plain(receipt),
        JobModifyIndex: receipt.job_index.unwrap_or(0),
        Warnings: warnings.join("\n"),
    }
}

pub fn deployment(receipt: &Receipt) -> impl Serialize {
    object! {
        ..plain(receipt),
        DeploymentModifyIndex: receipt.index,
        RevertedJobVersion: receipt.reverted_to,
    }
}

pub fn dispatch(receipt: &Receipt) -> impl Serialize {
    object! {
        ..plain(receipt),
        DispatchedJobID: OrEmpty(receipt.launched.as_ref()),
        JobCreateIndex: receipt.job_index.unwrap_or(0),
    }
}
