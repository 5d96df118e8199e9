//! The search of last resort: for the node where making way for a newcomer harms others least.

use std::collections::VecDeque;
use std::sync::Arc;

use decamp_model::{Node, NodeId};

use super::{Means, Placer, Site, Tally};
use crate::draft::{Draft, Newcomer};

/// So many nodes where eviction would help are compared.
const PROSPECTS: usize = 64;

impl<'a> Placer<'a> {
    /// Where newcomers `are_alike`, a node that does not help one is not tried for the next.
    pub(super) fn displace(
        &mut self,
        draft: &Draft<'a>,
        newcomer: &Newcomer<'_>,
        are_alike: bool,
    ) -> Option<Site> {
        if !self.may_preempt {
            return None;
        }
        let state = draft.state;
        let start = NodeId::from_u128(u128::from(self.hash(newcomer)) << 64);
        let ring = || state.nodes(start..).chain(state.nodes(..start)).map(Arc::as_ref).collect();
        let mut queue: VecDeque<&Node> =
            self.prospects.take().filter(|_| are_alike).unwrap_or_else(ring);
        let home = newcomer.previous.and_then(|previous| state.node(previous.node));
        let tally = &mut Tally::default();
        let site = self.choose(draft, newcomer, Means::Eviction, tally, |_, consider| {
            let mut found = Vec::new();
            while found.len() < PROSPECTS
                && let Some(node) = queue.pop_front()
            {
                found.extend(consider(node));
            }
            queue.extend(found.iter().map(|candidate| candidate.node));
            found.extend(home.and_then(|node| consider(node)));
            found
        });
        self.prospects = Some(queue);
        site
    }
}
