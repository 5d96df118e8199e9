//! Keeps a small draft from growing into a huge job. `{}` becomes a whole task, and default names
//! repeat the names of the blocks around them.

use decamp_model::job::Job;
use serde_json::Value;

use crate::Error;

const MAX_BLOCKS: usize = 50_000;
pub const MAX_NAME_BYTES: usize = 1024;

pub fn check_blocks(draft: &Value) -> Result<(), Error> {
    if objects_in(draft) > MAX_BLOCKS {
        return Err(Error::TooBig { what: "the job", limit: MAX_BLOCKS, unit: "blocks" });
    }
    Ok(())
}

fn objects_in(value: &Value) -> usize {
    match value {
        Value::Array(items) => items.iter().map(objects_in).sum(),
        Value::Object(members) => 1 + members.values().map(objects_in).sum::<usize>(),
        _ => 0,
    }
}

pub fn check_names(job: &Job) -> Result<(), Error> {
    let check = |what, name: &str| match name.len() {
        ..=MAX_NAME_BYTES => Ok(()),
        _ => Err(Error::TooBig { what, limit: MAX_NAME_BYTES, unit: "bytes" }),
    };
    check("the job's ID", &job.id)?;
    check("the job's name", &job.name)?;
    for group in &job.groups {
        check("a group's name", &group.name)?;
        for task in &group.tasks {
            check("a task's name", &task.name)?;
        }
        for service in group.all_services() {
            check("a service's name", &service.name)?;
            check("a service's task", &service.task_name)?;
        }
    }
    Ok(())
}
