//! A group's services and checks, with their addresses and interpolations filled in.

use decamp_model::job::{Check, CheckKind, OnUpdate, Provider, Service, Task};
use decamp_model::{Name, ServiceInstance, alloc_name};

use super::env::{Context, Scope, Vars, host_port};
use super::task::TaskRecord;
use crate::check::{CheckSpec, HttpProbe, Probe, Scheme};

#[derive(Clone, Debug, PartialEq)]
pub struct Offer {
    pub instance: ServiceInstance,
    pub checks: Vec<CheckSpec>,
}

/// The services that belong in the built-in catalog.
pub fn resolve(context: Context, records: &[TaskRecord]) -> Vec<Offer> {
    let group = context.group;
    let of_tasks = group.tasks.iter().map(|task| (Some(task), &task.services));
    let mut offers = Vec::new();
    for (task, services) in of_tasks.chain([(None, &group.services)]) {
        if !services.is_empty() {
            let mut scope = Scope::new(context, task);
            if let Some(record) = task.and_then(|it| records.iter().find(|r| r.name == it.name)) {
                scope = scope.with(&record.supplies.for_services);
            }
            let ours = services.iter().filter(|service| service.provider == Provider::Nomad);
            offers.extend(ours.map(|service| offer(context, &scope, task, service)));
        }
    }
    offers
}

/// Those of the templates' variables that the task's services name. The others may be secret.
pub fn named_by(task: &Task, mut rendered: Vars) -> Vars {
    if !rendered.is_empty() {
        let text = serde_json::to_string(&task.services).unwrap_or_default();
        rendered.retain(|name, _| text.contains(&format!("${{{name}}}")));
    }
    rendered
}

fn offer(context: Context, scope: &Scope, task: Option<&Task>, service: &Service) -> Offer {
    let as_canary = context.order.canary && !service.canary_tags.is_empty();
    let tags = if as_canary { &service.canary_tags } else { &service.tags };
    let port_label = scope.fill(&service.port_label);
    let (address, port) = endpoint(context, &scope.fill(&service.address), &port_label);
    let instance = ServiceInstance {
        name: scope.fill(&service.name).into(),
        task: task.map(|task| Name::new(&task.name)),
        port_label: port_label.into(),
        address: address.into(),
        port,
        tags: tags.iter().map(|tag| scope.fill(tag)).collect(),
    };
    let checks = service.checks.iter().map(|check| spec(context, scope, &instance, check));
    Offer { checks: checks.collect(), instance }
}

/// `port` is a label or a number. `address` overrides the host, unless it is empty.
fn endpoint(context: Context, address: &str, port: &str) -> (String, u16) {
    let assigned = context.order.ports.iter().find(|assigned| assigned.label == port);
    let host = match assigned {
        _ if !address.is_empty() => address,
        Some(assigned) => &assigned.ip,
        None => &context.node.profile.network.ip,
    };
    (host.to_owned(), assigned.map(|assigned| assigned.value).or(port.parse().ok()).unwrap_or(0))
}

fn spec(context: Context, scope: &Scope, service: &ServiceInstance, check: &Check) -> CheckSpec {
    let (host, port) = match scope.fill(&check.port_label) {
        label if label.is_empty() => (service.address.to_string(), service.port),
        label => endpoint(context, "", &label),
    };
    let header = check
        .header
        .iter()
        .flat_map(|(name, values)| values.iter().map(|value| (name.clone(), scope.fill(value))));
    let probe = match (check.kind, scope.fill(&check.protocol).as_str()) {
        (CheckKind::Tcp, _) => Probe::Tcp,
        (CheckKind::Http, protocol @ ("" | "http" | "https")) => Probe::Http(HttpProbe {
            scheme: match protocol {
                "https" => Scheme::Https { skip_verify: check.tls_skip_verify },
                _ => Scheme::Http,
            },
            method: scope.fill(&check.method),
            path: scope.fill(&check.path),
            headers: header.collect(),
            body: check.body.clone(),
        }),
        _ => Probe::Unsupported,
    };
    CheckSpec {
        name: match scope.fill(&check.name) {
            name if name.is_empty() => format!("service: {:?} check", service.name),
            name => name,
        },
        service: service.name.clone(),
        task: service.task.clone(),
        allocation: alloc_name(&context.job.id, &context.group.name, context.order.slot),
        address: host_port(&host, port),
        probe,
        interval: check.interval,
        timeout: check.timeout,
        restart: check.check_restart.clone().filter(|restart| restart.limit > 0),
        counts_for_health: check.on_update != OnUpdate::Ignore,
    }
}

#[cfg(test)]
mod tests {
    use decamp_model::job::Group;

    use super::super::env::tests::with_context;
    use super::*;

    #[test]
    fn a_service_gets_its_host_port_its_interpolations_and_a_canarys_tags() {
        let check = Check { kind: CheckKind::Tcp, ..Check::default() };
        let service = Service {
            name: "${NOMAD_JOB_ID}-web".into(),
            provider: Provider::Nomad,
            port_label: "my-http".into(),
            tags: vec!["slot-${NOMAD_ALLOC_INDEX}".into()],
            canary_tags: vec!["canary".into()],
            checks: vec![check],
            ..Service::default()
        };
        let group = Group { services: vec![service], ..Group::default() };

        let [plain, canary] =
            [false, true].map(|is| with_context(&group, is, |it| resolve(it, &[])).remove(0));

        assert_eq!((&*plain.instance.name, plain.instance.port), ("api-web", 2000));
        assert_eq!([plain.instance.tags, canary.instance.tags], [["slot-2"], ["canary"]]);
        assert_eq!(plain.checks[0].address, "[::1]:2000");
        assert_eq!(plain.checks, canary.checks, "a promotion does not disturb the checks");
    }
}
