//! Keeps the latest events, and hands new ones to those who follow them.
//!
//! Invariant: publishing never waits for a subscriber, and from its first event on, one that
//! misses an event is told so.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use decamp_model::Index;
use decamp_state::EventBatch;
use parking_lot::Mutex;
use tokio::sync::Notify;

/// One batch may hold a whole job's allocations, so events are counted as well as batches.
const EVENTS_KEPT_PER_BATCH: usize = 100;
const LONGEST_BACKLOG: usize = 50_000;
const MOST_SUBSCRIBERS: usize = 1024;

/// Why there is no subscription, or why it has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StreamError {
    #[error("the event stream is off; set enable_event_broker = true in the server block")]
    Disabled,
    #[error("this server already has {MOST_SUBSCRIBERS} event streams, which is the limit")]
    Crowded,
    #[error("the subscriber fell more than {LONGEST_BACKLOG} events behind; subscribe again")]
    TooSlow,
    #[error("the server's state was replaced by a snapshot; subscribe again")]
    Replaced,
}

#[derive(Default)]
pub(crate) struct Broker {
    /// How many batches to keep. Absent if the stream is off.
    kept: Option<usize>,
    inner: Mutex<Inner>,
}

#[derive(Default)]
struct Inner {
    history: Queue,
    subscribers: Vec<Weak<Mailbox>>,
}

#[derive(Default)]
struct Queue {
    batches: VecDeque<Arc<EventBatch>>,
    events: usize,
}

struct Mailbox {
    from: Index,
    /// The history that it starts with is not held against it.
    longest_backlog: usize,
    backlog: Mutex<Result<Queue, StreamError>>,
    bell: Notify,
}

/// Ends when it is dropped.
pub struct Subscription(Arc<Mailbox>);

impl Broker {
    pub fn new(kept: Option<usize>) -> Self {
        Self { kept, inner: Mutex::default() }
    }

    pub fn publish(&self, batches: Vec<EventBatch>) {
        let Some(kept) = self.kept.filter(|_| !batches.is_empty()) else { return };
        let events_kept = kept.saturating_mul(EVENTS_KEPT_PER_BATCH);
        let Inner { history, subscribers } = &mut *self.inner.lock();
        for batch in batches.into_iter().map(Arc::new) {
            subscribers.retain(|it| it.upgrade().is_some_and(|mailbox| mailbox.offer(&batch)));
            history.push(batch);
            while history.batches.len() > kept || history.events > events_kept {
                history.pop();
            }
        }
    }

    /// No event says what a snapshot changed, so nobody can follow across one.
    pub fn reset(&self) {
        let Inner { subscribers, .. } = std::mem::take(&mut *self.inner.lock());
        for mailbox in subscribers.iter().filter_map(Weak::upgrade) {
            *mailbox.backlog.lock() = Err(StreamError::Replaced);
            mailbox.bell.notify_one();
        }
    }

    /// Starts at the index `from`, or at the oldest one after it that is still kept.
    pub fn subscribe(&self, from: Index) -> Result<Subscription, StreamError> {
        self.kept.ok_or(StreamError::Disabled)?;
        let Inner { history, subscribers } = &mut *self.inner.lock();
        subscribers.retain(|it| it.strong_count() > 0);
        if subscribers.len() >= MOST_SUBSCRIBERS {
            return Err(StreamError::Crowded);
        }
        let mut backlog = Queue::default();
        history
            .batches
            .iter()
            .filter(|it| it.index >= from)
            .for_each(|it| backlog.push(it.clone()));
        let mailbox = Arc::new(Mailbox {
            from,
            longest_backlog: LONGEST_BACKLOG + backlog.events,
            backlog: Mutex::new(Ok(backlog)),
            bell: Notify::new(),
        });
        subscribers.push(Arc::downgrade(&mailbox));
        Ok(Subscription(mailbox))
    }

    pub fn subscribers(&self) -> usize {
        self.inner.lock().subscribers.iter().filter(|it| it.strong_count() > 0).count()
    }
}

impl Queue {
    fn push(&mut self, batch: Arc<EventBatch>) {
        self.events += batch.events.len();
        self.batches.push_back(batch);
    }

    fn pop(&mut self) -> Option<Arc<EventBatch>> {
        self.batches.pop_front().inspect(|batch| self.events -= batch.events.len())
    }
}

impl Mailbox {
    /// Returns whether it still subscribes.
    fn offer(&self, batch: &Arc<EventBatch>) -> bool {
        let mut backlog = self.backlog.lock();
        match &mut *backlog {
            Ok(queue) if queue.events > self.longest_backlog => {
                *backlog = Err(StreamError::TooSlow)
            }
            Ok(queue) if batch.index >= self.from => queue.push(batch.clone()),
            _ => {}
        }
        self.bell.notify_one();
        backlog.is_ok()
    }
}

impl Subscription {
    /// Cancel-safe.
    pub async fn next(&self) -> Result<Arc<EventBatch>, StreamError> {
        loop {
            if let Some(batch) = self.0.backlog.lock().as_mut().map_err(|error| *error)?.pop() {
                return Ok(batch);
            }
            self.0.bell.notified().await;
        }
    }
}

#[cfg(test)]
mod tests {
    use decamp_model::job::Job;
    use decamp_model::{JobStatus, JobVersion, SpecId, Timestamp};
    use decamp_state::events::{Cause, Event, Subject};
    use futures_util::FutureExt;

    use super::*;

    fn batch(index: Index, count: usize) -> Vec<EventBatch> {
        let version = JobVersion {
            id: SpecId(index),
            number: 0,
            job_created: index,
            submitted_at: Timestamp::default(),
            job: Job::default(),
        };
        let subject = Subject::Job(Arc::new(version), JobStatus::Pending);
        vec![EventBatch { index, events: vec![Event { cause: Cause::Created, subject }; count] }]
    }

    fn ready(subscription: &Subscription) -> Result<Vec<Index>, StreamError> {
        let ready = std::iter::from_fn(|| subscription.next().now_or_never());
        ready.map(|batch| Ok(batch?.index)).collect()
    }

    #[test]
    fn the_history_is_bounded_by_batches_and_by_events() {
        let broker = Broker::new(Some(3));
        (1..=5).for_each(|index| broker.publish(batch(index, 1)));
        let from = |index| ready(&broker.subscribe(index).unwrap()).unwrap();
        assert_eq!([from(0), from(4), from(6)], [vec![3, 4, 5], vec![4, 5], vec![]]);
        broker.publish(batch(6, 299));
        assert_eq!(from(0), [5, 6]);
    }

    #[test]
    fn a_slow_subscriber_is_cut_off_and_a_quick_one_misses_nothing() {
        let broker = Broker::new(Some(0));
        let [slow, quick] = [0, 0].map(|from| broker.subscribe(from).unwrap());
        for index in 1..=3 {
            broker.publish(batch(index, LONGEST_BACKLOG));
            assert_eq!(ready(&quick), Ok(vec![index]));
        }
        assert_eq!((ready(&slow), broker.subscribers()), (Err(StreamError::TooSlow), 1));
        broker.reset();
        assert_eq!(ready(&quick), Err(StreamError::Replaced));
    }

    #[test]
    fn a_long_history_does_not_cut_off_the_subscriber_that_asks_for_it() {
        let broker = Broker::new(Some(usize::MAX));
        broker.publish(batch(1, LONGEST_BACKLOG + 1));
        let late = broker.subscribe(0).unwrap();
        broker.publish(batch(2, 1));
        assert_eq!(ready(&late), Ok(vec![1, 2]));
    }

    #[test]
    fn there_is_a_limit_to_subscribers_and_one_that_leaves_makes_room() {
        assert_eq!(Broker::new(None).subscribe(0).err(), Some(StreamError::Disabled));
        let broker = Broker::new(Some(1));
        let mut all = Vec::from_iter((0..MOST_SUBSCRIBERS).map(|_| broker.subscribe(0).unwrap()));
        assert_eq!(broker.subscribe(0).err(), Some(StreamError::Crowded));
        all.pop();
        assert!(broker.subscribe(0).is_ok());
    }
}
