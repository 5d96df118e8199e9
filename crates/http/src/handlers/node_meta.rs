//! The metadata that an operator sets on a running node.

use decamp_client::{Client, MetaChanges, MetaError, NodeMeta};
use decamp_model::NodeId;
use decamp_wire::request;
use serde::Deserialize;
use serde_json::json;

use crate::call::Call;
use crate::error::{Error, Result};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Request {
    #[serde(rename = "NodeID")]
    node: String,
}

impl Call {
    /// The node that a request is for. Nomad's clients name it in the body of a write.
    pub fn node_id(&self) -> Result<Option<NodeId>> {
        if let Some(node) = self.params.parsed("node_id")? {
            return Ok(Some(node));
        }
        let Request { node } = request::read_optional(&self.body)?;
        let parsed = (!node.is_empty()).then(|| node.parse()).transpose();
        parsed.map_err(|error| Error::bad_request(format_args!("invalid NodeID: {error}")))
    }
}

pub(crate) async fn read(client: &Client, call: &Call) -> Result {
    reply(call, client.meta())
}

pub(crate) async fn apply(client: &Client, call: &Call) -> Result {
    // Here a `null` means something, so the keys are read as they stand.
    let body = decamp_json::parse(&call.body).map_err(Error::bad_request)?;
    let meta = decamp_json::member(&body, "Meta");
    let changes = meta.and_then(|meta| MetaChanges::deserialize(meta).ok());
    let changes = changes.filter(|it| !it.is_empty()).ok_or_else(|| {
        Error::bad_request("Meta must be an object with one key or more, each a string or null")
    })?;
    match client.apply_meta(changes).await {
        Ok(meta) => reply(call, meta),
        Err(error @ MetaError::Io(_)) => Err(Error::internal(error)),
        Err(error) => Err(Error::bad_request(error)),
    }
}

fn reply(call: &Call, meta: NodeMeta) -> Result {
    call.json(&json!({ "Meta": meta.effective, "Dynamic": meta.dynamic, "Static": meta.fixed }))
}
