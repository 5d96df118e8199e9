//! Chooses the node for one allocation.
//!
//! The search starts at a point that a hash of the allocation's name picks, and ties break by hash
//! too. So the same state gives the same choice, and different allocations look at different nodes.
//!
//! In a large cluster a [`Survey`] picks the nodes to score. Only if none of those fits is the whole
//! ring walked, to account for every node.

mod constraint;
mod displace;
mod neighbours;
mod preempt;
mod requirements;
mod room;
mod survey;
mod tally;
mod version;
mod volumes;

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use decamp_model::job::Group;
use decamp_model::{
    Algorithm, AllocId, Allocation, AssignedPort, Footprint, Grant, JobVersion, Node, NodeId,
    PlacementMetrics, VisitStage, VolumeUse, scramble,
};
use decamp_state::State;

use self::neighbours::Neighbours;
use self::preempt::{Clearance, Harm};
pub(crate) use self::requirements::Requirements;
use self::room::{Demand, Room, Share};
use self::survey::{Survey, Terms};
pub(crate) use self::tally::Tally;
pub(crate) use self::volumes::is_owed_plugin;
use self::volumes::{Needs, serves_plugin};
use crate::draft::{Draft, Newcomer};
use crate::evals::Cause;

/// Among nodes that a job prefers alike, the best fit of this many is nearly the best of all.
const CANDIDATES: usize = 8;
/// In a cluster of no more nodes than this, all are scored.
const FEW_NODES: usize = 16;

/// The weights of the parts of a score, each of which lies between -1 and 1. What the job asks
/// for outweighs keeping a group apart, and that outweighs bin packing.
const FAILED_HERE: f64 = 4.0;
const AFFINITY: f64 = 2.0;
const SPREAD: f64 = 2.0;
const STICKY: f64 = 3.0;
const APART: f64 = 1.0;
/// A node that awaits its turn of maintenance would have to move the allocation again.
const AWAITS_MAINTENANCE: f64 = 0.47;
const PACKING: f64 = 0.45;
/// Above the error of rounding.
const LEAST_GAIN: f64 = 1e-12;

/// A node that has room, and what the allocation takes of it.
pub(crate) struct Site {
    pub node: NodeId,
    pub footprint: Footprint,
    pub ports: Vec<AssignedPort>,
    pub grant: Option<Arc<Grant>>,
    /// Those whose room it takes. Any that are still wanted are evicted.
    pub displaced: Vec<AllocId>,
    pub volumes: Vec<VolumeUse>,
    pub metrics: Arc<PlacementMetrics>,
}

struct Candidate<'n> {
    node: &'n Node,
    share: Share,
    displaced: Vec<AllocId>,
    harm: Harm,
    score: f64,
}

/// How a newcomer may come by its room.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Means {
    FreeRoom,
    /// If the free room is too little.
    Eviction,
}

/// Scores a node, if the newcomer fits there.
type Consider<'c, 'n> = dyn FnMut(&'n Node) -> Option<Candidate<'n>> + 'c;

/// Places the allocations of one version of one group. It takes every site that it returns to have
/// been used.
pub(crate) struct Placer<'a> {
    version: &'a JobVersion,
    group: &'a Group,
    demand: Demand<'a>,
    algorithm: Algorithm,
    may_preempt: bool,
    requirements: Rc<Requirements<'a>>,
    neighbours: Neighbours<'a>,
    /// Of the nodes that take work, and of those that maintenance is done with.
    surveys: Option<[Survey<'a>; 2]>,
    /// Set once every node has been tried in vain. Nothing frees room within a step.
    no_room: Option<Arc<PlacementMetrics>>,
    /// The nodes where eviction may yet help.
    prospects: Option<VecDeque<&'a Node>>,
}

impl<'a> Placer<'a> {
    pub fn new(draft: &Draft<'a>, version: &'a JobVersion, group: &'a Group) -> Self {
        let settings = draft.state.scheduling_of(&version.job);
        Self {
            version,
            group,
            demand: Demand::of(group, settings.oversubscribes_memory),
            algorithm: settings.algorithm,
            may_preempt: settings.preemptors.include(version.job.kind),
            requirements: Rc::new(Requirements::of(draft.state, &version.job, group)),
            neighbours: Neighbours::count(draft, &version.job, group),
            surveys: None,
            no_room: None,
            prospects: None,
        }
    }

    /// Takes note that a wanted allocation has been stopped.
    pub fn forget(&mut self, alloc: &Allocation) {
        self.neighbours.remove(alloc.node);
    }

    /// The best node or, only after every node has been tried, why there is none.
    pub fn find(
        &mut self,
        draft: &Draft<'a>,
        newcomer: &Newcomer<'_>,
    ) -> Result<Site, Arc<PlacementMetrics>> {
        let mut tally = Tally::default();
        if let Cause::Rebalance(target) = newcomer.cause {
            let target = draft.state.node(target);
            let site =
                target.and_then(|it| self.try_by(draft, newcomer, Means::FreeRoom, it, &mut tally));
            return site.ok_or_else(|| tally.explain(&self.version.job, self.group));
        }
        // Leaving a place can make room: on that node, or under a limit that nodes share. And with
        // volumes, no two newcomers need be alike.
        let frees_a_share = self.neighbours.limits_properties()
            && newcomer.relieves().is_some_and(|previous| draft.is_wanted(previous));
        let is_like_the_last = !frees_a_share && self.group.volumes.is_empty();
        if let Some(metrics) = self.no_room.clone().filter(|_| is_like_the_last) {
            let home = newcomer.previous.and_then(|previous| draft.state.node(previous.node));
            let site =
                home.and_then(|it| self.try_by(draft, newcomer, Means::FreeRoom, it, &mut tally));
            return site.or_else(|| self.displace(draft, newcomer, true)).ok_or(metrics);
        }
        let start = NodeId::from_u128(u128::from(self.hash(newcomer)) << 64);
        // A plugin may be owed to a node that takes no work, and that no survey has.
        if draft.state.node_count() > FEW_NODES
            && !serves_plugin(self.group)
            && let Some(site) = self.sample(draft, newcomer, start)
        {
            return Ok(site);
        }
        let home = self.disk_home(newcomer).and_then(|node| draft.state.node(node));
        let is_away = |node: &&Arc<Node>| home.is_none_or(|home| home.id != node.id);
        // Those that maintenance is done with are searched apart, or in a large cluster the first
        // few of them would seldom be candidates.
        let state = draft.state;
        let done = state.maintained_nodes(start..).chain(state.maintained_nodes(..start));
        let done = done.filter_map(|id| state.node(id)).filter(is_away);
        let ring = state.nodes(start..).chain(state.nodes(..start)).filter(is_away);
        let ring = ring.filter(|node| stage_of(state, node) != Some(VisitStage::Done));
        let ring = home.into_iter().chain(ring);
        let has_preferences = self.requirements.has_affinities() || self.neighbours.spreads();
        let most = if has_preferences { usize::MAX } else { FEW_NODES };
        let site = self.choose(draft, newcomer, Means::FreeRoom, &mut tally, |_, consider| {
            let done: Vec<_> = done.filter_map(|node| consider(node)).take(most).collect();
            ring.filter_map(|node| consider(node)).take(most).chain(done).collect()
        });
        site.map(Ok).unwrap_or_else(|| {
            let metrics = self.no_room.insert(tally.explain(&self.version.job, self.group)).clone();
            self.displace(draft, newcomer, is_like_the_last).ok_or(metrics)
        })
    }

    /// The best of the nodes that the surveys offer, and of those that have the newcomer's disk or
    /// its predecessor's room.
    fn sample(
        &mut self,
        draft: &Draft<'a>,
        newcomer: &Newcomer<'_>,
        start: NodeId,
    ) -> Option<Site> {
        let (state, hash, footprint) = (draft.state, self.hash(newcomer), self.demand.footprint);
        let mut surveys = self.surveys.take().unwrap_or_else(|| {
            let (requirements, neighbours) = (&self.requirements, &self.neighbours);
            let terms = Terms { state, requirements, neighbours, start };
            [terms.open_nodes(), terms.maintained_nodes()]
        });
        let home = self.disk_home(newcomer);
        let former = newcomer.relieves().map(|it| it.node).filter(|&node| Some(node) != home);
        let tally = &mut Tally::default();
        let site = self.choose(draft, newcomer, Means::FreeRoom, tally, |neighbours, consider| {
            let own = home.into_iter().chain(former).filter_map(|id| state.node(id));
            let mut found: Vec<_> = own.filter_map(|node| consider(node)).collect();
            // Most nodes of a busy cluster are full, which is the quickest thing to tell.
            let consider = &mut |node| {
                Room::on(node, draft, newcomer.previous)
                    .lack(footprint)
                    .is_none()
                    .then(|| consider(node))?
            };
            for survey in &mut surveys {
                found.extend(survey.candidates(neighbours, hash, consider));
            }
            found
        });
        // A node that lacks one newcomer's own volume may have the next one's.
        if !self.group.volumes.values().any(|volume| volume.per_alloc) {
            self.surveys = Some(surveys);
        }
        site
    }

    /// For a newcomer that can go nowhere else, and so evicts as soon as it does not fit.
    pub fn try_node(
        &mut self,
        draft: &Draft<'a>,
        newcomer: &Newcomer<'_>,
        node: &Node,
        tally: &mut Tally,
    ) -> Option<Site> {
        let means = if self.may_preempt { Means::Eviction } else { Means::FreeRoom };
        self.try_by(draft, newcomer, means, node, tally)
    }

    fn try_by(
        &mut self,
        draft: &Draft<'a>,
        newcomer: &Newcomer<'_>,
        means: Means,
        node: &Node,
        tally: &mut Tally,
    ) -> Option<Site> {
        self.choose(draft, newcomer, means, tally, |_, consider| Vec::from_iter(consider(node)))
    }

    fn choose<'n>(
        &mut self,
        draft: &Draft<'a>,
        newcomer: &Newcomer<'_>,
        means: Means,
        tally: &mut Tally,
        search: impl FnOnce(&Neighbours<'a>, &mut Consider<'_, 'n>) -> Vec<Candidate<'n>>,
    ) -> Option<Site> {
        let leaving = newcomer.relieves().filter(|previous| draft.is_wanted(previous));
        leaving.inspect(|previous| self.neighbours.remove(previous.node));

        let (hash, evaluated_before) = (self.hash(newcomer), tally.evaluated());
        let rank = |it: &Candidate<'_>| scramble(hash ^ (it.node.id.as_u128() >> 64) as u64);
        let needs = Needs::of(draft, self.group, newcomer);
        let mut consider =
            |node| self.consider(draft, newcomer, &needs, node, (hash, means), tally);
        let best = search(&self.neighbours, &mut consider).into_iter().max_by(|a, b| {
            let merit = b.harm.cmp(&a.harm).then(a.score.total_cmp(&b.score));
            merit.then_with(|| rank(a).cmp(&rank(b)))
        });

        let Some(Candidate { node, share: Share { ports, cores }, displaced, score, .. }) = best
        else {
            leaving.inspect(|previous| self.neighbours.add(previous.node));
            return None;
        };
        self.neighbours.add(node.id);
        newcomer.spare_for.inspect(|old| self.neighbours.add(old.node));
        let evaluated = tally.evaluated() - evaluated_before;
        let metrics = PlacementMetrics { evaluated, score: Some(score), ..Default::default() };
        let (volumes, metrics) = (needs.uses(), Arc::new(metrics));
        let (footprint, grant) = (self.demand.footprint_on(node), self.demand.grant(node, cores));
        Some(Site { node: node.id, footprint, ports, grant, displaced, volumes, metrics })
    }

    fn consider<'n>(
        &self,
        draft: &Draft<'a>,
        newcomer: &Newcomer<'_>,
        needs: &Needs<'_>,
        node: &'n Node,
        (hash, means): (u64, Means),
        tally: &mut Tally,
    ) -> Option<Candidate<'n>> {
        let is_open = node.takes_work()
            || is_owed_plugin(draft.state, node, self.group)
            || (newcomer.previous.is_none() && self.is_work_for(draft.state, node));
        if !is_open || !self.requirements.covers(node) {
            return None;
        }
        tally.evaluate(node);
        if let Some(missed) = self.requirements.unmet(node) {
            tally.filter(node, missed);
            return None;
        }
        if let Some(missed) = self.neighbours.unmet(node) {
            tally.filter(node, &missed);
            return None;
        }
        if let Some(missed) = needs.unmet(draft, node) {
            tally.filter(node, &missed);
            return None;
        }
        let room = Room::on(node, draft, newcomer.previous);
        let Clearance { displaced, harm, share } = match room.reserve(&self.demand, hash) {
            Ok(share) => Clearance { displaced: Vec::new(), harm: Harm::default(), share },
            Err(lack) => {
                let clear =
                    || preempt::clear(draft, &room, &self.demand, self.version.job.priority, hash);
                let cleared = (means == Means::Eviction && node.takes_work()).then(clear).flatten();
                cleared.ok_or_else(|| tally.exhaust(node, lack, room.free())).ok()?
            }
        };
        let fullness = room.fullness_with(self.demand.footprint_on(node));
        let packing = match self.algorithm {
            Algorithm::Binpack => fullness,
            Algorithm::Spread => 1.0 - fullness,
        };

        let failed_here = newcomer.cause == Cause::Failure
            && newcomer.reschedules.iter().any(|attempt| attempt.node == node.id);
        let awaits_maintenance = stage_of(draft.state, node) == Some(VisitStage::Waiting);
        let score = AFFINITY * self.requirements.affinity(node)
            + SPREAD * self.neighbours.spread(node)
            + STICKY * f64::from(u8::from(self.disk_home(newcomer) == Some(node.id)))
            + APART * self.neighbours.apart(node)
            + PACKING * packing
            - AWAITS_MAINTENANCE * f64::from(u8::from(awaits_maintenance))
            - FAILED_HERE * f64::from(u8::from(failed_here));
        Some(Candidate { node, share, displaced, harm, score })
    }

    /// Whether this is the job that maintenance has emptied the node for.
    fn is_work_for(&self, state: &State, node: &Node) -> bool {
        let visit = state.visit(node.id).filter(|visit| visit.stage == VisitStage::Working);
        let job = visit.and_then(|visit| visit.job.as_ref());
        node.is_ready()
            && node.drain.is_none()
            && job.is_some_and(|it| *it == self.version.job.key())
    }

    /// The node that has the disk which the newcomer inherits.
    fn disk_home(&self, newcomer: &Newcomer<'_>) -> Option<NodeId> {
        let previous = newcomer.previous.filter(|_| self.group.ephemeral_disk.is_kept())?;
        Some(previous.inherits.as_ref().map_or(previous.node, |inheritance| inheritance.node))
    }

    /// The node that would most improve the group's spread and affinity if `alloc` moved there, and
    /// by how much. A node's merit depends only on how many others share its values, so every
    /// such move raises one sum, and no series of them comes back to where it began.
    pub fn better_node(
        &mut self,
        draft: &Draft<'a>,
        newcomer: &Newcomer<'_>,
        home: &Node,
    ) -> Option<(NodeId, f64)> {
        self.neighbours.remove(home.id);
        let merit = |node: &Node| {
            AFFINITY * self.requirements.affinity(node) + SPREAD * self.neighbours.balance(node)
        };
        let (now, hash) = (merit(home), self.hash(newcomer));
        let (needs, mut tally) = (Needs::of(draft, self.group, newcomer), Tally::default());
        let gains = draft.state.nodes(..).map(|node| (node, merit(node) - now));
        let fitting = gains.filter(|&(_, gain)| gain > LEAST_GAIN).filter_map(|(node, gain)| {
            let terms = (hash, Means::FreeRoom);
            Some((gain, self.consider(draft, newcomer, &needs, node, terms, &mut tally)?))
        });
        let best = fitting.max_by(|a, b| a.0.total_cmp(&b.0).then(a.1.score.total_cmp(&b.1.score)));
        let best = best.map(|(gain, candidate)| (candidate.node.id, gain));
        self.neighbours.add(home.id);
        best
    }

    fn hash(&self, newcomer: &Newcomer<'_>) -> u64 {
        let job = &self.version.job;
        let name = job.namespace.bytes().chain(job.id.bytes()).chain(self.group.name.bytes());
        name.fold(scramble(newcomer.slot.into()), |hash, byte| scramble(hash ^ u64::from(byte)))
    }
}

fn stage_of(state: &State, node: &Node) -> Option<VisitStage> {
    state.visit(node.id).map(|visit| visit.stage)
}
