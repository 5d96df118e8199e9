//! The blocks of a job and of its groups.

use super::Shape::{Block, Blocks, Config, Duration, Flag, Keyed, Text, TextMap, Texts, Whole};
use super::service::{CONSUL, SERVICE};
use super::task::{SECRET, TASK, VAULT};
use super::{Schema, Unset, optional, preset, short, shorthand, zeroed};

pub static REQUEST: Schema = Schema::of(&[optional("", "Job", Block(&JOB))]).json_only(&[
    "EnforceIndex",
    "JobModifyIndex",
    "PolicyOverride",
    "PreserveCounts",
    "PreserveResources",
    "EvalPriority",
    "Submission",
    "Region",
    "Namespace",
    "SecretID",
]);

pub static JOB: Schema = Schema::of(&[
    optional("id", "ID", Text),
    optional("name", "Name", Text),
    optional("region", "Region", Text),
    optional("namespace", "Namespace", Text),
    optional("type", "Type", Text),
    optional("priority", "Priority", Whole),
    optional("all_at_once", "AllAtOnce", Flag),
    optional("datacenters", "Datacenters", Texts),
    optional("node_pool", "NodePool", Text),
    optional("meta", "Meta", TextMap),
    optional("constraint", "Constraints", Blocks(&CONSTRAINT)),
    optional("affinity", "Affinities", Blocks(&AFFINITY)),
    optional("spread", "Spreads", Blocks(&SPREAD)),
    optional("group", "TaskGroups", Blocks(&GROUP)),
    optional("update", "Update", Block(&UPDATE)),
    optional("migrate", "Migrate", Block(&MIGRATE)),
    optional("reschedule", "Reschedule", Block(&RESCHEDULE)),
    optional("periodic", "Periodic", Block(&PERIODIC)),
    optional("parameterized", "ParameterizedJob", Block(&PARAMETERIZED)),
    optional("multiregion", "Multiregion", Block(&MULTIREGION)),
    optional("ui", "UI", Block(&UI)),
    zeroed("", "Dispatched", Flag),
    short("task", Blocks(&TASK)),
    short("vault", Block(&VAULT)),
    short("secret", Blocks(&SECRET)),
])
.labelled(&["ID", "Name"])
.expanded(shorthand::job)
.json_only(&[
    "Stop",
    "ParentID",
    "Payload",
    "DispatchIdempotencyToken",
    "ConsulNamespace",
    "ConsulToken",
    "VaultNamespace",
    "VaultToken",
    "NomadTokenID",
    "Status",
    "StatusDescription",
    "Stable",
    "Version",
    "VersionTag",
    "SubmitTime",
    "CreateIndex",
    "ModifyIndex",
    "JobModifyIndex",
]);

static GROUP: Schema = Schema::of(&[
    optional("count", "Count", Whole),
    optional("meta", "Meta", TextMap),
    optional("shutdown_delay", "ShutdownDelay", Duration),
    optional("task", "Tasks", Blocks(&TASK)),
    optional("constraint", "Constraints", Blocks(&CONSTRAINT)),
    optional("affinity", "Affinities", Blocks(&AFFINITY)),
    optional("spread", "Spreads", Blocks(&SPREAD)),
    optional("restart", "RestartPolicy", Block(&RESTART)),
    optional("reschedule", "ReschedulePolicy", Block(&RESCHEDULE)),
    optional("update", "Update", Block(&UPDATE)),
    optional("migrate", "Migrate", Block(&MIGRATE)),
    optional("ephemeral_disk", "EphemeralDisk", Block(&EPHEMERAL_DISK)),
    optional("network", "Networks", Blocks(&NETWORK)),
    optional("service", "Services", Blocks(&SERVICE)),
    optional("volume", "Volumes", Keyed(&VOLUME)),
    optional("scaling", "Scaling", Block(&SCALING)),
    optional("consul", "Consul", Block(&CONSUL)),
    optional("disconnect", "Disconnect", Block(&DISCONNECT)),
    optional("stop_after_client_disconnect", "StopAfterClientDisconnect", Duration),
    optional("max_client_disconnect", "MaxClientDisconnect", Duration),
    optional("prevent_reschedule_on_lost", "PreventRescheduleOnLost", Flag),
    short("vault", Block(&VAULT)),
    short("secret", Blocks(&SECRET)),
])
.labelled(&["Name"])
.expanded(shorthand::group);

pub static CONSTRAINT: Schema = Schema::of(&[
    zeroed("attribute", "LTarget", Text),
    preset("operator", "Operand", Text, Unset::Text("=")),
    zeroed("value", "RTarget", Text),
    short("distinct_hosts", Text),
    short("distinct_property", Text),
    short("is_set", Text),
    short("is_not_set", Text),
    short("regexp", Text),
    short("semver", Text),
    short("set_contains", Text),
    short("set_contains_all", Text),
    short("set_contains_any", Text),
    short("version", Text),
])
.expanded(shorthand::operator);

pub static AFFINITY: Schema = Schema::of(&[
    zeroed("attribute", "LTarget", Text),
    preset("operator", "Operand", Text, Unset::Text("=")),
    zeroed("value", "RTarget", Text),
    optional("weight", "Weight", Whole),
    short("regexp", Text),
    short("semver", Text),
    short("set_contains", Text),
    short("set_contains_all", Text),
    short("set_contains_any", Text),
    short("version", Text),
])
.expanded(shorthand::operator);

static SPREAD: Schema = Schema::of(&[
    zeroed("attribute", "Attribute", Text),
    optional("weight", "Weight", Whole),
    optional("target", "SpreadTarget", Blocks(&SPREAD_TARGET)),
]);

static SPREAD_TARGET: Schema =
    Schema::of(&[optional("value", "Value", Text), zeroed("percent", "Percent", Whole)])
        .labelled(&["Value"]);

static UPDATE: Schema = Schema::of(&[
    optional("stagger", "Stagger", Duration),
    optional("max_parallel", "MaxParallel", Whole),
    optional("health_check", "HealthCheck", Text),
    optional("min_healthy_time", "MinHealthyTime", Duration),
    optional("healthy_deadline", "HealthyDeadline", Duration),
    optional("progress_deadline", "ProgressDeadline", Duration),
    optional("canary", "Canary", Whole),
    optional("auto_revert", "AutoRevert", Flag),
    optional("auto_promote", "AutoPromote", Flag),
]);

static MIGRATE: Schema = Schema::of(&[
    optional("max_parallel", "MaxParallel", Whole),
    optional("health_check", "HealthCheck", Text),
    optional("min_healthy_time", "MinHealthyTime", Duration),
    optional("healthy_deadline", "HealthyDeadline", Duration),
]);

static RESCHEDULE: Schema = Schema::of(&[
    optional("attempts", "Attempts", Whole),
    optional("interval", "Interval", Duration),
    optional("delay", "Delay", Duration),
    optional("delay_function", "DelayFunction", Text),
    optional("max_delay", "MaxDelay", Duration),
    optional("unlimited", "Unlimited", Flag),
]);

pub static RESTART: Schema = Schema::of(&[
    optional("attempts", "Attempts", Whole),
    optional("interval", "Interval", Duration),
    optional("delay", "Delay", Duration),
    optional("mode", "Mode", Text),
    optional("render_templates", "RenderTemplates", Flag),
]);

static DISCONNECT: Schema = Schema::of(&[
    optional("lost_after", "LostAfter", Duration),
    optional("stop_on_client_after", "StopOnClientAfter", Duration),
    optional("replace", "Replace", Flag),
    optional("reconcile", "Reconcile", Text),
]);

static EPHEMERAL_DISK: Schema = Schema::of(&[
    optional("sticky", "Sticky", Flag),
    optional("migrate", "Migrate", Flag),
    optional("size", "SizeMB", Whole),
]);

pub static NETWORK: Schema = Schema::of(&[
    zeroed("mode", "Mode", Text),
    zeroed("hostname", "Hostname", Text),
    zeroed("device", "Device", Text),
    zeroed("cidr", "CIDR", Text),
    zeroed("ip", "IP", Text),
    optional("mbits", "MBits", Whole),
    optional("port", "DynamicPorts", Blocks(&PORT)),
    optional("reserved_ports", "ReservedPorts", Blocks(&PORT)),
    optional("dns", "DNS", Block(&DNS)),
    optional("cni", "CNI", Block(&CNI)),
])
.expanded(shorthand::network);

static PORT: Schema = Schema::of(&[
    zeroed("static", "Value", Whole),
    zeroed("to", "To", Whole),
    zeroed("host_network", "HostNetwork", Text),
    zeroed("ignore_collision", "IgnoreCollision", Flag),
])
.labelled(&["Label"]);

static DNS: Schema = Schema::of(&[
    optional("servers", "Servers", Texts),
    optional("searches", "Searches", Texts),
    optional("options", "Options", Texts),
]);

static CNI: Schema = Schema::of(&[optional("args", "Args", TextMap)]);

static VOLUME: Schema = Schema::of(&[
    zeroed("type", "Type", Text),
    zeroed("source", "Source", Text),
    zeroed("read_only", "ReadOnly", Flag),
    zeroed("sticky", "Sticky", Flag),
    zeroed("access_mode", "AccessMode", Text),
    zeroed("attachment_mode", "AttachmentMode", Text),
    zeroed("per_alloc", "PerAlloc", Flag),
    optional("mount_options", "MountOptions", Block(&MOUNT_OPTIONS)),
])
.labelled(&["Name"]);

pub static MOUNT_OPTIONS: Schema =
    Schema::of(&[zeroed("fs_type", "FSType", Text), optional("mount_flags", "MountFlags", Texts)]);

static SCALING: Schema = Schema::of(&[
    preset("type", "Type", Text, Unset::Text("horizontal")),
    optional("min", "Min", Whole),
    preset("max", "Max", Whole, Unset::Refused),
    optional("enabled", "Enabled", Flag),
    optional("policy", "Policy", Config),
    zeroed("", "ID", Text),
    zeroed("", "Namespace", Text),
    zeroed("", "CreateIndex", Whole),
    zeroed("", "ModifyIndex", Whole),
])
.json_only(&["Target"]);

static PERIODIC: Schema = Schema::of(&[
    optional("enabled", "Enabled", Flag),
    optional("cron", "Spec", Text),
    optional("crons", "Specs", Texts),
    optional("prohibit_overlap", "ProhibitOverlap", Flag),
    optional("time_zone", "TimeZone", Text),
])
.expanded(shorthand::periodic)
.json_only(&["SpecType"]);

static PARAMETERIZED: Schema = Schema::of(&[
    zeroed("payload", "Payload", Text),
    optional("meta_required", "MetaRequired", Texts),
    optional("meta_optional", "MetaOptional", Texts),
]);

static MULTIREGION: Schema = Schema::of(&[
    optional("strategy", "Strategy", Block(&MULTIREGION_STRATEGY)),
    optional("region", "Regions", Blocks(&MULTIREGION_REGION)),
]);

static MULTIREGION_STRATEGY: Schema = Schema::of(&[
    optional("max_parallel", "MaxParallel", Whole),
    optional("on_failure", "OnFailure", Text),
]);

static MULTIREGION_REGION: Schema = Schema::of(&[
    optional("count", "Count", Whole),
    optional("datacenters", "Datacenters", Texts),
    zeroed("node_pool", "NodePool", Text),
    optional("meta", "Meta", TextMap),
])
.labelled(&["Name"]);

static UI: Schema = Schema::of(&[
    zeroed("description", "Description", Text),
    optional("link", "Links", Blocks(&UI_LINK)),
]);

static UI_LINK: Schema = Schema::of(&[zeroed("label", "Label", Text), zeroed("url", "URL", Text)]);
