//! A group's volumes, where its tasks mount them, and the tasks that are CSI plugins.

use decamp_hcl::nearest;
use decamp_model::job::{CsiPlugin, Group, JobKind, Task, VolumeMount, VolumeRequest};
use decamp_model::{AccessMode, AttachmentMode, Usage, VolumeSpec};

use super::{Checker, driver, repeated};

const MAX_ID_BYTES: usize = 200;

pub fn check<'a>(c: &mut Checker<'a>, kind: JobKind, group: &'a Group) {
    for (name, volume) in &group.volumes {
        c.within("volume", name, |c| check_volume(c, kind, group, volume));
    }
    let disks = group.volumes.values().filter(|it| it.is_csi());
    for (source, _) in repeated(disks.map(|it| (&it.source, it.per_alloc))) {
        c.error(format_args!("CSI volume {source:?} is requested twice; mount one block twice"));
    }
    for task in &group.tasks {
        c.within("task", &task.name, |c| {
            check_mounts(c, group, task);
            task.csi_plugin.iter().for_each(|plugin| check_plugin(c, plugin));
        });
    }
}

fn check_volume(c: &mut Checker<'_>, kind: JobKind, group: &Group, volume: &VolumeRequest) {
    c.require(!volume.source.is_empty(), "the volume has no source");
    if volume.per_alloc {
        c.require(
            !runs_on_every_node(kind),
            "per_alloc cannot be used in a system or sysbatch job, whose allocations share an index",
        );
        c.require(
            !has_canaries(group),
            "per_alloc cannot be used with canaries: one would need the volume of a running allocation",
        );
    }
    match volume.kind.as_str() {
        "csi" => check_csi(c, kind, group, volume),
        "host" => check_host(c, volume),
        other => c.error(format_args!("type must be host or csi, not {other:?}")),
    }
}

fn check_host(c: &mut Checker<'_>, volume: &VolumeRequest) {
    c.require(volume.mount_options.is_none(), "a host volume cannot have mount_options");
    c.require(
        matches!(volume.attachment_mode.as_str(), "" | "file-system"),
        "a host volume's attachment_mode can only be file-system",
    );
    match volume.access_mode.as_str() {
        "" | "single-node-writer" | "single-node-multi-writer" => {}
        "single-node-reader-only" => {
            c.require(volume.read_only, "a single-node-reader-only volume needs read_only = true");
        }
        mode @ "single-node-single-writer" => {
            c.error(format_args!(
                "Decamp does not support dynamic host volumes, which {mode} needs"
            ));
        }
        other => c.error(format_args!("a host volume cannot have the access_mode {other:?}")),
    }
}

fn check_csi(c: &mut Checker<'_>, kind: JobKind, group: &Group, volume: &VolumeRequest) {
    check_choice(c, "access_mode", &volume.access_mode, &AccessMode::ALL.map(AccessMode::name));
    let attachments = AttachmentMode::ALL.map(AttachmentMode::name);
    check_choice(c, "attachment_mode", &volume.attachment_mode, &attachments);
    let Some(usage) = Usage::of(volume, &VolumeSpec::default()) else { return };

    let mode = usage.capability.access.name();
    c.require(
        volume.read_only == usage.read_only,
        format_args!("a {mode} volume needs read_only = true"),
    );
    c.require(
        usage.capability.attachment == AttachmentMode::FileSystem
            || usage.mount_options == Default::default(),
        "a block-device volume cannot have mount_options",
    );
    if volume.per_alloc || usage.goes_with(&usage) {
        return;
    }
    let count = group.count;
    c.require(
        count <= 1,
        format_args!("{count} allocations cannot share a {mode} volume; set per_alloc = true"),
    );
    c.require(
        !has_canaries(group),
        format_args!("a canary cannot share a {mode} volume with the allocation that it replaces"),
    );
    c.advise(!runs_on_every_node(kind), format_args!("only one node can have a {mode} volume"));
}

fn check_mounts(c: &mut Checker<'_>, group: &Group, task: &Task) {
    c.require(
        task.volume_mounts.is_empty() || task.driver != driver::RAW_EXEC,
        "volume_mount: raw_exec cannot mount volumes, as its tasks have no root; use exec",
    );
    for mount in &task.volume_mounts {
        let name = &mount.volume;
        if !group.volumes.contains_key(name) {
            let hint = hint(name, group.volumes.keys().map(String::as_str));
            c.error(format_args!(
                "volume_mount: volume {name:?} is not declared in the group{hint}"
            ));
        }
        check_mount(c, mount);
    }
    let places: Vec<_> = task.volume_mounts.iter().map(|it| steps(&it.destination)).collect();
    for place in repeated(places.iter().filter(|place| !place.is_empty())) {
        c.error(format_args!(
            "more than one volume_mount has the destination /{}",
            place.join("/")
        ));
    }
}

fn check_mount(c: &mut Checker<'_>, mount: &VolumeMount) {
    let VolumeMount { destination, selinux_label, .. } = mount;
    let steps = steps(destination);
    if destination.is_empty() {
        c.error("a volume_mount has no destination");
    } else {
        c.require(
            !steps.is_empty() && !steps.contains(&"..") && !destination.contains('\0'),
            format_args!(
                "volume_mount destination {destination:?} must be a path beneath the task's root, \
                 without \"..\""
            ),
        );
    }
    match selinux_label.as_str() {
        "" => {}
        "z" | "Z" => c.advise(false, "volume_mount selinux_label has no effect"),
        other => c.error(format_args!("volume_mount selinux_label must be z or Z, not {other:?}")),
    }
}

fn check_plugin(c: &mut Checker<'_>, plugin: &CsiPlugin) {
    let CsiPlugin { id, kind, mount_dir, stage_publish_base_dir, health_timeout } = plugin;
    // It becomes the name of a directory.
    c.require(
        !matches!(id.as_str(), "" | "." | "..")
            && !id.contains(['/', '\0'])
            && id.len() <= MAX_ID_BYTES,
        format_args!("csi_plugin id must be 1 to {MAX_ID_BYTES} bytes, and no path, not {id:?}"),
    );
    check_choice(c, "csi_plugin type", kind, &["node", "controller", "monolith"]);
    for (key, path) in
        [("mount_dir", mount_dir), ("stage_publish_base_dir", stage_publish_base_dir)]
    {
        c.require(
            path.starts_with('/') && !steps(path).contains(&".."),
            format_args!("csi_plugin {key} must be an absolute path without \"..\", not {path:?}"),
        );
    }
    c.require(!health_timeout.is_negative(), "csi_plugin health_timeout must not be negative");
}

fn check_choice(c: &mut Checker<'_>, key: &str, value: &str, choices: &[&str]) {
    if !choices.contains(&value) {
        c.error(format_args!("{key} must be one of {}, not {value:?}", choices.join(", ")));
    }
}

fn hint<'a>(name: &str, names: impl Iterator<Item = &'a str>) -> String {
    nearest(name, names).map(|near| format!("; did you mean {near:?}?")).unwrap_or_default()
}

fn steps(path: &str) -> Vec<&str> {
    path.split('/').filter(|step| !matches!(*step, "" | ".")).collect()
}

fn has_canaries(group: &Group) -> bool {
    group.update.as_ref().is_some_and(|update| update.canary > 0)
}

fn runs_on_every_node(kind: JobKind) -> bool {
    !matches!(kind, JobKind::Service | JobKind::Batch)
}
