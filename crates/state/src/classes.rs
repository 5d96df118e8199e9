//! Sorts nodes into classes, whose members no job can tell apart unless it names something unique.

use std::ops::RangeBounds;
use std::sync::Arc;

use decamp_model::{Node, NodeId, NodeProfile};
use imbl::OrdMap;

use crate::State;

const UNIQUE: &str = "unique.";

/// A digest of a node's datacenter, pool and class, its healthy drivers, and those of its attributes
/// and meta that are not unique.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ComputedClass(u128);

impl ComputedClass {
    /// Whether [`Node::resolve`] gives the same for `target` on all nodes of a class.
    pub fn decides(target: &str) -> bool {
        let name = target.strip_prefix("${").and_then(|name| name.split_once('.'));
        !name.is_some_and(|(_, key)| key.starts_with(UNIQUE))
    }

    fn of(profile: &NodeProfile) -> Self {
        // FNV-1a. Texts and lists end in bytes that UTF-8 never has.
        let mut digest = 0x6c62_272e_07bb_0142_62b8_2175_6295_c58d_u128;
        let mut add = |list: &mut dyn Iterator<Item = &str>| {
            for byte in list.flat_map(|text| text.bytes().chain([0xff])).chain([0xfe]) {
                digest = (digest ^ u128::from(byte)).wrapping_mul((1 << 88) + 0x13b);
            }
        };
        let NodeProfile { datacenter, pool, class, drivers, attributes, meta, .. } = profile;
        add(&mut [datacenter, pool, class].into_iter().map(|name| name.as_str()));
        add(&mut drivers.iter().filter(|(_, it)| it.healthy).map(|(name, _)| name.as_str()));
        for map in [attributes, meta] {
            let shared = map.iter().filter(|(key, _)| !key.starts_with(UNIQUE));
            add(&mut shared.flat_map(|(key, value)| [key.as_str(), value.as_str()]));
        }
        Self(digest)
    }
}

/// The nodes of one class that take work.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Peers(OrdMap<NodeId, Arc<Node>>);

impl Peers {
    pub fn nodes(&self, ids: impl RangeBounds<NodeId>) -> impl Iterator<Item = &Arc<Node>> {
        self.0.range(ids).map(|(_, node)| node)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Classes {
    by_node: OrdMap<NodeId, ComputedClass>,
    open: OrdMap<ComputedClass, Peers>,
}

impl Classes {
    pub fn node(&mut self, [old, new]: [Option<&Arc<Node>>; 2]) {
        let was = old.and_then(|old| Some((old, self.by_node.remove(&old.id)?)));
        if let Some((old, class)) = was
            && let Some(Peers(peers)) = self.open.get_mut(&class)
        {
            peers.remove(&old.id);
            if peers.is_empty() {
                self.open.remove(&class);
            }
        }
        let Some(new) = new else { return };
        let class = match was {
            Some((old, class)) if Arc::ptr_eq(&old.profile, &new.profile) => class,
            _ => ComputedClass::of(&new.profile),
        };
        self.by_node.insert(new.id, class);
        if new.takes_work() {
            self.open.entry(class).or_default().0.insert(new.id, new.clone());
        }
    }
}

impl State {
    pub fn computed_class(&self, node: NodeId) -> Option<ComputedClass> {
        self.indexes.classes.by_node.get(&node).copied()
    }

    /// The nodes that take work, class by class.
    pub fn open_classes(&self) -> impl Iterator<Item = &Peers> {
        self.indexes.classes.open.values()
    }
}
