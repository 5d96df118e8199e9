//! How allocations are updated, moved, restarted and replaced.

use serde::{Deserialize, Serialize};

use super::{Config, JobKind};
use crate::Duration;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct UpdateStrategy {
    pub stagger: Duration,
    /// With 0, everything is replaced at once and there is no deployment.
    pub max_parallel: u32,
    pub health_check: HealthCheck,
    pub min_healthy_time: Duration,
    pub healthy_deadline: Duration,
    pub progress_deadline: Duration,
    pub canary: u32,
    pub auto_revert: bool,
    pub auto_promote: bool,
}

impl Default for UpdateStrategy {
    fn default() -> Self {
        Self {
            stagger: Duration::from_secs(30),
            max_parallel: 1,
            health_check: HealthCheck::Checks,
            min_healthy_time: Duration::from_secs(10),
            healthy_deadline: Duration::from_mins(5),
            progress_deadline: Duration::from_mins(10),
            canary: 0,
            auto_revert: false,
            auto_promote: false,
        }
    }
}

/// What API users see of a job's own `update` block. Decisions use the groups' strategies.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct UpdateSummary {
    pub stagger: Duration,
    pub max_parallel: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HealthCheck {
    #[default]
    #[serde(alias = "")]
    Checks,
    TaskStates,
    Manual,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct MigrateStrategy {
    pub max_parallel: u32,
    pub health_check: HealthCheck,
    pub min_healthy_time: Duration,
    pub healthy_deadline: Duration,
}

impl Default for MigrateStrategy {
    fn default() -> Self {
        Self {
            max_parallel: 1,
            health_check: HealthCheck::Checks,
            min_healthy_time: Duration::from_secs(10),
            healthy_deadline: Duration::from_mins(5),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct ReschedulePolicy {
    pub attempts: u32,
    pub interval: Duration,
    pub delay: Duration,
    pub delay_function: DelayFunction,
    pub max_delay: Duration,
    pub unlimited: bool,
}

impl Default for ReschedulePolicy {
    fn default() -> Self {
        Self {
            attempts: 0,
            interval: Duration::ZERO,
            delay: Duration::from_secs(30),
            delay_function: DelayFunction::Exponential,
            max_delay: Duration::from_hours(1),
            unlimited: true,
        }
    }
}

impl ReschedulePolicy {
    /// Nothing for the kinds of job whose allocations belong to their node.
    pub fn default_for(kind: JobKind) -> Option<Self> {
        match kind {
            JobKind::Service => Some(Self::default()),
            JobKind::Batch => Some(Self {
                attempts: 1,
                interval: Duration::from_hours(24),
                delay: Duration::from_secs(5),
                delay_function: DelayFunction::Constant,
                max_delay: Duration::ZERO,
                unlimited: false,
            }),
            JobKind::System | JobKind::SysBatch => None,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DelayFunction {
    #[serde(alias = "")]
    Constant,
    #[default]
    Exponential,
    Fibonacci,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct RestartPolicy {
    pub attempts: u32,
    pub interval: Duration,
    pub delay: Duration,
    pub mode: RestartMode,
    pub render_templates: bool,
}

impl Default for RestartPolicy {
    fn default() -> Self {
        Self {
            attempts: 2,
            interval: Duration::from_mins(30),
            delay: Duration::from_secs(15),
            mode: RestartMode::Fail,
            render_templates: false,
        }
    }
}

impl RestartPolicy {
    pub fn default_for(kind: JobKind) -> Self {
        if kind.is_batch() {
            Self { attempts: 3, interval: Duration::from_hours(24), ..Self::default() }
        } else {
            Self::default()
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RestartMode {
    Delay,
    #[default]
    Fail,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Disconnect {
    pub lost_after: Duration,
    pub stop_on_client_after: Option<Duration>,
    pub replace: bool,
    pub reconcile: String,
}

impl Disconnect {
    /// Whether an allocation is `unknown`, and not lost, when its node falls silent.
    pub fn outlasts_silence(&self) -> bool {
        !self.replace || self.lost_after > Duration::ZERO
    }
}

impl Default for Disconnect {
    fn default() -> Self {
        Self {
            lost_after: Duration::ZERO,
            stop_on_client_after: None,
            replace: true,
            reconcile: "best_score".into(),
        }
    }
}

/// Bounds and settings for an autoscaler.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Scaling {
    #[serde(rename = "Type")]
    pub kind: String,
    pub min: u32,
    pub max: u32,
    pub enabled: bool,
    pub policy: Config,
}

impl Default for Scaling {
    fn default() -> Self {
        Self { kind: "horizontal".into(), min: 0, max: 0, enabled: true, policy: Config::new() }
    }
}
