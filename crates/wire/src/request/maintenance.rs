//! The body that starts a run of rolling maintenance, or asks for its plan.

use std::collections::BTreeMap;

use decamp_model::job::Job;
use decamp_model::{Duration, MaintenanceSpec, Name, Strategy};
use serde::Deserialize;
use serde_json::Value;

use super::{Invalid, Spec, strategy_in};

const LONGEST_ID: usize = 128;

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Start {
    #[serde(rename = "ID")]
    id: String,
    #[serde(rename = "NodeIDs")]
    pub node_ids: Vec<String>,
    pub filter: String,
    /// Here and in `return_deadline`, 0 stands for the default.
    max_parallel: u32,
    group_by: String,
    drain_spec: Spec,
    meta: BTreeMap<String, String>,
    /// As it was sent, without its defaults.
    pub job: Option<Value>,
    await_reboot: bool,
    return_deadline: i64,
}

impl Start {
    /// The run's id, and what it does.
    pub fn into_spec(
        self,
        job: Option<Job>,
        default: Strategy,
    ) -> Result<(Name, MaintenanceSpec), Invalid> {
        check_id(&self.id)?;
        let group_by = Some(self.group_by).filter(|text| !text.is_empty());
        // Plain text would stand for itself, and put all nodes in one group.
        if let Some(text) =
            group_by.as_ref().filter(|it| !it.starts_with("${") || !it.ends_with('}'))
        {
            return Err(Invalid(format!(
                "GroupBy takes the form ${{meta.rack}}, and not {text:?}"
            )));
        }
        let return_deadline = match self.return_deadline {
            ..0 => return Err(Invalid("ReturnDeadline must not be negative".into())),
            0 => MaintenanceSpec::DEFAULT_RETURN_DEADLINE,
            nanos => Duration::from_nanos(nanos),
        };
        let spec = MaintenanceSpec {
            max_parallel: self.max_parallel.max(1),
            group_by,
            drain: self.drain_spec.into(),
            strategy: strategy_in(&self.meta, default)?,
            meta: self.meta,
            job,
            await_reboot: self.await_reboot,
            return_deadline,
        };
        Ok((self.id.into(), spec))
    }
}

/// It must be able to stand in a path as it is.
fn check_id(id: &str) -> Result<(), Invalid> {
    let is_plain = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    if id == "plan" {
        Err(Invalid("the ID \"plan\" is taken by the route that plans a run".into()))
    } else if !is_plain || id.starts_with('.') || !(1..=LONGEST_ID).contains(&id.len()) {
        Err(Invalid(format!(
            "invalid ID {id:?}: it takes 1 to {LONGEST_ID} ASCII letters, digits, dashes, \
             underscores and dots, and no dot first"
        )))
    } else {
        Ok(())
    }
}
