//! The rules that depend on where a job's other allocations are: keeping a group apart, `spread`,
//! `distinct_hosts` and `distinct_property`.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use decamp_model::job::{Constraint, Group, Job, Spread};
use decamp_model::{Node, NodeId};
use decamp_state::{ComputedClass, State};

use crate::draft::Draft;

const NODE_ID: &str = "${node.unique.id}";

pub(super) struct Neighbours<'a> {
    state: &'a State,
    count: u32,
    by_node: BTreeMap<NodeId, u32>,
    limits: Vec<Limit<'a>>,
    spreads: Vec<(&'a Spread, Census<'a>)>,
}

/// At most `most` allocations for each value of an attribute.
struct Limit<'a> {
    census: Census<'a>,
    most: u32,
    /// Written on the job, so that all its groups count.
    job_wide: bool,
    is_of_hosts: bool,
}

/// How many allocations there are for each value of an attribute.
struct Census<'a> {
    attribute: &'a str,
    /// The nodes of a class can differ in it.
    is_unique: bool,
    counts: BTreeMap<String, u32>,
    /// How many values have each count above zero.
    levels: BTreeMap<u32, u32>,
    total: u32,
}

impl<'a> Neighbours<'a> {
    /// Counts the job's wanted allocations, as they are after the step so far.
    pub fn count(draft: &Draft<'a>, job: &'a Job, group: &'a Group) -> Self {
        let of_job = job.constraints.iter().filter_map(|it| Limit::of(it, true));
        let of_group = group.constraints.iter().filter_map(|it| Limit::of(it, false));
        let spreads = job.spreads.iter().chain(&group.spreads);
        let mut neighbours = Self {
            state: draft.state,
            count: group.count.max(1),
            by_node: BTreeMap::new(),
            limits: of_job.chain(of_group).collect(),
            spreads: spreads.map(|spread| (spread, Census::of(&spread.attribute))).collect(),
        };
        let staying = draft.state.allocs_of(&draft.step.job).filter(|alloc| draft.is_wanted(alloc));
        let arriving = draft.step.placements.iter().map(|it| (it.node, &it.group));
        for (node, of) in staying.map(|alloc| (alloc.node, &alloc.group)).chain(arriving) {
            neighbours.adjust(node, *of == group.name, 1);
        }
        neighbours
    }

    pub fn add(&mut self, node: NodeId) {
        self.adjust(node, true, 1);
    }

    pub fn remove(&mut self, node: NodeId) {
        self.adjust(node, true, -1);
    }

    fn adjust(&mut self, node: NodeId, of_this_group: bool, by: i32) {
        if of_this_group {
            let count = self.by_node.entry(node).or_default();
            *count = count.saturating_add_signed(by);
        }
        let is_counted = |limit: &Limit<'_>| of_this_group || limit.job_wide;
        if !(of_this_group && self.spreads() || self.limits.iter().any(is_counted)) {
            return;
        }
        let Some(node) = self.state.node(node) else { return };
        for limit in self.limits.iter_mut().filter(|limit| is_counted(limit)) {
            limit.census.adjust(node, by);
        }
        if of_this_group {
            self.spreads.iter_mut().for_each(|(_, census)| census.adjust(node, by));
        }
    }

    pub fn spreads(&self) -> bool {
        !self.spreads.is_empty()
    }

    /// Whether an allocation on one node can keep a newcomer off another.
    pub fn limits_properties(&self) -> bool {
        self.limits.iter().any(|limit| limit.census.attribute != NODE_ID)
    }

    /// Whether [`Self::values`] has any.
    pub fn tells_apart(&self) -> bool {
        self.spreads() || self.limits.iter().any(|limit| !limit.census.is_unique)
    }

    /// Whether a spread gives shares to single nodes.
    pub fn targets_unique(&self) -> bool {
        self.spreads.iter().any(|(spread, census)| census.is_unique && !spread.targets.is_empty())
    }

    /// What the rules ask of the node, leaving out the unique values that no target names. Nodes
    /// that agree in it differ only by how much of the group each has.
    pub fn values(&self, node: &'a Node) -> Vec<Option<Cow<'a, str>>> {
        let limited = self.limits.iter().map(|limit| (&limit.census, &[][..]));
        let spread = self.spreads.iter().map(|(spread, census)| (census, &spread.targets[..]));
        let values = spread.chain(limited).map(|(census, targets)| {
            let value = node.resolve(census.attribute)?;
            (!census.is_unique || targets.iter().any(|it| it.value == *value)).then_some(value)
        });
        values.collect()
    }

    /// Whether a limit keeps a newcomer off all nodes of this one's class.
    pub fn bars_class(&self, node: &Node) -> bool {
        self.limits.iter().any(|limit| !limit.census.is_unique && limit.is_reached(node))
    }

    /// How many of the group are on the node.
    pub fn on(&self, node: &Node) -> u32 {
        self.by_node.get(&node.id).copied().unwrap_or(0)
    }

    /// The first limit that one more allocation on the node would break.
    pub fn unmet(&self, node: &Node) -> Option<Cow<'static, str>> {
        self.limits.iter().find(|limit| limit.is_reached(node)).map(|limit| limit.describe(node))
    }

    /// 0 where the group is absent, and from -0.5 towards -1 as more of it is there.
    pub fn apart(&self, node: &Node) -> f64 {
        match self.on(node) {
            0 => 0.0,
            here => -1.0 + 0.5 / f64::from(here),
        }
    }

    /// From -1 to 1, by how far the node's values are from having their shares.
    pub fn spread(&self, node: &Node) -> f64 {
        self.weigh(node, |census| census.evenness(node))
    }

    /// As [`Self::spread`], but a node's score does not depend on the counts of other values.
    pub fn balance(&self, node: &Node) -> f64 {
        self.weigh(node, |census| Some(1.0 / f64::from(census.at(node)? + 1)))
    }

    fn weigh(&self, node: &Node, evenness: impl Fn(&Census<'_>) -> Option<f64>) -> f64 {
        let weights: f64 = self.spreads.iter().map(|(spread, _)| f64::from(spread.weight)).sum();
        let scores = self.spreads.iter().map(|(spread, census)| {
            let score = if spread.targets.is_empty() {
                evenness(census)
            } else {
                census.shortfall(node, spread, self.count)
            };
            score.unwrap_or(-1.0) * f64::from(spread.weight)
        });
        scores.sum::<f64>() / weights.max(1.0)
    }
}

impl<'a> Limit<'a> {
    fn of(constraint: &'a Constraint, job_wide: bool) -> Option<Self> {
        let Constraint { left, operand, right } = constraint;
        let is_off = matches!(right.as_str(), "0" | "f" | "F" | "false" | "False" | "FALSE");
        let (attribute, most, is_of_hosts) = match operand.as_str() {
            "distinct_hosts" if !is_off => (NODE_ID, 1, true),
            "distinct_property" if right.is_empty() => (left.as_str(), 1, false),
            // A count that is too large to parse limits nothing.
            "distinct_property" => (left.as_str(), right.parse().unwrap_or(u32::MAX), false),
            _ => return None,
        };
        Some(Self { census: Census::of(attribute), most, job_wide, is_of_hosts })
    }

    /// Why it keeps a newcomer off the node, in the words that Nomad's tools print.
    fn describe(&self, node: &Node) -> Cow<'static, str> {
        if self.is_of_hosts {
            return "distinct_hosts".into();
        }
        let attribute = self.census.attribute;
        Cow::Owned(match node.resolve(attribute).zip(self.census.at(node)) {
            Some((value, count)) => {
                format!("distinct_property: {attribute}={value} used by {count} allocs")
            }
            None => format!("missing property {attribute:?}"),
        })
    }

    fn is_reached(&self, node: &Node) -> bool {
        self.census.at(node).is_none_or(|count| count >= self.most)
    }
}

impl<'a> Census<'a> {
    fn of(attribute: &'a str) -> Self {
        let is_unique = !ComputedClass::decides(attribute);
        Self { attribute, is_unique, counts: BTreeMap::new(), levels: BTreeMap::new(), total: 0 }
    }

    fn adjust(&mut self, node: &Node, by: i32) {
        let Some(value) = node.resolve(self.attribute) else { return };
        let count = self.counts.entry(value.into_owned()).or_default();
        let (old, new) = (*count, count.saturating_add_signed(by));
        *count = new;
        self.total = self.total - old + new;
        match self.levels.get_mut(&old) {
            Some(values @ 2..) => *values -= 1,
            _ => drop(self.levels.remove(&old)),
        }
        if new > 0 {
            *self.levels.entry(new).or_default() += 1;
        }
    }

    /// How many share the node's value; nothing if it has none.
    fn at(&self, node: &Node) -> Option<u32> {
        Some(self.counts.get(node.resolve(self.attribute)?.as_ref()).copied().unwrap_or(0))
    }

    /// 1 for a value that nothing has, 0.5 for one that has the fewest, and below 0 for any other.
    fn evenness(&self, node: &Node) -> Option<f64> {
        let fewest = self.levels.keys().next().copied().unwrap_or(0);
        Some(match self.at(node)? {
            0 => 1.0,
            here if here == fewest => 0.5,
            here => -1.0 + 0.5 / f64::from(here - fewest),
        })
    }

    /// Above 0.5 while the node's value lacks a whole allocation of its share, and below -0.5 once
    /// it has all of it. Values with no target share what the targets leave.
    fn shortfall(&self, node: &Node, spread: &Spread, count: u32) -> Option<f64> {
        let value = node.resolve(self.attribute)?;
        let target_of = |value: &str| spread.targets.iter().find(|target| target.value == value);
        let (percent, here) = match target_of(&value) {
            Some(target) => (target.percent, self.at(node)?),
            None => {
                let named = spread.targets.iter().filter(|target| target.value != "*");
                let values: BTreeSet<_> = spread.targets.iter().map(|it| &it.value).collect();
                let targeted: u32 = values.into_iter().filter_map(|it| self.counts.get(it)).sum();
                let left = 100_u32.saturating_sub(named.map(|target| target.percent).sum());
                (left, self.total - targeted)
            }
        };
        let share = f64::from(count) * f64::from(percent) / 100.0;
        let lacking = share - f64::from(here);
        let relative = (lacking / share.max(1.0)).clamp(-1.0, 1.0);
        let step = if lacking > 0.0 { 0.5 * lacking.min(1.0) } else { -0.5 };
        (percent > 0).then_some(step + 0.5 * relative)
    }
}
