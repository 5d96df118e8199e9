//! The keys of a file for `volume register` and `volume create`.

use bytesize::ByteSize;
use decamp_hcl::{TypeError, Value as Hcl};
use decamp_model::{AccessMode, AttachmentMode};
use serde_json::Value;

use super::Shape::{Block, Blocks, Converted, Text, TextMap};
use super::job::MOUNT_OPTIONS;
use super::{Object, Schema, Unset, optional, preset};

pub static VOLUME_FILE: Schema = Schema::of(&[
    preset("type", "Type", Text, Unset::Refused),
    preset("id", "ID", Text, Unset::Refused),
    preset("plugin_id", "PluginID", Text, Unset::Refused),
    preset("capability", "RequestedCapabilities", Blocks(&CAPABILITY), Unset::Refused),
    optional("namespace", "Namespace", Text),
    optional("name", "Name", Text),
    optional("external_id", "ExternalID", Text),
    optional("snapshot_id", "SnapshotID", Text),
    optional("clone_id", "CloneID", Text),
    optional("capacity_min", "RequestedCapacityMin", Converted(size)),
    optional("capacity_max", "RequestedCapacityMax", Converted(size)),
    optional("mount_options", "MountOptions", Block(&MOUNT_OPTIONS)),
    optional("topology_request", "RequestedTopologies", Block(&TOPOLOGY_REQUEST)),
    optional("secrets", "Secrets", TextMap),
    optional("parameters", "Parameters", TextMap),
    optional("context", "Context", TextMap),
]);

static CAPABILITY: Schema = Schema::of(&[
    preset("access_mode", "AccessMode", Converted(access_mode), Unset::Refused),
    preset("attachment_mode", "AttachmentMode", Converted(attachment_mode), Unset::Refused),
]);

static TOPOLOGY_REQUEST: Schema = Schema::of(&[
    optional("required", "Required", Block(&TOPOLOGIES)),
    optional("preferred", "Preferred", Block(&TOPOLOGIES)),
])
.expanded(lift_topologies);

static TOPOLOGIES: Schema = Schema::of(&[optional("topology", "Topologies", Blocks(&TOPOLOGY))]);

static TOPOLOGY: Schema = Schema::of(&[preset("segments", "Segments", TextMap, Unset::Refused)]);

/// In JSON, `Required` and `Preferred` are the lists themselves.
#[expect(clippy::unnecessary_wraps, reason = "it is an `Expand`")]
fn lift_topologies(request: &mut Object) -> Result<(), String> {
    request.values_mut().for_each(|block| *block = block["Topologies"].take());
    Ok(())
}

/// In bytes. `G` and `GB` are powers of 1000, and `Gi` and `GiB` of 1024.
fn size(value: &Hcl) -> Result<Value, TypeError> {
    let size = value.to_text().ok().and_then(|text| text.trim().parse::<ByteSize>().ok());
    let bytes = size.and_then(|size| i64::try_from(size.as_u64()).ok());
    bytes.map(Value::from).ok_or_else(|| value.mismatch("a size such as \"10GiB\" or \"500MB\""))
}

fn access_mode(value: &Hcl) -> Result<Value, TypeError> {
    let mode = AccessMode::from_name(&value.to_text()?).map(|mode| mode.name().into());
    mode.ok_or_else(|| {
        value.mismatch(
            "single-node-reader-only, single-node-writer, multi-node-reader-only, \
             multi-node-single-writer or multi-node-multi-writer",
        )
    })
}

fn attachment_mode(value: &Hcl) -> Result<Value, TypeError> {
    let mode = AttachmentMode::from_name(&value.to_text()?).map(|mode| mode.name().into());
    mode.ok_or_else(|| value.mismatch("file-system or block-device"))
}
