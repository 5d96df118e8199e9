//! What only a provider knows: its own list of disks, and its snapshots.

use decamp_model::{Name, Page, PluginReply, PluginRequest, Secrets, VolumeKey};
use decamp_server::Server;
use decamp_wire::request::volumes::{Snapshot, Snapshots};
use decamp_wire::{request, volume};

use super::find;
use crate::call::Call;
use crate::error::{Error, Result};
use crate::provider::Provider;
use crate::query;

pub(crate) async fn list(server: &Server, call: &Call) -> Result {
    let (state, plugin) = (query::current_state(server, false).await?, plugin(call)?);
    let provider = Provider { server, state: &state, plugin: &plugin };
    let reply = provider.ask(PluginRequest::ListVolumes(page(call)?)).await?;
    let PluginReply::Volumes { volumes, next_token } = reply else {
        return Err(provider.misunderstood());
    };
    let body = call.json(&volume::external(&volumes, &next_token));
    Ok(query::stamped(server, state.index(), body))
}

pub(crate) async fn list_snapshots(server: &Server, call: &Call) -> Result {
    let (state, plugin) = (query::current_state(server, false).await?, plugin(call)?);
    let provider = Provider { server, state: &state, plugin: &plugin };
    let request =
        PluginRequest::ListSnapshots(page(call)?, call.secrets_over(&Secrets::default())?);
    let PluginReply::Snapshots { snapshots, next_token } = provider.ask(request).await? else {
        return Err(provider.misunderstood());
    };
    let views =
        Vec::from_iter(snapshots.into_iter().map(|it| volume::snapshot(it, &plugin, "", "")));
    Ok(query::stamped(server, state.index(), call.json(&volume::snapshots(views, &next_token))))
}

pub(crate) async fn create_snapshots(server: &Server, call: &Call) -> Result {
    let wanted = request::read::<Snapshots>(&call.body)?.checked()?;
    let state = query::current_state(server, false).await?;
    let mut views = Vec::new();
    for Snapshot { volume: id, name, secrets: own, parameters } in &wanted {
        let spec = &find(&state, &VolumeKey::new(call.params.namespace(), id))?.spec;
        let mut secrets = call.secrets_over(&spec.secrets)?;
        secrets.0.extend(own.clone());
        let request = PluginRequest::CreateSnapshot {
            external_id: spec.external_id.clone(),
            name: name.clone(),
            parameters: parameters.clone(),
            secrets,
        };
        let provider = Provider { server, state: &state, plugin: &spec.plugin };
        let PluginReply::Snapshot(made) = provider.ask(request).await? else {
            return Err(provider.misunderstood());
        };
        views.push(volume::snapshot(made, &spec.plugin, name, id));
    }
    Ok(query::stamped(server, state.index(), call.json(&volume::snapshots(views, ""))))
}

pub(crate) async fn delete_snapshot(server: &Server, call: &Call) -> Result {
    let (state, plugin) = (query::current_state(server, false).await?, plugin(call)?);
    let id = required(call, "snapshot_id")?.to_owned();
    let request =
        PluginRequest::DeleteSnapshot { id, secrets: call.secrets_over(&Secrets::default())? };
    Provider { server, state: &state, plugin: &plugin }.ask(request).await?;
    Ok(query::stamped(server, state.index(), call.json(&())))
}

fn plugin(call: &Call) -> Result<Name> {
    required(call, "plugin_id").map(Name::from)
}

fn required<'a>(call: &'a Call, name: &str) -> Result<&'a str> {
    let missing = || Error::bad_request(format_args!("the {name} parameter is missing"));
    call.params.text(name).ok_or_else(missing)
}

/// The provider cuts the pages, so the token is its own.
fn page(call: &Call) -> Result<Page> {
    let size = call.params.parsed("per_page")?.unwrap_or(0);
    Ok(Page { size, token: call.params.text("next_token").unwrap_or_default().to_owned() })
}
