//! Where on this node the volumes that a task mounts are.

use std::path::PathBuf;

use decamp_drivers::exec::Mount;
use decamp_model::VolumeUse;
use decamp_model::job::{Propagation, Task, VolumeMount};

use super::env::{Context, Scope};

/// `published` tells where a CSI volume is on the host.
pub fn volumes(
    context: Context,
    scope: &Scope,
    task: &Task,
    published: impl Fn(&VolumeUse) -> PathBuf,
) -> Result<Vec<Mount>, String> {
    let resolve = |wish: &VolumeMount| {
        let (source, read_only) = source(context, &wish.volume, &published)?;
        Ok(Mount {
            source,
            destination: scope.fill(&wish.destination).into(),
            read_only: read_only || wish.read_only,
            propagation: wish.propagation_mode,
        })
    };
    task.volume_mounts.iter().map(resolve).collect()
}

/// A directory of a storage plugin. What the plugin mounts there is meant for the host.
pub fn for_plugin((source, destination): (PathBuf, String)) -> Mount {
    let propagation = Propagation::Bidirectional;
    Mount { source, destination: destination.into(), read_only: false, propagation }
}

/// The volume's path, and whether the node or the group allows only reading.
fn source(
    Context { node, group, order, .. }: Context,
    label: &str,
    published: impl Fn(&VolumeUse) -> PathBuf,
) -> Result<(PathBuf, bool), String> {
    let request = group.volumes.get(label);
    let request = request.ok_or_else(|| format!("the group has no volume {label:?}"))?;
    let name = request.source_for(order.slot);
    if request.is_csi() {
        let used = order.volumes.iter().find(|used| used.label == label);
        let used =
            used.ok_or_else(|| format!("the allocation has no claim on the volume {name:?}"))?;
        return Ok((published(used), used.usage.read_only));
    }
    let offer = node.profile.host_volumes.get(&name);
    let offer = offer.ok_or_else(|| format!("this node has no host volume {name:?}"))?;
    Ok((offer.path.clone().into(), offer.read_only || request.read_only))
}

#[cfg(test)]
mod tests {
    use decamp_model::HostVolume;
    use decamp_model::job::{Group, VolumeRequest};

    use super::super::env::tests::with_context;
    use super::*;

    /// Of a `per_alloc` host volume, which the node, the group and the task may each make read-only.
    fn mounts(
        offered: &str,
        [by_node, by_group, by_task]: [bool; 3],
    ) -> Result<Vec<Mount>, String> {
        let request = VolumeRequest {
            source: "shard".into(),
            per_alloc: true,
            read_only: by_group,
            ..Default::default()
        };
        let group = Group { volumes: [("data".into(), request)].into(), ..Group::default() };
        let wish = VolumeMount {
            volume: "data".into(),
            destination: "${NOMAD_TASK_DIR}/db".into(),
            read_only: by_task,
            ..Default::default()
        };
        let task = Task { driver: "exec".into(), volume_mounts: vec![wish], ..Task::default() };
        with_context(&group, false, |context| {
            let mut node = context.node.clone();
            let offer = HostVolume { path: "/srv".into(), read_only: by_node };
            node.profile.host_volumes.insert(offered.into(), offer);
            let context = Context { node: &node, ..context };
            volumes(context, &Scope::new(context, Some(&task)), &task, |_| PathBuf::new())
        })
    }

    #[test]
    fn a_host_volume_is_found_by_its_slot() {
        let mount = mounts("shard[2]", [false; 3]).unwrap().remove(0);
        assert_eq!((mount.source, mount.destination), ("/srv".into(), "/local/db".into()));
        assert!(!mount.read_only);
        assert!(mounts("shard", [false; 3]).unwrap_err().contains("no host volume \"shard[2]\""));
    }

    #[test]
    fn any_one_party_makes_a_mount_read_only() {
        for wishes in [[true, false, false], [false, true, false], [false, false, true]] {
            assert!(mounts("shard[2]", wishes).unwrap()[0].read_only);
        }
    }
}
