//! Services, their checks, and the ports that both name.

use std::collections::BTreeSet;

use decamp_model::Duration;
use decamp_model::job::{
    AddressMode, Check, CheckKind, Group, Network, OnUpdate, Provider, Service,
};

use super::{Checker, repeated};

const MAX_NAME_BYTES: usize = 63;
const MIN_CHECK_TIME: Duration = Duration::from_secs(1);
const METHODS: &[&str] =
    &["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "CONNECT", "OPTIONS", "TRACE"];

/// The labels of the ports that a group declares.
type Labels<'a> = BTreeSet<&'a str>;

/// Checks the services of a group and of its tasks.
pub fn check_all<'a>(c: &mut Checker<'a>, group: &'a Group) {
    let task_networks = group.tasks.iter().flat_map(|task| &task.resources.networks);
    let ports = group.ports().chain(task_networks.flat_map(Network::ports));
    let labels: Labels<'_> = ports.map(|port| port.label.as_str()).collect();

    check_list(c, &group.services, &labels);
    for task in &group.tasks {
        c.within("task", &task.name, |c| check_list(c, &task.services, &labels));
    }
}

fn check_list<'a>(c: &mut Checker<'a>, services: &'a [Service], labels: &Labels<'_>) {
    for (name, _) in repeated(services.iter().map(|service| (&service.name, &service.port_label))) {
        c.error(format_args!("service {name:?} is defined more than once for one port"));
    }
    // Consul has rules of its own, and its services are refused as unsupported.
    for service in services.iter().filter(|service| service.provider == Provider::Nomad) {
        c.within("service", &service.name, |c| {
            check_service(c, service, labels);
            for check in &service.checks {
                c.within("check", &check.name, |c| check_check(c, service, check, labels));
            }
        });
    }
}

fn check_service(c: &mut Checker<'_>, service: &Service, labels: &Labels<'_>) {
    c.require(
        is_host_name(&without_variables(&service.name)),
        format_args!("the name must be up to {MAX_NAME_BYTES} letters, digits and inner dashes"),
    );
    c.require(
        service.address.is_empty() || service.address_mode == AddressMode::Auto,
        "address needs address_mode = \"auto\"",
    );
    check_port(c, &service.port_label, labels);
    for (is_set, key) in [
        (!service.meta.is_empty(), "meta"),
        (!service.canary_meta.is_empty(), "canary_meta"),
        (!service.tagged_addresses.is_empty(), "tagged_addresses"),
        (service.enable_tag_override, "enable_tag_override"),
        (service.weights.is_some(), "weights"),
        (!service.kind.is_empty(), "kind"),
        (!matches!(service.cluster.as_str(), "" | "default"), "cluster"),
    ] {
        c.advise(!is_set, format_args!("{key} has no effect without Consul"));
    }
}

fn check_port(c: &mut Checker<'_>, label: &str, labels: &Labels<'_>) {
    let is_number = label.parse::<u16>().is_ok_and(|number| number > 0);
    if label.is_empty() || is_number || label.contains("${") || labels.contains(label) {
        return;
    }
    let hint = decamp_hcl::nearest(label, labels.iter().copied());
    let hint = hint.map(|near| format!("; did you mean {near:?}?")).unwrap_or_default();
    c.error(format_args!("port {label:?} is not declared in the group's network block{hint}"));
}

fn check_check(c: &mut Checker<'_>, service: &Service, check: &Check, labels: &Labels<'_>) {
    match check.kind {
        CheckKind::Http => check_request(c, check),
        CheckKind::Tcp => {}
        CheckKind::Grpc | CheckKind::Script => c.error("type must be http or tcp without Consul"),
    }
    for (key, time) in [("interval", check.interval), ("timeout", check.timeout)] {
        c.require(
            time >= MIN_CHECK_TIME,
            format_args!("{key} must be at least {MIN_CHECK_TIME}, not {time}"),
        );
    }
    c.require(
        !check.port_label.is_empty() || !service.port_label.is_empty(),
        "neither the check nor its service has a port",
    );
    check_port(c, &check.port_label, labels);

    if let Some(restart) = &check.check_restart {
        c.require(!restart.grace.is_negative(), "check_restart grace must not be negative");
        c.require(!restart.ignore_warnings, "check_restart ignore_warnings needs Consul");
        c.require(
            check.on_update != OnUpdate::Ignore,
            "on_update = \"ignore\" does not go with check_restart",
        );
    }
    for (is_set, key) in [
        (check.on_update == OnUpdate::IgnoreWarnings, "on_update = \"ignore_warnings\""),
        (check.success_before_passing > 0, "success_before_passing"),
        (check.failures_before_critical > 0, "failures_before_critical"),
        (check.failures_before_warning > 0, "failures_before_warning"),
        (check.expose, "expose"),
        (!check.tls_server_name.is_empty(), "tls_server_name"),
    ] {
        c.require(!is_set, format_args!("{key} needs Consul"));
    }
    for (is_set, key) in [
        (!check.initial_status.is_empty(), "initial_status"),
        (!check.command.is_empty() || !check.args.is_empty(), "command"),
        (!check.grpc_service.is_empty() || check.grpc_use_tls, "gRPC"),
        (check.tls_skip_verify && check.protocol != "https", "tls_skip_verify"),
    ] {
        c.advise(!is_set, format_args!("{key} has no effect on this check"));
    }
}

fn check_request(c: &mut Checker<'_>, check: &Check) {
    let Check { path, method, protocol, .. } = check;
    c.require(!path.is_empty(), "an http check needs a path");
    c.require(
        !path.split(['/', '?']).next().is_some_and(|start| start.ends_with(':')),
        format_args!("path {path:?} must not name a scheme and host"),
    );
    c.require(
        method.is_empty() || METHODS.iter().any(|known| known.eq_ignore_ascii_case(method)),
        format_args!("{method:?} is not an HTTP method"),
    );
    c.require(
        matches!(protocol.as_str(), "" | "http" | "https"),
        format_args!("protocol must be http or https, not {protocol:?}"),
    );
}

/// `name`, with a letter in place of each `${…}`.
fn without_variables(name: &str) -> String {
    let mut pieces = name.split("${");
    let start = pieces.next().unwrap_or_default();
    let rest = pieces
        .flat_map(|piece| piece.split_once('}').map_or(["$", piece], |(_, tail)| ["x", tail]));
    [start].into_iter().chain(rest).collect()
}

fn is_host_name(name: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&name.len())
        && name.trim_matches('-') == name
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}
