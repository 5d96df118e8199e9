//! The orders and options that are about volumes and their plugin.

use decamp_model::job::{CsiPlugin, VolumeRequest};
use decamp_model::{
    AccessMode, AttachmentMode, Capability, DEFAULT_NAMESPACE, VolumeKey, VolumeSpec,
};
use decamp_state::Command;

use super::{Options, node_id};
use crate::storage::{PLUGIN, Symptom, Traits, Trouble};
use crate::{Verdict, ensure};

/// `provider`, with `controller=false`, `attaches=false`, `stages=false` or `max_volumes=`.
pub(super) fn traits(words: &[&str]) -> Verdict<Traits> {
    let mut with = Options::default();
    with.add(words);
    let controller = with.or("controller", true)?;
    let attaches = with.or("attaches", true)? && controller;
    let (stages, max_volumes) = (with.or("stages", true)?, with.or("max_volumes", 0)?);
    with.finish().map(|()| Traits { controller, attaches, stages, max_volumes })
}

/// `plugin HOW`, for all calls or only `at=` one, such as `ControllerUnpublishVolume`.
pub(super) fn trouble(how: &str, words: &[&str]) -> Verdict<Trouble> {
    use Symptom::{Dawdles, Fails, Hangs, LosesReplies, Refuses};

    let symptoms = match how {
        "works" => Vec::new(),
        "fails" => vec![Some(Fails)],
        "refuses" => vec![Some(Refuses)],
        "hangs" => vec![Some(Hangs)],
        "loses-replies" => vec![Some(LosesReplies)],
        "dawdles" => vec![Some(Dawdles)],
        "flaky" => [[None; 4], [Fails, Fails, LosesReplies, Dawdles].map(Some)].concat(),
        _ => return Err(format!("no plugin {how}")),
    };
    let mut with = Options::default();
    with.add(words);
    let only = with.take("at")?;
    with.finish().map(|()| Trouble { symptoms, only })
}

/// `volume ID` registers one that allows every access mode; `deregister ID`; `detach ID on=NODE`.
pub(super) fn request(verb: &str, id: &str, with: &mut Options) -> Verdict<Option<Command>> {
    let volume = VolumeKey::new(DEFAULT_NAMESPACE, id);
    let capability = |access| Capability { access, attachment: AttachmentMode::FileSystem };
    Ok(Some(match verb {
        "volume" => Command::RegisterVolume(Box::new(VolumeSpec {
            key: volume,
            plugin: PLUGIN.into(),
            external_id: id.to_owned(),
            capabilities: AccessMode::ALL.map(capability).into(),
            ..VolumeSpec::default()
        })),
        "deregister" => Command::DeregisterVolume { volume, force: false },
        "detach" => {
            let node: String = with.take("on")?.ok_or("detach needs on=NODE")?;
            Command::DetachVolume { volume, node: node_id(&node) }
        }
        _ => return Ok(None),
    }))
}

impl Options {
    /// A job's `volume=`, with `access=`, `read_only` and `per_alloc`.
    pub(super) fn volume(&mut self) -> Verdict<Option<VolumeRequest>> {
        let Some(source) = self.take("volume")? else { return Ok(None) };
        let access_mode = self.or("access", AccessMode::default().name().to_owned())?;
        ensure!(AccessMode::from_name(&access_mode).is_some(), "no access mode {access_mode}");
        Ok(Some(VolumeRequest {
            name: "data".into(),
            kind: "csi".into(),
            source,
            access_mode,
            attachment_mode: AttachmentMode::FileSystem.name().into(),
            read_only: self.flag("read_only")?,
            per_alloc: self.flag("per_alloc")?,
            ..VolumeRequest::default()
        }))
    }

    /// A job's `plugin=node`, `controller` or `monolith`.
    pub(super) fn plugin(&mut self) -> Verdict<Option<CsiPlugin>> {
        let plugin = |kind| CsiPlugin { id: PLUGIN.into(), kind, ..CsiPlugin::default() };
        Ok(self.take("plugin")?.map(plugin))
    }
}
