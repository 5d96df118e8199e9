//! What differs between two versions of a job, in the shape of Nomad's `Diff`.
//!
//! It works on the jobs' JSON form, so a setting that is added to the model cannot be left out.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use decamp_model::job::Job;
use serde::Serialize;
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Change {
    None,
    Added,
    Deleted,
    Edited,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct JobDiff {
    #[serde(rename = "Type")]
    pub change: Change,
    #[serde(rename = "ID")]
    pub id: String,
    pub fields: Vec<FieldDiff>,
    pub objects: Vec<ObjectDiff>,
    pub task_groups: Vec<GroupDiff>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct GroupDiff {
    #[serde(flatten)]
    pub own: ObjectDiff,
    pub tasks: Vec<TaskDiff>,
    /// In a plan, how many allocations meet each fate.
    pub updates: Option<BTreeMap<&'static str, u32>>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct TaskDiff {
    #[serde(flatten)]
    pub own: ObjectDiff,
    pub annotations: Option<[&'static str; 1]>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct ObjectDiff {
    #[serde(rename = "Type")]
    pub change: Change,
    pub name: String,
    pub fields: Vec<FieldDiff>,
    pub objects: Vec<ObjectDiff>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct FieldDiff {
    #[serde(rename = "Type")]
    pub change: Change,
    pub name: String,
    pub old: String,
    pub new: String,
    pub annotations: Option<[&'static str; 1]>,
}

/// The old and the new. `null` stands for what is absent.
type Pair<'a> = [&'a Value; 2];

/// Maps of the user's own keys, shown as fields such as `Meta[team]`.
const MAPS: &[&str] =
    &["Meta", "CanaryMeta", "Env", "TaggedAddresses", "GetterOptions", "GetterHeaders", "Header"];
/// Blocks of any shape, shown as fields such as `args[0]`.
const OPAQUE: &[&str] = &["Config", "Policy"];
/// The members that tell an edited block of a list from a new one.
const IDENTITIES: &[&str] = &["Name", "Label", "DestPath", "GetterSource", "Attribute", "Volume"];

/// Every group and task is listed, changed or not.
pub fn diff(old: Option<&Job>, new: &Job) -> JobDiff {
    // A job has only text for keys, so it always has a JSON form.
    let [before, after] = [old, Some(new)].map(|job| serde_json::to_value(job).unwrap_or_default());
    let jobs = [&before, &after];
    // A job's `Update` only sums up those of its groups.
    let own = outline(&new.id, jobs, &["ID", "TaskGroups", "Update"]);
    let task_groups: Vec<_> = by_name(jobs, "TaskGroups").map(group).collect();
    let change = or_edited(own.change, task_groups.iter().map(|group| group.own.change));
    JobDiff { change, id: own.name, fields: own.fields, objects: own.objects, task_groups }
}

fn group((name, groups): (&str, Pair<'_>)) -> GroupDiff {
    let mut own = outline(name, groups, &["Name", "Tasks"]);
    let task = |(name, tasks)| TaskDiff { own: outline(name, tasks, &["Name"]), annotations: None };
    let tasks: Vec<_> = by_name(groups, "Tasks").map(task).collect();
    own.change = or_edited(own.change, tasks.iter().map(|task| task.own.change));
    GroupDiff { own, tasks, updates: None }
}

impl GroupDiff {
    /// Says what a plan makes of the changes. `restarts` is whether the group's allocations must be
    /// replaced to take them, if it has any.
    pub fn annotate(&mut self, updates: BTreeMap<&'static str, u32>, restarts: Option<bool>) {
        self.updates = Some(updates).filter(|updates| !updates.is_empty());
        for count in self.own.fields.iter_mut().filter(|field| field.name == "Count") {
            let [old, new] = [&count.old, &count.new].map(|it| it.parse::<u32>().unwrap_or(0));
            let word = if new > old { "forces create" } else { "forces destroy" };
            count.annotations = (new != old).then_some([word]);
        }
        for task in &mut self.tasks {
            task.annotations = match (self.own.change, task.own.change, restarts) {
                (Change::Added, ..) => Some(["forces create"]),
                (Change::Deleted, ..) => Some(["forces destroy"]),
                (_, Change::None, _) | (.., None) => None,
                (.., Some(true)) => Some(["forces create/destroy update"]),
                (.., Some(false)) => Some(["forces in-place update"]),
            };
        }
    }
}

fn by_name<'a>(parents: Pair<'a>, list: &str) -> impl Iterator<Item = (&'a str, Pair<'a>)> {
    let mut pairs = BTreeMap::new();
    for (side, parent) in parents.into_iter().enumerate() {
        for item in items(&parent[list]) {
            let name = item["Name"].as_str().unwrap_or_default();
            pairs.entry(name).or_insert([&Value::Null; 2])[side] = item;
        }
    }
    pairs.into_iter()
}

/// A job, group or task. Unlike a block, it does not show the fields that stay the same.
fn outline(name: &str, pair: Pair<'_>, skipped: &[&str]) -> ObjectDiff {
    let mut diff = object(name, pair, skipped);
    diff.fields.retain(|field| field.change != Change::None);
    diff
}

fn object(name: &str, pair: Pair<'_>, skipped: &[&str]) -> ObjectDiff {
    let (mut flat, mut objects) = ([BTreeMap::new(), BTreeMap::new()], Vec::new());
    for key in keys(pair).into_iter().filter(|key| !skipped.contains(key)) {
        let members = pair.map(|parent| &parent[key]);
        let is_nested = members.iter().any(|it| it.is_object() || it.is_array());
        if OPAQUE.contains(&name) || MAPS.contains(&key) || !is_nested {
            members.iter().zip(&mut flat).for_each(|(it, flat)| flatten(key.into(), it, flat));
        } else if members[0] != members[1] {
            objects.extend(nested(key, members).into_iter().filter(|it| it.change != Change::None));
        }
    }
    let names: BTreeSet<_> = flat.iter().flat_map(BTreeMap::keys).collect();
    let fields = names.into_iter().map(|it| field(it, flat[0].get(it), flat[1].get(it))).collect();
    finish(name, pair.map(|it| !it.is_null()), fields, objects)
}

fn nested(key: &str, pair: Pair<'_>) -> Vec<ObjectDiff> {
    let block = |pair| object(singular(key), pair, &[]);
    let lists = pair.map(items);
    if key == "Volumes" {
        keys(pair).into_iter().map(|name| block(pair.map(|all| &all[name]))).collect()
    } else if pair.iter().any(|it| it.is_object()) {
        vec![block(pair)]
    } else if lists.iter().copied().flatten().any(Value::is_object) {
        paired(key, lists).into_iter().map(block).collect()
    } else {
        vec![words(key, lists)]
    }
}

/// The blocks of two lists that have no equal in the other, each with the one that it became.
fn paired<'a>(key: &str, [old, new]: [&'a [Value]; 2]) -> Vec<Pair<'a>> {
    let identity = |item: &Value| match IDENTITIES.iter().find_map(|member| item.get(member)) {
        Some(name) => name.to_string(),
        None if key == "Networks" => String::new(),
        None => item.to_string(),
    };
    let changed = matched(old.iter(), new.iter(), &Value::to_string);
    let lone = |side: usize| changed.iter().filter(move |it| it[1 - side].is_null());
    matched(lone(0).map(|it| it[0]), lone(1).map(|it| it[1]), &identity)
}

fn matched<'a>(
    old: impl Iterator<Item = &'a Value>,
    new: impl Iterator<Item = &'a Value>,
    label: &dyn Fn(&Value) -> String,
) -> Vec<Pair<'a>> {
    let mut waiting = BTreeMap::<_, VecDeque<_>>::new();
    old.for_each(|item| waiting.entry(label(item)).or_default().push_back(item));
    let mut pairs = Vec::new();
    for item in new {
        let former = waiting.get_mut(&label(item)).and_then(VecDeque::pop_front);
        pairs.push([former.unwrap_or(&Value::Null), item]);
    }
    pairs.extend(waiting.into_values().flatten().map(|item| [item, &Value::Null]));
    pairs
}

/// A list of plain values, such as tags. If only their order differs, they are shown by position.
fn words(name: &str, lists: [&[Value]; 2]) -> ObjectDiff {
    let [old, new] = lists.map(|list| list.iter().map(text).collect::<BTreeSet<_>>());
    let fields = if old == new {
        let at = |side: usize, n: usize| lists[side].get(n).map(text);
        let place = |n| field(&format!("{name}[{n}]"), at(0, n).as_ref(), at(1, n).as_ref());
        (0..lists[0].len().max(lists[1].len())).map(place).collect()
    } else {
        old.union(&new).map(|word| field(name, old.get(word), new.get(word))).collect()
    };
    finish(name, lists.map(|list| !list.is_empty()), fields, Vec::new())
}

fn finish(
    name: &str,
    exists: [bool; 2],
    fields: Vec<FieldDiff>,
    objects: Vec<ObjectDiff>,
) -> ObjectDiff {
    let own = match exists {
        [false, true] => Change::Added,
        [true, false] => Change::Deleted,
        _ => Change::None,
    };
    let parts = fields.iter().map(|it| it.change).chain(objects.iter().map(|it| it.change));
    ObjectDiff { change: or_edited(own, parts), name: name.into(), fields, objects }
}

fn or_edited(own: Change, mut parts: impl Iterator<Item = Change>) -> Change {
    if own == Change::None && parts.any(|part| part != Change::None) { Change::Edited } else { own }
}

fn field(name: &str, old: Option<&String>, new: Option<&String>) -> FieldDiff {
    // An empty setting is an unset one, but an empty entry of a map or list is there.
    let is_set = |value: &&String| !value.is_empty() || name.ends_with(']');
    let change = match (old.filter(is_set), new.filter(is_set)) {
        (old, new) if old == new => Change::None,
        (None, _) => Change::Added,
        (_, None) => Change::Deleted,
        _ => Change::Edited,
    };
    let [old, new] = [old, new].map(|value| value.cloned().unwrap_or_default());
    FieldDiff { change, name: name.into(), old, new, annotations: None }
}

fn flatten(path: String, value: &Value, to: &mut BTreeMap<String, String>) {
    match value {
        Value::Null => {}
        Value::Array(all) => {
            all.iter().enumerate().for_each(|(n, it)| flatten(format!("{path}[{n}]"), it, to));
        }
        Value::Object(all) => {
            all.iter().for_each(|(k, it)| flatten(format!("{path}[{k}]"), it, to))
        }
        plain => drop(to.insert(path, text(plain))),
    }
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn keys(pair: Pair<'_>) -> BTreeSet<&str> {
    let objects = pair.into_iter().filter_map(Value::as_object);
    objects.flat_map(|object| object.keys().map(String::as_str)).collect()
}

fn singular(key: &str) -> &str {
    match key {
        "Affinities" => "Affinity",
        "Identities" => "Identity",
        "DynamicPorts" => "Dynamic Port",
        "ReservedPorts" => "Static Port",
        "Actions" | "Artifacts" | "Checks" | "Constraints" | "Devices" | "Links" | "Networks"
        | "Secrets" | "Services" | "Spreads" | "Templates" | "VolumeMounts" | "Volumes" => {
            key.trim_end_matches('s')
        }
        _ => key,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn job(group: Value) -> Job {
        crate::complete(&json!({"ID": "j", "TaskGroups": [group]})).unwrap()
    }

    fn changes(diff: &ObjectDiff) -> Vec<String> {
        let fields = diff.fields.iter().filter(|it| it.change != Change::None);
        let fields = fields.map(|it| format!("{:?} {} {}>{}", it.change, it.name, it.old, it.new));
        let inner = |it: &ObjectDiff| format!("{:?} {} {:?}", it.change, it.name, changes(it));
        fields.chain(diff.objects.iter().map(inner)).map(|it| it.replace(['"', '\\'], "")).collect()
    }

    #[test]
    fn maps_and_driver_settings_are_shown_as_fields() {
        let with = |env: Value, arg| {
            job(
                json!({"Name": "g", "Tasks": [{"Name": "t", "Env": env, "Config": {"args": ["-c", arg]}}]}),
            )
        };
        let (old, new) = (with(json!({"A": "1"}), "a"), with(json!({"B": ""}), "b"));
        let found = diff(Some(&old), &new);
        assert_eq!(found.change, Change::Edited);
        assert_eq!(
            changes(&found.task_groups[0].tasks[0].own),
            ["Deleted Env[A] 1>", "Added Env[B] >", "Edited Config [Edited args[1] a>b]"]
        );
        assert_eq!(diff(Some(&old), &old).change, Change::None);
        assert_eq!(diff(None, &old).task_groups[0].tasks[0].own.change, Change::Added);
    }

    #[test]
    fn blocks_are_paired_by_name_wherever_they_stand() {
        let with = |services: Value| job(json!({"Name": "g", "Services": services}));
        let old = with(json!([{"Name": "a", "Tags": ["x", "y"]}, {"Name": "b"}]));
        let new = with(json!([{"Name": "b"}, {"Name": "a", "Tags": ["y", "z"]}]));
        assert_eq!(
            changes(&diff(Some(&old), &new).task_groups[0].own),
            ["Edited Service [Edited Tags [Deleted Tags x>, Added Tags >z]]"]
        );
    }
}
