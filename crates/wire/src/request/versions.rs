//! The bodies that revert, mark, tag and scale a job.

use std::collections::BTreeMap;

use decamp_model::job::Config;
use decamp_model::{Index, JobKey, ScalingAction};
use decamp_state::JobEdit;
use serde::Deserialize;

use super::{Invalid, check_same};

const LONGEST_TAG: usize = 128;
const LONGEST_DESCRIPTION: usize = 1000;
/// The message and meta of a scaling event together.
const LARGEST_EVENT: usize = 16 << 10;

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Revert {
    #[serde(rename = "JobID")]
    job_id: String,
    job_version: u64,
    enforce_prior_version: Option<u64>,
}

impl Revert {
    pub fn into_edit(self, job: &JobKey, tracked_versions: u32) -> Result<JobEdit, Invalid> {
        check_same("JobID", &self.job_id, &job.id)?;
        let (to, enforce_current) = (self.job_version, self.enforce_prior_version);
        Ok(JobEdit::Revert { to, enforce_current, tracked_versions })
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Stability {
    #[serde(rename = "JobID")]
    job_id: String,
    job_version: u64,
    stable: bool,
}

impl Stability {
    pub fn into_edit(self, job: &JobKey) -> Result<JobEdit, Invalid> {
        check_same("JobID", &self.job_id, &job.id)?;
        Ok(JobEdit::SetStable { version: self.job_version, stable: self.stable })
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Tag {
    version: Option<u64>,
    latest: bool,
    pub description: String,
}

impl Tag {
    pub fn to_edit(&self, name: &str) -> Result<JobEdit, Invalid> {
        if name.is_empty() || name.len() > LONGEST_TAG {
            return Err(Invalid(format!("a tag's name must have 1 to {LONGEST_TAG} bytes")));
        }
        if self.description.chars().count() > LONGEST_DESCRIPTION {
            let limit =
                format!("Description is over the limit of {LONGEST_DESCRIPTION} characters");
            return Err(Invalid(limit));
        }
        let version = self.version.filter(|_| !self.latest);
        Ok(JobEdit::Tag { version, name: name.into(), description: self.description.clone() })
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Scale {
    count: Option<i64>,
    target: BTreeMap<String, String>,
    message: String,
    error: bool,
    meta: Config,
    policy_override: bool,
    /// 0 for no check.
    job_modify_index: Index,
}

impl Scale {
    pub fn into_edit(self, job: &JobKey, tracked_versions: u32) -> Result<JobEdit, Invalid> {
        let target = |name| self.target.get(name).map_or("", String::as_str);
        check_same("Target.Job", target("Job"), &job.id)?;
        check_same("Target.Namespace", target("Namespace"), &job.namespace)?;
        let group = target("Group").into();
        if target("Group").is_empty() {
            return Err(Invalid(
                "missing task group name for scaling action: set Target.Group".into(),
            ));
        }
        if self.error && self.count.is_some() {
            return Err(Invalid("scaling action should not contain count if error is true".into()));
        }
        let count = self.count.map(u32::try_from).transpose();
        let count = count.map_err(|_| Invalid("Count can't be negative, or that large".into()))?;
        let meta = self.meta.iter().map(|(key, value)| key.len() + value.to_string().len());
        if self.message.len() + meta.sum::<usize>() > LARGEST_EVENT {
            let limit = format!("Message and Meta are over the limit of {LARGEST_EVENT} bytes");
            return Err(Invalid(limit));
        }
        let Self { message, error: is_error, meta, .. } = self;
        Ok(JobEdit::Scale {
            group,
            action: Box::new(ScalingAction { count, message, is_error, meta }),
            override_policy: self.policy_override,
            enforce_index: Some(self.job_modify_index).filter(|&index| index != 0),
            tracked_versions,
        })
    }
}
