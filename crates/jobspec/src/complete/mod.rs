//! Fills in a draft's defaults, and merges inherited blocks into groups and tasks.
//!
//! Invariant: completing the JSON of a completed job changes nothing.

mod bounds;
mod written;

use decamp_model::DEFAULT_NAMESPACE;
use decamp_model::job::{
    CheckRestart, Group, Job, JobKind, Network, Port, ReschedulePolicy, RestartPolicy, Service,
    Task, UpdateSummary,
};
use serde_json::Value;

use self::written::{Layer, WrittenGroup, WrittenJob, WrittenService, WrittenTask, layered};
use crate::Error;

/// Turns a draft into a job, which may still be invalid. It fails on a member of the wrong type.
pub fn complete(draft: &Value) -> Result<Job, Error> {
    bounds::check_blocks(draft)?;
    let in_job = |error: decamp_json::Error| error.in_member("Job");
    // The job's types supply the fixed defaults. The others depend on what was left out.
    let mut job: Job = decamp_json::from_value(draft).map_err(in_job)?;
    let mut written: WrittenJob = decamp_json::from_value(draft).map_err(in_job)?;

    bounds::check_names(&job)?;

    fill(&mut job.name, &job.id);
    fill(&mut job.namespace, DEFAULT_NAMESPACE);
    fill(&mut job.region, Job::DEFAULT_REGION);
    fill(&mut job.node_pool, Job::DEFAULT_NODE_POOL);
    if job.priority == 0 {
        job.priority = Job::DEFAULT_PRIORITY;
    }
    if job.datacenters.is_empty() {
        job.datacenters.push("*".into());
    }

    written.update.take_if(|update| update.is_blank());
    let update = layered(default_unless(job.kind.is_batch()), [&written.update]);
    job.update = update.map_or_else(UpdateSummary::default, |update| UpdateSummary {
        stagger: update.stagger,
        max_parallel: update.max_parallel,
    });

    for (group, own) in job.groups.iter_mut().zip(&written.task_groups) {
        inherit_policies(group, job.kind, own, &written);
        complete_group(group, &job.name, own);
    }
    Ok(job)
}

fn inherit_policies(group: &mut Group, kind: JobKind, own: &WrittenGroup, job: &WrittenJob) {
    // A block that this kind of job must not have is kept, for validation to refuse.
    group.update = layered(default_unless(kind.is_batch()), [&job.update, &own.update]);
    group.migrate = layered(default_unless(kind != JobKind::Service), [&job.migrate, &own.migrate]);
    group.reschedule =
        layered(ReschedulePolicy::default_for(kind), [&job.reschedule, &own.reschedule_policy]);
    group.restart = own.restart_policy.over(RestartPolicy::default_for(kind));
}

fn complete_group(group: &mut Group, job_name: &str, written: &WrittenGroup) {
    if let Some(scaling) = &mut group.scaling {
        fill(&mut scaling.kind, "horizontal");
        match (written.count, written.scaling.min) {
            (None, Some(min)) => group.count = min,
            (_, None) => scaling.min = group.count,
            (Some(_), Some(_)) => {}
        }
    }
    for (name, volume) in &mut group.volumes {
        fill(&mut volume.name, name);
    }
    group.networks.iter_mut().for_each(complete_network);

    let owner = Owner { job: job_name, group: &group.name, task: None };
    for (service, written) in group.services.iter_mut().zip(&written.services) {
        complete_service(service, owner, written);
    }
    for (task, written) in group.tasks.iter_mut().zip(&written.tasks) {
        task.restart = written.restart_policy.over(group.restart.clone());
        complete_task(task, owner, written);
    }
}

fn complete_task(task: &mut Task, group: Owner<'_>, written: &WrittenTask) {
    task.kill_signal.make_ascii_uppercase();
    if task.resources.cores > 0 && written.resources.cpu.is_none() {
        task.resources.cpu = 0;
    }
    task.resources.networks.iter_mut().for_each(complete_network);
    task.logs.disabled |= written.log_config.enabled == Some(false);
    if let Some(plugin) = &mut task.csi_plugin {
        fill(&mut plugin.mount_dir, "/csi");
        fill(&mut plugin.stage_publish_base_dir, "/local/csi");
        if plugin.health_timeout.is_zero() {
            plugin.health_timeout = decamp_model::Duration::from_secs(30);
        }
    }

    let owner = Owner { task: Some(&task.name), ..group };
    for (service, written) in task.services.iter_mut().zip(&written.services) {
        complete_service(service, owner, written);
    }
}

fn complete_network(network: &mut Network) {
    for port in network.reserved_ports.iter_mut().chain(&mut network.dynamic_ports) {
        fill(&mut port.host_network, Port::DEFAULT_HOST_NETWORK);
    }
}

fn complete_service(service: &mut Service, owner: Owner<'_>, written: &WrittenService) {
    service.name = owner.service_name(&service.name);
    fill(&mut service.cluster, "default");
    fill(&mut service.task_name, owner.task.unwrap_or_default());

    for (check, own) in service.checks.iter_mut().zip(&written.checks) {
        if check.name.is_empty() {
            check.name = format!("service: {:?} check", service.name);
        }
        fill(&mut check.task_name, &service.task_name);
        if own.on_update.is_empty() {
            check.on_update = service.on_update;
        }
        check.check_restart = layered(None, [&written.check_restart, &own.check_restart]);
        if let (Some(restart), Some(shared)) = (&mut check.check_restart, &written.check_restart) {
            inherit_zeros(restart, &shared.over(CheckRestart::default()));
        }
    }
}

/// Clients send 0 and false for the members of `check_restart` that were left out.
fn inherit_zeros(restart: &mut CheckRestart, shared: &CheckRestart) {
    if restart.limit == 0 {
        restart.limit = shared.limit;
    }
    restart.ignore_warnings |= shared.ignore_warnings;
}

/// The names of the blocks around a service.
#[derive(Clone, Copy)]
struct Owner<'a> {
    job: &'a str,
    group: &'a str,
    task: Option<&'a str>,
}

impl Owner<'_> {
    fn service_name(self, written: &str) -> String {
        let Self { job, group, task } = self;
        match (written, task) {
            ("", None) => format!("{job}-{group}"),
            ("", Some(task)) => format!("{job}-{group}-{task}"),
            _ if !written.contains("${") => written.to_owned(),
            _ => {
                let task = task.unwrap_or("group");
                let base = format!("{job}-{group}-{task}");
                let names =
                    [("JOB}", job), ("TASKGROUP}", group), ("TASK}", task), ("BASE}", &base)];
                expand(written, &names)
            }
        }
    }
}

/// Replaces each `${` that one of the `names` follows. It gives up once the result is far too long
/// for a service's name.
fn expand(text: &str, names: &[(&str, &str)]) -> String {
    let mut pieces = text.split("${");
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let known = names.iter().find_map(|(name, value)| Some([value, piece.strip_prefix(name)?]));
        expanded.extend(
            known.filter(|_| expanded.len() < bounds::MAX_NAME_BYTES).unwrap_or(["${", piece]),
        );
    }
    expanded
}

fn fill(text: &mut String, default: &str) {
    if text.is_empty() {
        default.clone_into(text);
    }
}

fn default_unless<T: Default>(absent: bool) -> Option<T> {
    (!absent).then(T::default)
}
