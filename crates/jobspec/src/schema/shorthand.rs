//! Rewrites the short forms that HCL allows into the one form that JSON has.

use serde_json::{Value, json};

use super::Object;

/// `regexp = "x"` stands for `operator = "regexp"` and `value = "x"`, and so on.
const OPERATORS: &[&str] = &[
    "distinct_hosts",
    "distinct_property",
    "is_set",
    "is_not_set",
    "regexp",
    "semver",
    "set_contains",
    "set_contains_all",
    "set_contains_any",
    "version",
];

/// Keeps a small file from growing into a huge draft.
const MAX_COPIED_BYTES: usize = 1 << 20;

pub fn operator(rule: &mut Object) -> Result<(), String> {
    for &operator in OPERATORS {
        let Some(value) = rule.remove(operator) else { continue };
        let side = if operator == "distinct_property" { "LTarget" } else { "RTarget" };
        for (key, value) in [("Operand", operator.into()), (side, value)] {
            if *rule.entry(key).or_insert_with(|| value.clone()) != value {
                return Err(format!("{operator} contradicts another setting in this block"));
            }
        }
    }
    Ok(())
}

/// A task directly under the job gets a group of its name.
pub fn job(job: &mut Object) -> Result<(), String> {
    let alone = |task: Value| json!({"Name": task["Name"], "Tasks": [task]});
    let mut groups: Vec<_> = take_list(job, "task").into_iter().map(alone).collect();
    groups.append(&mut take_list(job, "TaskGroups"));
    hand_down(job, groups.iter_mut().flat_map(|group| items(group.get_mut("Tasks"))))?;
    put_list(job, "TaskGroups", groups);
    Ok(())
}

pub fn group(group: &mut Object) -> Result<(), String> {
    let mut tasks = take_list(group, "Tasks");
    hand_down(group, tasks.iter_mut())?;
    put_list(group, "Tasks", tasks);
    Ok(())
}

/// Gives the tasks the `vault` and `secret` blocks of the job or group around them.
fn hand_down<'a>(
    parent: &mut Object,
    tasks: impl Iterator<Item = &'a mut Value>,
) -> Result<(), String> {
    let (vault, secrets) = (parent.remove("vault"), take_list(parent, "secret"));
    let bytes: usize = vault.iter().chain(&secrets).map(|block| block.to_string().len()).sum();
    let tasks: Vec<_> = tasks.filter_map(Value::as_object_mut).collect();
    if bytes * tasks.len() > MAX_COPIED_BYTES {
        let limit = format!("the limit of {MAX_COPIED_BYTES} bytes");
        return Err(format!("the tasks' copies of vault and secret blocks are over {limit}"));
    }
    for task in tasks {
        if let Some(vault) = &vault {
            task.entry("Vault").or_insert_with(|| vault.clone());
        }
        let own = take_list(task, "Secrets");
        put_list(task, "Secrets", own.into_iter().chain(secrets.iter().cloned()).collect());
    }
    Ok(())
}

/// The identity without a name is the task's own.
pub fn task(task: &mut Object) -> Result<(), String> {
    let Some(Value::Array(identities)) = task.get_mut("Identities") else { return Ok(()) };
    let is_own = |identity: &mut Value| identity["Name"] == "" || identity["Name"] == "default";
    let mut own: Vec<_> = identities.extract_if(.., is_own).collect();
    task.extend(own.pop().map(|identity| ("Identity".into(), identity)));
    if own.is_empty() {
        Ok(())
    } else {
        Err("only one identity block may go without a name".into())
    }
}

pub fn network(network: &mut Object) -> Result<(), String> {
    let ports = take_list(network, "DynamicPorts").into_iter();
    let (dynamic, fixed): (Vec<_>, Vec<_>) = ports.partition(|port| port["Value"] == 0);
    let reserved = take_list(network, "ReservedPorts").into_iter().chain(fixed).collect();
    put_list(network, "DynamicPorts", dynamic);
    put_list(network, "ReservedPorts", reserved);
    Ok(())
}

pub fn periodic(periodic: &mut Object) -> Result<(), String> {
    if periodic.contains_key("Spec") || periodic.contains_key("Specs") {
        periodic.insert("SpecType".into(), "cron".into());
    }
    Ok(())
}

/// The label of a task's `scaling` block names the resource to scale.
pub fn task_scaling(scaling: &mut Object) -> Result<(), String> {
    let kind = match scaling.get("Type").and_then(Value::as_str) {
        Some("cpu" | "vertical_cpu") => "vertical_cpu",
        Some("mem" | "vertical_mem") => "vertical_mem",
        _ => return Err("a task's scaling block must be labelled \"cpu\" or \"mem\"".into()),
    };
    scaling.insert("Type".into(), kind.into());
    Ok(())
}

fn items(list: Option<&mut Value>) -> impl Iterator<Item = &mut Value> {
    list.and_then(Value::as_array_mut).into_iter().flatten()
}

fn take_list(object: &mut Object, key: &str) -> Vec<Value> {
    match object.remove(key) {
        Some(Value::Array(items)) => items,
        _ => Vec::new(),
    }
}

fn put_list(object: &mut Object, key: &str, items: Vec<Value>) {
    if !items.is_empty() {
        object.insert(key.into(), items.into());
    }
}
