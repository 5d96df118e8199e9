//! Offers the few nodes of a large cluster that are worth scoring.
//!
//! The classes that meet a group's requirements are joined into lines, each of nodes that the job
//! prefers alike. A search draws from whichever line has the best node in front. The lines last for
//! a step: a node that fits goes to the back of its line, and one that does not is never seen again.

use std::collections::{BTreeMap, BinaryHeap};
use std::iter::{self, Fuse, Peekable};
use std::rc::Rc;
use std::sync::Arc;

use decamp_model::{Node, NodeId, scramble};
use decamp_state::State;

use super::neighbours::Neighbours;
use super::{AFFINITY, APART, CANDIDATES, Candidate, Consider, PACKING, Requirements, SPREAD};

/// A job with no preferences tries this many nodes before it looks at the classes, as there can be
/// as many of those as there are nodes.
const FIRST_TRIED: usize = 8 * CANDIDATES;

/// Nodes in the order of the ring: by id, from a starting point and round to it again.
type Ring<'a> = Box<dyn Iterator<Item = &'a Node> + 'a>;

pub(super) struct Survey<'a> {
    lines: Vec<Line<'a>>,
}

/// Those with the fewest of the group come first.
struct Line<'a> {
    affinity: f64,
    unseen: Peekable<Fuse<Ring<'a>>>,
    /// By how many of the group the node had, and then by turn.
    seen: BTreeMap<(u32, u64), &'a Node>,
    turn: u64,
}

/// What sorts nodes into lines.
pub(super) struct Terms<'t, 'a> {
    pub state: &'a State,
    pub requirements: &'t Rc<Requirements<'a>>,
    pub neighbours: &'t Neighbours<'a>,
    pub start: NodeId,
}

impl<'a> Terms<'_, 'a> {
    /// The nodes that take work.
    pub fn open_nodes(&self) -> Survey<'a> {
        let (state, start, requirements) = (self.state, self.start, self.requirements.clone());
        let classes = move || {
            let rings = state.open_classes().filter_map(move |peers| {
                let sample: &Node = peers.nodes(..).next()?;
                let ring = || peers.nodes(start..).chain(peers.nodes(..start)).map(Arc::as_ref);
                requirements.admits_class(sample).then(|| (sample, Box::new(ring()) as Ring<'a>))
            });
            rings.collect::<Vec<_>>()
        };
        if self.are_all_alike() {
            let ring = state.nodes(start..).chain(state.nodes(..start)).map(Arc::as_ref);
            let first: Vec<_> = ring.take(FIRST_TRIED).collect();
            let reached = first.last().map(|node| distance(start, node));
            let rest = iter::once_with(move || merge(start, classes().into_iter().map(|it| it.1)));
            let rest =
                rest.flatten().skip_while(move |node| Some(distance(start, node)) <= reached);
            Survey { lines: vec![Line::new(0.0, Box::new(first.into_iter().chain(rest)))] }
        } else if self.requirements.prefers_unique() || self.neighbours.targets_unique() {
            self.line_up(classes().into_iter().flat_map(|(_, ring)| ring).map(alone))
        } else {
            self.line_up(classes().into_iter())
        }
    }

    /// The nodes that maintenance is done with.
    pub fn maintained_nodes(&self) -> Survey<'a> {
        let (state, start) = (self.state, self.start);
        let ids = state.maintained_nodes(start..).chain(state.maintained_nodes(..start));
        let ring = ids.filter_map(move |id| state.node(id)).map(Arc::as_ref);
        if self.are_all_alike() {
            Survey { lines: vec![Line::new(0.0, Box::new(ring))] }
        } else {
            self.line_up(ring.map(alone))
        }
    }

    fn are_all_alike(&self) -> bool {
        !self.requirements.has_affinities() && !self.neighbours.tells_apart()
    }

    /// Each ring comes with a node that stands for all of it.
    fn line_up(&self, rings: impl Iterator<Item = (&'a Node, Ring<'a>)>) -> Survey<'a> {
        let mut alike = BTreeMap::<_, Vec<_>>::new();
        for (sample, ring) in rings {
            let affinity = self.requirements.affinity(sample).to_bits();
            alike.entry((affinity, self.neighbours.values(sample))).or_default().push(ring);
        }
        let lines = alike.into_iter().map(|((affinity, _), rings)| {
            Line::new(f64::from_bits(affinity), merge(self.start, rings.into_iter()))
        });
        Survey { lines: lines.collect() }
    }
}

impl<'a> Survey<'a> {
    /// At most [`CANDIDATES`] nodes that fit, and fewer if no other could win.
    pub fn candidates(
        &mut self,
        neighbours: &Neighbours<'_>,
        hash: u64,
        consider: &mut Consider<'_, 'a>,
    ) -> Vec<Candidate<'a>> {
        /// Merits are ranked in whole units of this size.
        const GRAIN: f64 = 1e-9;
        let bid = |at: usize, line: &mut Line<'a>| {
            let node = line.front(neighbours).filter(|node| !neighbours.bars_class(node))?;
            let merit = AFFINITY * line.affinity
                + SPREAD * neighbours.spread(node)
                + APART * neighbours.apart(node);
            Some(((merit / GRAIN) as i64, scramble(hash ^ (node.id.as_u128() >> 64) as u64), at))
        };
        let mut bids: BinaryHeap<_> =
            self.lines.iter_mut().enumerate().filter_map(|(at, line)| bid(at, line)).collect();
        let (mut found, mut best) = (Vec::new(), f64::NEG_INFINITY);
        while found.len() < CANDIDATES
            && let Some((merit, _, at)) = bids.pop()
            && merit as f64 * GRAIN + PACKING >= best
        {
            let line = &mut self.lines[at];
            if let Some(candidate) = line.take_front().and_then(&mut *consider) {
                best = best.max(candidate.score);
                found.push((at, candidate));
            }
            bids.extend(bid(at, line));
        }
        for (at, candidate) in &found {
            self.lines[*at].put_back(candidate.node, neighbours);
        }
        found.into_iter().map(|(_, candidate)| candidate).collect()
    }
}

impl<'a> Line<'a> {
    fn new(affinity: f64, ring: Ring<'a>) -> Self {
        Self { affinity, unseen: ring.fuse().peekable(), seen: BTreeMap::new(), turn: 0 }
    }

    fn front(&mut self, neighbours: &Neighbours<'_>) -> Option<&'a Node> {
        while let Some(node) = self.unseen.next_if(|node| neighbours.on(node) > 0) {
            self.put_back(node, neighbours);
        }
        if let Some(&node) = self.unseen.peek() {
            return Some(node);
        }
        loop {
            let (&(had, _), &node) = self.seen.first_key_value()?;
            if neighbours.on(node) <= had {
                return Some(node);
            }
            self.seen.pop_first();
            self.put_back(node, neighbours);
        }
    }

    /// Removes the node that [`Self::front`] has just returned.
    fn take_front(&mut self) -> Option<&'a Node> {
        self.unseen.next().or_else(|| Some(self.seen.pop_first()?.1))
    }

    fn put_back(&mut self, node: &'a Node, neighbours: &Neighbours<'_>) {
        self.turn += 1;
        self.seen.insert((neighbours.on(node), self.turn), node);
    }
}

fn alone(node: &Node) -> (&Node, Ring<'_>) {
    (node, Box::new(iter::once(node)))
}

fn distance(start: NodeId, node: &Node) -> u128 {
    node.id.as_u128().wrapping_sub(start.as_u128())
}

/// Interleaves the rings, so that a job's allocations do not all land in the first class.
fn merge<'a>(start: NodeId, rings: impl Iterator<Item = Ring<'a>>) -> Ring<'a> {
    let head =
        move |mut ring: Ring<'a>| ring.next().map(|node| (distance(start, node), (node, ring)));
    let mut heads: BTreeMap<_, _> = rings.filter_map(head).collect();
    Box::new(iter::from_fn(move || {
        let (_, (node, ring)) = heads.pop_first()?;
        heads.extend(head(ring));
        Some(node)
    }))
}
