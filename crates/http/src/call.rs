//! A request as its handler sees it.

use std::fmt::Display;
use std::num::NonZero;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use axum::body::{Body, Bytes};
use axum::http::{HeaderValue, header};
use axum::response::{IntoResponse, Response};
use decamp_model::{AllocId, JobKey, Secrets, VolumeKey};
use decamp_state::Receipt;
use decamp_wire::request;
use serde::Serialize;
use serde_json::Value;
use tokio::sync::Semaphore;

use crate::error::{Error, Result};
use crate::params::Params;
use crate::query::INDEX;
use crate::upload::Upload;

/// Cheap to clone.
#[derive(Clone, Debug)]
pub(crate) struct Call {
    /// The part of the path that the route leaves open, decoded.
    pub subject: Arc<str>,
    pub params: Arc<Params>,
    pub body: Bytes,
    /// In place of `body`, for a route that takes one.
    pub upload: Option<Upload>,
    pub pretty: bool,
    /// `X-Nomad-CSI-Secrets`, marked as sensitive.
    pub csi_secrets: Option<HeaderValue>,
}

impl Call {
    pub fn id<Id: FromStr<Err: Display>>(&self) -> Result<Id> {
        self.subject.parse().map_err(Error::bad_request)
    }

    pub fn named_alloc(&self) -> Result<AllocId> {
        let named = self.params.parsed("allocID")?;
        named.ok_or_else(|| Error::bad_request("name an allocation in allocID"))
    }

    pub fn job_key(&self) -> JobKey {
        JobKey::new(self.params.namespace(), &*self.subject)
    }

    pub fn volume_key(&self) -> VolumeKey {
        VolumeKey::new(self.params.namespace(), &*self.subject)
    }

    /// The secrets for a plugin. The request's win over the `stored` ones.
    pub fn secrets_over(&self, stored: &Secrets) -> Result<Secrets> {
        let mut secrets = stored.clone();
        if let Some(header) = &self.csi_secrets {
            secrets.0.extend(request::volumes::secrets(header.as_bytes())?.0);
        }
        Ok(secrets)
    }

    pub fn json(&self, value: &impl Serialize) -> Result {
        let mut text = Vec::with_capacity(512);
        decamp_json::append(&mut text, value).map_err(Error::internal)?;
        self.json_text(text)
    }

    pub fn json_text(&self, mut text: Vec<u8>) -> Result {
        if self.pretty {
            // By way of a tree, so that no view is compiled a second time for people's sake.
            let tree: Value = serde_json::from_slice(&text).map_err(Error::internal)?;
            text = format!("{tree:#}\n").into_bytes();
        }
        Ok(json_response(text.into()))
    }

    /// The reply to a write.
    pub fn written(&self, receipt: &Receipt, view: &impl Serialize) -> Result {
        let mut response = self.json(view)?;
        response.headers_mut().insert(INDEX, receipt.index.into());
        Ok(response)
    }

    /// Runs work whose cost the caller chooses, such as parsing a job or encoding a list, away from
    /// the threads that carry heartbeats. However many requests wake at once, few run together.
    pub async fn offload<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        static TURNS: LazyLock<Semaphore> = LazyLock::new(|| {
            Semaphore::new(2 * std::thread::available_parallelism().map_or(1, NonZero::get))
        });
        let (turn, call) = (TURNS.acquire().await.map_err(Error::internal)?, self.clone());
        let task = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            work(&call)
        });
        task.await.map_err(Error::internal)?
    }
}

pub(crate) fn json_response(body: Body) -> Response {
    ([(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))], body).into_response()
}
