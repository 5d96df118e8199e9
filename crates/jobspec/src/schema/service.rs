//! The blocks of a service.

use super::Shape::{Block, Blocks, Duration, Flag, Text, TextMap, Texts, TextsMap, Whole};
use super::connect::CONNECT;
use super::task::IDENTITY;
use super::{Schema, optional, zeroed};

pub static SERVICE: Schema = Schema::of(&[
    zeroed("name", "Name", Text),
    zeroed("provider", "Provider", Text),
    zeroed("port", "PortLabel", Text),
    zeroed("address", "Address", Text),
    zeroed("address_mode", "AddressMode", Text),
    optional("tags", "Tags", Texts),
    optional("canary_tags", "CanaryTags", Texts),
    zeroed("enable_tag_override", "EnableTagOverride", Flag),
    optional("meta", "Meta", TextMap),
    optional("canary_meta", "CanaryMeta", TextMap),
    optional("tagged_addresses", "TaggedAddresses", TextMap),
    zeroed("task", "TaskName", Text),
    zeroed("on_update", "OnUpdate", Text),
    zeroed("cluster", "Cluster", Text),
    zeroed("kind", "Kind", Text),
    optional("check", "Checks", Blocks(&CHECK)),
    optional("check_restart", "CheckRestart", Block(&CHECK_RESTART)),
    optional("connect", "Connect", Block(&CONNECT)),
    optional("identity", "Identity", Block(&IDENTITY)),
    optional("weights", "Weights", Block(&WEIGHTS)),
])
.json_only(&["Namespace"]);

static CHECK: Schema = Schema::of(&[
    zeroed("name", "Name", Text),
    zeroed("type", "Type", Text),
    zeroed("interval", "Interval", Duration),
    zeroed("timeout", "Timeout", Duration),
    zeroed("port", "PortLabel", Text),
    zeroed("address_mode", "AddressMode", Text),
    zeroed("advertise", "Advertise", Text),
    zeroed("path", "Path", Text),
    zeroed("protocol", "Protocol", Text),
    zeroed("method", "Method", Text),
    optional("header", "Header", TextsMap),
    zeroed("body", "Body", Text),
    zeroed("command", "Command", Text),
    optional("args", "Args", Texts),
    zeroed("task", "TaskName", Text),
    zeroed("expose", "Expose", Flag),
    zeroed("initial_status", "InitialStatus", Text),
    zeroed("notes", "Notes", Text),
    zeroed("tls_server_name", "TLSServerName", Text),
    zeroed("tls_skip_verify", "TLSSkipVerify", Flag),
    zeroed("grpc_service", "GRPCService", Text),
    zeroed("grpc_use_tls", "GRPCUseTLS", Flag),
    zeroed("success_before_passing", "SuccessBeforePassing", Whole),
    zeroed("failures_before_critical", "FailuresBeforeCritical", Whole),
    zeroed("failures_before_warning", "FailuresBeforeWarning", Whole),
    zeroed("on_update", "OnUpdate", Text),
    optional("check_restart", "CheckRestart", Block(&CHECK_RESTART)),
]);

static CHECK_RESTART: Schema = Schema::of(&[
    zeroed("limit", "Limit", Whole),
    optional("grace", "Grace", Duration),
    zeroed("ignore_warnings", "IgnoreWarnings", Flag),
]);

static WEIGHTS: Schema =
    Schema::of(&[zeroed("passing", "Passing", Whole), zeroed("warning", "Warning", Whole)]);

pub static CONSUL: Schema = Schema::of(&[
    zeroed("namespace", "Namespace", Text),
    zeroed("cluster", "Cluster", Text),
    zeroed("partition", "Partition", Text),
]);
