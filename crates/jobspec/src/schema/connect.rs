//! The blocks of the service mesh.

use super::Shape::{
    Block, Blocks, Config, Duration, Flag, Keyed, Text, TextMap, Texts, Whole, Wholes,
};
use super::task::{IDENTITY, LOGS, RESOURCES, VOLUME_MOUNT};
use super::{Schema, optional, zeroed};

pub static CONNECT: Schema = Schema::of(&[
    zeroed("native", "Native", Flag),
    optional("sidecar_service", "SidecarService", Block(&SIDECAR_SERVICE)),
    optional("sidecar_task", "SidecarTask", Block(&SIDECAR_TASK)),
    optional("gateway", "Gateway", Block(&GATEWAY)),
]);

static SIDECAR_SERVICE: Schema = Schema::of(&[
    optional("tags", "Tags", Texts),
    zeroed("port", "Port", Text),
    optional("meta", "Meta", TextMap),
    zeroed("disable_default_tcp_check", "DisableDefaultTCPCheck", Flag),
    optional("proxy", "Proxy", Block(&SIDECAR_PROXY)),
]);

static SIDECAR_TASK: Schema = Schema::of(&[
    zeroed("name", "Name", Text),
    zeroed("driver", "Driver", Text),
    zeroed("user", "User", Text),
    optional("config", "Config", Config),
    optional("env", "Env", TextMap),
    optional("meta", "Meta", TextMap),
    optional("kill_timeout", "KillTimeout", Duration),
    zeroed("kill_signal", "KillSignal", Text),
    optional("shutdown_delay", "ShutdownDelay", Duration),
    optional("resources", "Resources", Block(&RESOURCES)),
    optional("logs", "LogConfig", Block(&LOGS)),
    optional("volume_mount", "VolumeMounts", Blocks(&VOLUME_MOUNT)),
    optional("identity", "Identities", Blocks(&IDENTITY)),
]);

static SIDECAR_PROXY: Schema = Schema::of(&[
    zeroed("local_service_address", "LocalServiceAddress", Text),
    zeroed("local_service_port", "LocalServicePort", Whole),
    optional("expose", "Expose", Block(&EXPOSE)),
    optional("upstreams", "Upstreams", Blocks(&UPSTREAM)),
    optional("transparent_proxy", "TransparentProxy", Block(&TRANSPARENT_PROXY)),
    optional("config", "Config", Config),
])
.json_only(&["ExposeConfig"]);

static EXPOSE: Schema =
    Schema::of(&[optional("path", "Paths", Blocks(&EXPOSE_PATH))]).json_only(&["Path"]);

static EXPOSE_PATH: Schema = Schema::of(&[
    zeroed("path", "Path", Text),
    zeroed("protocol", "Protocol", Text),
    zeroed("local_path_port", "LocalPathPort", Whole),
    zeroed("listener_port", "ListenerPort", Text),
]);

static UPSTREAM: Schema = Schema::of(&[
    zeroed("destination_name", "DestinationName", Text),
    zeroed("destination_namespace", "DestinationNamespace", Text),
    zeroed("destination_peer", "DestinationPeer", Text),
    zeroed("destination_partition", "DestinationPartition", Text),
    zeroed("destination_type", "DestinationType", Text),
    zeroed("datacenter", "Datacenter", Text),
    zeroed("local_bind_port", "LocalBindPort", Whole),
    zeroed("local_bind_address", "LocalBindAddress", Text),
    zeroed("local_bind_socket_path", "LocalBindSocketPath", Text),
    zeroed("local_bind_socket_mode", "LocalBindSocketMode", Text),
    optional("mesh_gateway", "MeshGateway", Block(&UPSTREAM_MESH_GATEWAY)),
    optional("config", "Config", Config),
]);

static UPSTREAM_MESH_GATEWAY: Schema = Schema::of(&[zeroed("mode", "Mode", Text)]);

static TRANSPARENT_PROXY: Schema = Schema::of(&[
    zeroed("uid", "UID", Text),
    zeroed("outbound_port", "OutboundPort", Whole),
    optional("exclude_inbound_ports", "ExcludeInboundPorts", Texts),
    optional("exclude_outbound_ports", "ExcludeOutboundPorts", Wholes),
    optional("exclude_outbound_cidrs", "ExcludeOutboundCIDRs", Texts),
    optional("exclude_uids", "ExcludeUIDs", Texts),
    zeroed("no_dns", "NoDNS", Flag),
]);

static GATEWAY: Schema = Schema::of(&[
    optional("proxy", "Proxy", Block(&GATEWAY_PROXY)),
    optional("ingress", "Ingress", Block(&INGRESS)),
    optional("terminating", "Terminating", Block(&TERMINATING)),
    optional("mesh", "Mesh", Block(&MESH)),
]);

static GATEWAY_PROXY: Schema = Schema::of(&[
    optional("connect_timeout", "ConnectTimeout", Duration),
    zeroed("envoy_gateway_bind_tagged_addresses", "EnvoyGatewayBindTaggedAddresses", Flag),
    optional("envoy_gateway_bind_addresses", "EnvoyGatewayBindAddresses", Keyed(&BIND_ADDRESS)),
    zeroed("envoy_gateway_no_default_bind", "EnvoyGatewayNoDefaultBind", Flag),
    zeroed("envoy_dns_discovery_type", "EnvoyDNSDiscoveryType", Text),
    optional("config", "Config", Config),
]);

static BIND_ADDRESS: Schema =
    Schema::of(&[zeroed("address", "Address", Text), zeroed("port", "Port", Whole)])
        .labelled(&["Name"]);

static INGRESS: Schema = Schema::of(&[
    optional("tls", "TLS", Block(&GATEWAY_TLS)),
    optional("listener", "Listeners", Blocks(&LISTENER)),
]);

static GATEWAY_TLS: Schema = Schema::of(&[
    zeroed("enabled", "Enabled", Flag),
    zeroed("tls_min_version", "TLSMinVersion", Text),
    zeroed("tls_max_version", "TLSMaxVersion", Text),
    optional("cipher_suites", "CipherSuites", Texts),
    optional("sds", "SDS", Block(&SECRET_DISCOVERY)),
]);

static SECRET_DISCOVERY: Schema = Schema::of(&[
    zeroed("cluster_name", "ClusterName", Text),
    zeroed("cert_resource", "CertResource", Text),
]);

static LISTENER: Schema = Schema::of(&[
    zeroed("port", "Port", Whole),
    zeroed("protocol", "Protocol", Text),
    optional("service", "Services", Blocks(&INGRESS_SERVICE)),
]);

static INGRESS_SERVICE: Schema = Schema::of(&[
    zeroed("name", "Name", Text),
    optional("hosts", "Hosts", Texts),
    optional("tls", "TLS", Block(&GATEWAY_TLS)),
    optional("request_headers", "RequestHeaders", Block(&HEADER_CHANGES)),
    optional("response_headers", "ResponseHeaders", Block(&HEADER_CHANGES)),
    optional("max_connections", "MaxConnections", Whole),
    optional("max_pending_requests", "MaxPendingRequests", Whole),
    optional("max_concurrent_requests", "MaxConcurrentRequests", Whole),
]);

static HEADER_CHANGES: Schema = Schema::of(&[
    optional("add", "Add", TextMap),
    optional("set", "Set", TextMap),
    optional("remove", "Remove", Texts),
]);

static TERMINATING: Schema =
    Schema::of(&[optional("service", "Services", Blocks(&LINKED_SERVICE))]);

static LINKED_SERVICE: Schema = Schema::of(&[
    zeroed("name", "Name", Text),
    zeroed("ca_file", "CAFile", Text),
    zeroed("cert_file", "CertFile", Text),
    zeroed("key_file", "KeyFile", Text),
    zeroed("sni", "SNI", Text),
]);

static MESH: Schema = Schema::of(&[]);
