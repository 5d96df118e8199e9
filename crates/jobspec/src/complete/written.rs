//! A second view of a draft, which tells a member that was written from one that was left out.
//!
//! It covers only the members whose defaults depend on the rest of the job.

use decamp_model::Duration;
use decamp_model::job::{
    CheckKind, CheckRestart, DelayFunction, HealthCheck, Hook, MigrateStrategy, ReschedulePolicy,
    RestartMode, RestartPolicy, UpdateStrategy,
};
use serde::Deserialize;

/// The written members of a policy's block.
pub trait Layer {
    type Policy: Default;

    fn over(&self, base: Self::Policy) -> Self::Policy;
}

/// Applies the blocks that are there in turn, outermost first.
pub fn layered<L: Layer, const N: usize>(
    default: Option<L::Policy>,
    blocks: [&Option<L>; N],
) -> Option<L::Policy> {
    blocks
        .into_iter()
        .flatten()
        .fold(default, |base, block| Some(block.over(base.unwrap_or_default())))
}

macro_rules! layers {
    ($($name:ident for $policy:ident { $($field:ident: $type:ty,)* })*) => {$(
        #[derive(Default, PartialEq, Deserialize)]
        #[serde(default, rename_all = "PascalCase")]
        pub struct $name {
            $($field: Option<$type>,)*
        }

        impl Layer for $name {
            type Policy = $policy;

            fn over(&self, base: $policy) -> $policy {
                $policy { $($field: self.$field.unwrap_or(base.$field),)* }
            }
        }
    )*};
}

layers! {
    WrittenUpdate for UpdateStrategy {
        stagger: Duration,
        max_parallel: u32,
        health_check: HealthCheck,
        min_healthy_time: Duration,
        healthy_deadline: Duration,
        progress_deadline: Duration,
        canary: u32,
        auto_revert: bool,
        auto_promote: bool,
    }
    WrittenMigrate for MigrateStrategy {
        max_parallel: u32,
        health_check: HealthCheck,
        min_healthy_time: Duration,
        healthy_deadline: Duration,
    }
    WrittenReschedule for ReschedulePolicy {
        attempts: u32,
        interval: Duration,
        delay: Duration,
        delay_function: DelayFunction,
        max_delay: Duration,
        unlimited: bool,
    }
    WrittenRestart for RestartPolicy {
        attempts: u32,
        interval: Duration,
        delay: Duration,
        mode: RestartMode,
        render_templates: bool,
    }
    WrittenCheckRestart for CheckRestart {
        limit: u32,
        grace: Duration,
        ignore_warnings: bool,
    }
}

impl WrittenUpdate {
    /// An empty block, or the zeros that the API shows for a job without one.
    pub fn is_blank(&self) -> bool {
        *self == Self::default()
            || (self.stagger == Some(Duration::ZERO) && self.max_parallel == Some(0))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct WrittenJob {
    pub update: Option<WrittenUpdate>,
    pub migrate: Option<WrittenMigrate>,
    pub reschedule: Option<WrittenReschedule>,
    pub task_groups: Vec<WrittenGroup>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct WrittenGroup {
    pub count: Option<u32>,
    pub scaling: WrittenScaling,
    pub update: Option<WrittenUpdate>,
    pub migrate: Option<WrittenMigrate>,
    pub reschedule_policy: Option<WrittenReschedule>,
    pub restart_policy: WrittenRestart,
    pub services: Vec<WrittenService>,
    pub tasks: Vec<WrittenTask>,
}

#[derive(Default, Deserialize)]
pub struct WrittenScaling {
    #[serde(rename = "Min")]
    pub min: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct WrittenTask {
    pub restart_policy: WrittenRestart,
    pub resources: WrittenResources,
    pub log_config: WrittenLogs,
    pub services: Vec<WrittenService>,
    #[serde(rename = "Lifecycle")]
    _lifecycle: Option<WrittenLifecycle>,
}

#[derive(Default, Deserialize)]
pub struct WrittenResources {
    #[serde(rename = "CPU")]
    pub cpu: Option<u32>,
}

#[derive(Default, Deserialize)]
pub struct WrittenLogs {
    /// The older opposite of `Disabled`.
    #[serde(rename = "Enabled")]
    pub enabled: Option<bool>,
}

#[derive(Deserialize)]
struct WrittenLifecycle {
    /// Has no default: it is read only to insist on it.
    #[serde(rename = "Hook")]
    _hook: Hook,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct WrittenService {
    pub check_restart: Option<WrittenCheckRestart>,
    pub checks: Vec<WrittenCheck>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct WrittenCheck {
    #[serde(default)]
    pub on_update: String,
    pub check_restart: Option<WrittenCheckRestart>,
    /// Has no default: it is read only to insist on it.
    #[serde(rename = "Type")]
    _kind: CheckKind,
}
