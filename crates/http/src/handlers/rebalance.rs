//! Moving a job's allocations to nodes that suit its spread or affinity better.

use decamp_model::{Index, JobKey};
use decamp_server::{Move, Server};
use decamp_state::{Command, Key, State};
use decamp_wire::{self as wire, request};

use super::jobs;
use crate::call::Call;
use crate::error::{Error, Result};
use crate::query;

/// Writes nothing for a plan, or if no move would improve anything.
pub(crate) async fn start(server: &Server, call: &Call) -> Result {
    let body: request::moves::Rebalance = request::read_optional(&call.body)?;
    let strategy = body.strategy(server.settings().default_drain_strategy)?;
    let (job, state) = (call.job_key(), query::current_state(server, false).await?);
    state.check_rebalance(&job)?;

    let (leader, seen) = (server.clone(), state.clone());
    let moves =
        call.offload(move |call| Ok(leader.moves(&seen, &call.job_key(), strategy))).await?;
    let (running, index) = if body.plan || moves.is_empty() {
        let running = state.job(&job).is_some_and(|record| record.rebalancing.is_some());
        (running, index_of(&state, &job))
    } else {
        (true, server.write(Command::Rebalance { job, strategy: Some(strategy) }).await?.index)
    };
    Ok(query::stamped(server, index, report(&state, call, running, index, &moves)))
}

pub(crate) async fn read(server: &Server, call: &Call) -> Result {
    let (job, leader) = (call.job_key(), server.clone());
    query::large_record(server, call, &keys(&job), move |state, call| {
        let asked = state.job(&job).and_then(|record| record.rebalancing);
        let strategy = asked.unwrap_or(leader.settings().default_drain_strategy);
        let moves = leader.moves(state, &job, strategy);
        report(state, call, asked.is_some(), index_of(state, &job), &moves)
    })
    .await
}

pub(crate) async fn stop(server: &Server, call: &Call) -> Result {
    jobs::write(server, call, Command::Rebalance { job: call.job_key(), strategy: None }, &[]).await
}

fn keys(job: &JobKey) -> [Key; 4] {
    [Key::Job, Key::JobSummary, Key::JobAllocs, Key::JobEvals].map(|key| key(job.clone()))
}

fn index_of(state: &State, job: &JobKey) -> Index {
    keys(job).iter().map(|key| state.index_of(key)).fold(1, Index::max)
}

fn report(state: &State, call: &Call, running: bool, index: Index, moves: &[Move]) -> Result {
    let current = state.current(&call.job_key()).ok_or_else(|| Error::not_found("job"))?;
    let steps = moves.iter().filter_map(|it| {
        let to = state.node(it.to)?;
        Some(wire::rebalance::step(&it.alloc, to, it.strategy, it.holdup.as_deref()))
    });
    call.json(&wire::rebalance::report(&current.job, running, index, steps.collect()))
}
