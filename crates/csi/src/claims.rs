//! The stages of making and releasing a claim.

use decamp_model::{ClaimCall, ClaimVerb, FaultKind, PluginAnswer, PluginInstance, PluginReply};
use prost::Message;

use crate::grpc::fault;
use crate::messages::{
    Attach, Attached, Detach, Publish, Stage, Unmount, VolumeCapability as Capability,
};
use crate::{CALL_WAIT, Plugin};

/// Where a volume is mounted on its node, as the plugin sees it.
#[derive(Clone, Debug, Default)]
pub struct Places {
    pub staging: String,
    pub target: String,
}

impl Plugin {
    pub(crate) async fn claim(
        &self,
        known: &PluginInstance,
        call: &ClaimCall,
        places: &Places,
    ) -> PluginAnswer {
        let can = known.controller.unwrap_or_default();
        let stages = known.node.as_ref().is_some_and(|node| node.stages);
        let (verb, Places { staging, target }) = (call.verb, places.clone());
        let ClaimCall { external_id: volume_id, provider_node: node_id, usage, .. } = call.clone();
        let (secrets, volume_context) = (call.secrets.0.clone(), call.context.clone());
        let publish_context = call.publish_context.clone();
        let capability = Some(Capability::new(usage.capability, &usage.mount_options));

        // An instance that cannot tell whether a stage exists must not pass it as done.
        let serves = if verb.is_for_controller() {
            known.controller.is_some()
        } else {
            known.node.is_some()
        };
        if !serves {
            let cause = format!("task {} does not serve {}", known.task, verb.rpc());
            return Err(fault(FaultKind::Unknown, cause));
        }
        match verb {
            ClaimVerb::Attach | ClaimVerb::Detach if !can.attach_detach => Ok(PluginReply::Done),
            ClaimVerb::Stage | ClaimVerb::Unstage if !stages => Ok(PluginReply::Done),
            ClaimVerb::Attach => {
                let readonly = usage.read_only && can.attach_read_only;
                let request =
                    Attach { volume_id, node_id, capability, readonly, secrets, volume_context };
                let Attached { publish_context } =
                    self.call(&method(verb), request, CALL_WAIT).await?;
                Ok(PluginReply::Attached { publish_context })
            }
            ClaimVerb::Stage => {
                let request = Stage {
                    volume_id,
                    publish_context,
                    staging,
                    capability,
                    secrets,
                    volume_context,
                };
                self.order(&method(verb), request).await
            }
            ClaimVerb::Publish(_) => {
                let request = Publish {
                    volume_id,
                    publish_context,
                    staging: if stages { staging } else { String::new() },
                    target,
                    capability,
                    readonly: usage.read_only,
                    secrets,
                    volume_context,
                };
                self.order(&method(verb), request).await
            }
            ClaimVerb::Unpublish(_) => {
                self.order(&method(verb), Unmount { volume_id, path: target }).await
            }
            ClaimVerb::Unstage => {
                self.order(&method(verb), Unmount { volume_id, path: staging }).await
            }
            ClaimVerb::Detach => {
                self.order(&method(verb), Detach { volume_id, node_id, secrets }).await
            }
        }
    }

    /// A call whose reply is empty.
    pub(crate) async fn order(
        &self,
        method: &str,
        request: impl Message + 'static,
    ) -> PluginAnswer {
        self.call(method, request, CALL_WAIT).await.map(|()| PluginReply::Done)
    }
}

fn method(verb: ClaimVerb) -> String {
    format!("{}/{}", if verb.is_for_controller() { "Controller" } else { "Node" }, verb.rpc())
}
