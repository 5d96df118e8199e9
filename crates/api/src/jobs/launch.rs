//! The children of periodic and parameterized jobs.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde_json::json;

use super::{JobListing, JobUpdate, Jobs};
use crate::{QueryOptions, Reply, Result, WriteOptions, decode};

impl Jobs {
    /// Launches a child of a periodic job now, even if an earlier one still runs.
    pub async fn force_periodic(&self, id: &str, options: &WriteOptions) -> Result<JobUpdate> {
        self.0.put(&["job", id, "periodic", "force"], &json!({}), options).await
    }

    /// Launches a child of a parameterized job.
    pub async fn dispatch(
        &self,
        id: &str,
        request: &DispatchRequest,
        options: &WriteOptions,
    ) -> Result<Dispatched> {
        let body = json!({
            "JobID": id,
            "Payload": STANDARD.encode(&request.payload),
            "Meta": request.meta,
            "IdPrefixTemplate": request.id_prefix,
            "Priority": request.priority,
        });
        let params = [("idempotency_token", request.token.clone())];
        self.0.put_with(&["job", id, "dispatch"], &params, &body, options).await
    }

    /// Lists the children of a job that have not been collected, newest first.
    pub async fn children(
        &self,
        id: &str,
        options: &QueryOptions,
    ) -> Result<Reply<Vec<JobListing>>> {
        let mut reply = self.prefix_list(&format!("{id}/"), options).await?;
        reply.value.retain(|job| job.parent_id.as_deref() == Some(id));
        Ok(reply)
    }
}

/// What a child is to be given; see [`Jobs::dispatch`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct DispatchRequest {
    payload: Vec<u8>,
    meta: BTreeMap<String, String>,
    token: String,
    id_prefix: String,
    priority: i32,
}

impl DispatchRequest {
    /// No payload and no meta.
    pub fn new() -> Self {
        Self::default()
    }

    /// At most 16 KiB, for the tasks' `dispatch_payload` files.
    pub fn payload(mut self, payload: impl Into<Vec<u8>>) -> Self {
        self.payload = payload.into();
        self
    }

    /// Sets a `meta` key that the job requires or allows.
    pub fn meta(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.meta.insert(key.into(), value.into());
        self
    }

    /// If a child has this token already, names that one and launches nothing.
    pub fn idempotency_token(mut self, token: impl Into<String>) -> Self {
        self.token = token.into();
        self
    }

    /// Text for the child's id, after `dispatch-`.
    pub fn id_prefix(mut self, prefix: impl Into<String>) -> Self {
        self.id_prefix = prefix.into();
        self
    }

    /// The child's priority; 0 for its parent's.
    pub fn priority(mut self, priority: i32) -> Self {
        self.priority = priority;
        self
    }
}

/// The result of [`Jobs::dispatch`].
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct Dispatched {
    /// The child's id.
    #[serde(rename = "DispatchedJobID")]
    pub job_id: String,
    /// None if the child is periodic, or was there already.
    #[serde(rename = "EvalID", deserialize_with = "decode::non_empty")]
    pub eval_id: Option<String>,
    /// The index of the write.
    pub index: u64,
}

/// A job's children, counted.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct Children {
    /// Waiting to be placed.
    pub pending: u64,
    /// Running.
    pub running: u64,
    /// Ended, those that have been collected included.
    pub dead: u64,
}
