//! Passes an operator's request to a plugin's controller, and the plugin's own words back.

use axum::http::StatusCode;
use decamp_model::{ControllerAbilities, FaultKind, Name, PluginReply, PluginRequest, PluginRole};
use decamp_server::Server;
use decamp_state::State;

use crate::error::{Error, Result};

pub(crate) struct Provider<'a> {
    pub server: &'a Server,
    pub state: &'a State,
    pub plugin: &'a Name,
}

impl Provider<'_> {
    /// Fails while that cannot be told.
    pub fn has_controller(&self) -> Result<bool> {
        let (plugin, all) = (self.plugin, Vec::from_iter(self.state.instances_of(self.plugin)));
        if all.is_empty() {
            return Err(Error::bad_request(format_args!(
                "no CSI plugin named {plugin:?} is running; `plugin status` lists those that are"
            )));
        }
        if all.iter().any(|(_, it)| it.has_controller || it.role == PluginRole::Controller) {
            Ok(true)
        } else if all.iter().any(|(_, it)| it.healthy) {
            Ok(false)
        } else {
            Err(Error::unavailable(format_args!("plugin {plugin:?} has no healthy instance")))
        }
    }

    pub async fn ask(&self, request: PluginRequest) -> Result<PluginReply> {
        let plugin = self.plugin;
        if !self.has_controller()? {
            return Err(Error::bad_request(format_args!("plugin {plugin:?} has no controller")));
        }
        let controller = self.state.controllers(plugin).next().ok_or_else(|| {
            Error::unavailable(format_args!("plugin {plugin:?} has no healthy controller"))
        })?;
        if let Some(what) = lacking(controller.1.controller.unwrap_or_default(), &request) {
            return Err(Error::bad_request(format_args!(
                "plugin {plugin:?} does not support {what}"
            )));
        }
        let answer = Box::pin(self.server.call_plugin(controller, request)).await;
        answer.map_err(Error::misrouted)?.map_err(|fault| {
            let (status, more) = match fault.kind {
                FaultKind::Permanent | FaultKind::NotFound => (StatusCode::BAD_REQUEST, ""),
                FaultKind::Transient => (StatusCode::BAD_GATEWAY, ""),
                FaultKind::Unknown => {
                    (StatusCode::GATEWAY_TIMEOUT, "; it may yet take effect, and is safe to repeat")
                }
            };
            Error::new(status, format_args!("plugin {plugin:?}: {fault}{more}"))
        })
    }

    /// For a reply of another kind than its request.
    pub fn misunderstood(&self) -> Error {
        Error::internal(format_args!("the node of plugin {:?} gave a wrong reply", self.plugin))
    }
}

/// What the request needs, and the controller cannot do.
fn lacking(can: ControllerAbilities, request: &PluginRequest) -> Option<&'static str> {
    use PluginRequest as Request;

    Some(match request {
        Request::Create(_) | Request::Delete { .. } if !can.create_delete => {
            "creating and deleting volumes"
        }
        Request::Create(spec) if !spec.clone_id.is_empty() && !can.clone => "cloning",
        Request::ListVolumes(_) if !can.list_volumes => "listing volumes",
        Request::CreateSnapshot { .. } | Request::DeleteSnapshot { .. }
            if !can.create_delete_snapshot =>
        {
            "snapshots"
        }
        Request::ListSnapshots(..) if !can.list_snapshots => "listing snapshots",
        _ => return None,
    })
}
