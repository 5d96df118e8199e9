//! The blocks that say when a job's work starts, and when it is given up: `periodic`,
//! `parameterized` and `disconnect`.

use decamp_calendar::Schedule;
use decamp_model::Duration;
use decamp_model::job::{Group, Job, JobKind};

use super::Checker;

const RECONCILE: [&str; 4] = ["best_score", "keep_original", "keep_replacement", "longest_running"];

pub fn check<'a>(c: &mut Checker<'a>, job: &'a Job) {
    let is_batch = job.kind.is_batch();
    if let Some(block) = &job.periodic {
        c.require(is_batch, "periodic can only be used with batch or sysbatch jobs");
        c.require(
            matches!(block.spec_type.as_str(), "cron" | ""),
            format_args!("periodic: SpecType can only be cron, not {:?}", block.spec_type),
        );
        let is_blank = !block.enabled && block.cron.is_empty() && block.crons.is_empty();
        if let Some(mistake) = Schedule::new(block).err().filter(|_| !is_blank) {
            c.error(format_args!("periodic: {mistake}"));
        }
    }
    if let Some(block) = &job.parameterized {
        c.require(is_batch, "parameterized can only be used with batch or sysbatch jobs");
        let optional = std::collections::BTreeSet::from_iter(&block.meta_optional);
        for key in block.meta_required.iter().filter(|key| optional.contains(key)) {
            c.error(format_args!("parameterized: meta key {key:?} is both required and optional"));
        }
    }
    c.require(
        job.dispatched || job.payload.as_ref().is_none_or(String::is_empty),
        "a payload can only be given to a dispatch",
    );
    for group in &job.groups {
        c.within("group", &group.name, |c| {
            check_disconnect(c, job.kind, group);
            c.advise(
                job.parameterized.is_some()
                    || group.tasks.iter().all(|task| task.dispatch_payload.is_none()),
                "dispatch_payload has no effect, as the job is not parameterized",
            );
        });
    }
}

fn check_disconnect(c: &mut Checker<'_>, kind: JobKind, group: &Group) {
    for (is_set, old, new) in [
        (group.max_client_disconnect.is_some(), "max_client_disconnect", "lost_after"),
        (
            group.stop_after_client_disconnect.is_some(),
            "stop_after_client_disconnect",
            "stop_on_client_after",
        ),
        (group.prevent_reschedule_on_lost, "prevent_reschedule_on_lost", "replace = false"),
    ] {
        c.advise(!is_set, format_args!("{old} has no effect; use {new} in a disconnect block"));
    }
    let Some(block) = &group.disconnect else { return };
    let stop_after = block.stop_on_client_after.unwrap_or(Duration::ZERO);
    c.require(!block.lost_after.is_negative(), "disconnect: lost_after cannot be negative");
    c.require(!stop_after.is_negative(), "disconnect: stop_on_client_after cannot be negative");
    c.require(
        block.lost_after.is_zero() || stop_after.is_zero(),
        "disconnect cannot have both lost_after and stop_on_client_after",
    );
    c.require(
        stop_after.is_zero() || !kind.is_system(),
        "disconnect: stop_on_client_after can only be used with service or batch jobs",
    );
    c.require(
        block.reconcile.is_empty() || RECONCILE.contains(&block.reconcile.as_str()),
        format_args!(
            "disconnect: reconcile must be one of {}, not {:?}",
            RECONCILE.join(", "),
            block.reconcile
        ),
    );
}
