//! The orders for rolling maintenance: `maintenance VERB RUN options`.

use decamp_model::{Duration, MaintenanceSpec, Strategy};
use decamp_state::{Command, MaintenanceAction};

use super::{Options, node_id, node_ids};
use crate::Verdict;

pub(super) fn request(verb: &str, run: &str, with: &mut Options) -> Verdict<Command> {
    let action = match verb {
        "run" => {
            let nodes = node_ids(&with.or("nodes", String::new())?);
            return Ok(Command::StartMaintenance {
                id: run.into(),
                nodes,
                spec: spec(with)?.into(),
            });
        }
        "pause" => MaintenanceAction::Pause,
        "resume" => MaintenanceAction::Resume,
        "cancel" => MaintenanceAction::Cancel,
        "release" => MaintenanceAction::Release(node_id(&with.or("node", String::new())?)),
        _ => return Err(format!("unknown order: maintenance {verb}")),
    };
    Ok(Command::SteerMaintenance(run.into(), action))
}

/// A drain's options, `max_parallel=`, `by_rack`, `job` and `await_reboot`.
fn spec(with: &mut Options) -> Verdict<MaintenanceSpec> {
    let mut work = Options::default();
    work.add(&["type=batch", "memory=0"]);
    Ok(MaintenanceSpec {
        max_parallel: with.or("max_parallel", 1)?,
        group_by: with.flag("by_rack")?.then(|| "${meta.rack}".to_owned()),
        drain: with.drain_spec()?,
        meta: [].into(),
        strategy: with.or("strategy", Strategy::default())?,
        job: with.flag("job")?.then(|| work.job("work")).transpose()?,
        await_reboot: with.flag("await_reboot")?,
        return_deadline: Duration::from_secs(60),
    })
}
