//! Every route: its methods, its path, where it runs, and its handler.

use std::pin::Pin;

use axum::http::{Method, StatusCode};
use decamp_client::Client;
use decamp_server::Server;
use percent_encoding::percent_decode_str;

use crate::Api;
use crate::call::Call;
use crate::error::{Error, Result};
use crate::handlers::launches;
use crate::handlers::scheduling;
use crate::handlers::{agent, allocs, deployments, evals, jobs, local, namespaces, nodes};
use crate::handlers::{dry_run, scaling, versions};
use crate::handlers::{events, metrics, node_meta, search};
use crate::handlers::{exec, files};
use crate::handlers::{keyring, variables};
use crate::handlers::{logs, plan, plugins, rebalance, system, volumes};
use crate::handlers::{maintenance, servers, services, snapshots, submit};

pub(crate) struct Route {
    pub verb: Verb,
    /// `{id}` stands for one segment, and `{name}` for one or more. Where there are two, the open
    /// part runs from the first to the last.
    path: &'static str,
    pub runs: Runs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verb {
    Get,
    /// PUT or POST.
    Put,
    /// PUT or POST, with a body that is passed on as it arrives. The handler sets its limit.
    Upload,
    Delete,
    /// A write that Nomad's clients send as a GET too.
    GetOrPut,
    /// A GET that opens a WebSocket, and counts as a write.
    Socket,
}

pub(crate) enum Runs {
    /// On the agent that is asked.
    Agent(Handler<Api>),
    /// On any server.
    Server(Handler<Server>),
    /// On the leader or, with `stale`, on any server.
    Read(Handler<Server>),
    Leader(Handler<Server>),
    /// On the node that `node_id` names, or else on the agent that is asked.
    Node(Handler<Client>),
    /// On the node of the allocation in the path.
    AllocNode(Handler<Client>),
    /// On the node of the allocation that `allocID` names.
    ItsNode(Handler<Client>),
}

pub(crate) type Handler<On> =
    for<'a> fn(&'a On, &'a Call) -> Pin<Box<dyn Future<Output = Result> + Send + 'a>>;

macro_rules! routes {
    ($($verb:ident $path:literal $runs:ident $handler:path;)*) => {
        &[$(Route {
            verb: Verb::$verb,
            path: $path,
            runs: Runs::$runs(|on, call| Box::pin($handler(on, call))),
        }),*]
    };
}

/// The first path that fits a request decides, so `/v1/job/{name}` comes after its longer kin.
static ROUTES: &[Route] = routes! {
    Get      "/v1/operator/scheduler/configuration"  Read      scheduling::config;
    Put      "/v1/operator/scheduler/configuration"  Leader    scheduling::set_config;
    Get      "/v1/node/pools"                        Read      scheduling::pools;
    Put      "/v1/node/pools"                        Leader    scheduling::apply_pool;
    Get      "/v1/node/pool/{id}/nodes"              Read      scheduling::pool_nodes;
    Get      "/v1/node/pool/{id}/jobs"               Read      scheduling::pool_jobs;
    Get      "/v1/node/pool/{id}"                    Read      scheduling::pool;
    Put      "/v1/node/pool/{id}"                    Leader    scheduling::apply_pool;
    Delete   "/v1/node/pool/{id}"                    Leader    scheduling::delete_pool;

    Get      "/v1/nodes"                             Read      nodes::list;
    Get      "/v1/node/{id}"                         Read      nodes::read;
    Get      "/v1/node/{id}/allocations"             Read      nodes::allocations;
    Put      "/v1/node/{id}/drain"                   Leader    nodes::drain;
    Get      "/v1/node/{id}/drain/status"            Leader    nodes::drain_status;
    Put      "/v1/node/{id}/eligibility"             Leader    nodes::eligibility;
    Put      "/v1/node/{id}/evaluate"                Leader    nodes::evaluate;
    Put      "/v1/node/{id}/purge"                   Leader    nodes::purge;
    Put      "/v1/drain/plan"                        Leader    plan::drain;
    Put      "/v1/drain"                             Leader    nodes::drain_several;

    Get      "/v1/maintenance"                       Read      maintenance::list;
    Put      "/v1/maintenance"                       Leader    maintenance::start;
    Put      "/v1/maintenance/plan"                  Leader    maintenance::plan;
    Get      "/v1/maintenance/{id}"                  Read      maintenance::read;
    Put      "/v1/maintenance/{id}/pause"            Leader    maintenance::pause;
    Put      "/v1/maintenance/{id}/resume"           Leader    maintenance::resume;
    Put      "/v1/maintenance/{id}/cancel"           Leader    maintenance::cancel;
    Put      "/v1/maintenance/{id}/release/{id}"     Leader    maintenance::release;

    Get      "/v1/jobs"                              Read      jobs::list;
    Put      "/v1/jobs"                              Leader    submit::register;
    Put      "/v1/jobs/parse"                        Agent     submit::parse;
    Put      "/v1/validate/job"                      Leader    submit::validate;
    Put      "/v1/job/{name}/periodic/force"         Leader    launches::force;
    Put      "/v1/job/{name}/dispatch/payload"       Leader    launches::dispatch_payload;
    Put      "/v1/job/{name}/dispatch"               Leader    launches::dispatch;
    Get      "/v1/job/{name}/summary"                Read      jobs::summary;
    Get      "/v1/job/{name}/versions"               Read      versions::list;
    Get      "/v1/job/{name}/submission"             Read      versions::submission;
    Put      "/v1/job/{name}/revert"                 Leader    versions::revert;
    Put      "/v1/job/{name}/stable"                 Leader    versions::set_stable;
    Put      "/v1/job/{name}/tag"                    Leader    versions::tag;
    Delete   "/v1/job/{name}/tag"                    Leader    versions::untag;
    Put      "/v1/job/{name}/plan"                   Leader    dry_run::plan;
    Get      "/v1/job/{name}/scale"                  Read      scaling::status;
    Put      "/v1/job/{name}/scale"                  Leader    scaling::scale;
    Get      "/v1/job/{name}/allocations"            Read      jobs::allocations;
    Get      "/v1/job/{name}/evaluations"            Read      jobs::evaluations;
    Get      "/v1/job/{name}/deployments"            Read      jobs::deployments;
    Get      "/v1/job/{name}/deployment"             Read      jobs::latest_deployment;
    Get      "/v1/job/{name}/services"               Read      services::of_job;
    Get      "/v1/job/{name}/actions"                Read      exec::actions;
    Socket   "/v1/job/{name}/action"                 ItsNode   exec::action;
    Put      "/v1/job/{name}/evaluate"               Leader    jobs::evaluate;
    Get      "/v1/job/{name}/rebalance"              Leader    rebalance::read;
    Put      "/v1/job/{name}/rebalance"              Leader    rebalance::start;
    Delete   "/v1/job/{name}/rebalance"              Leader    rebalance::stop;
    Get      "/v1/job/{name}"                        Read      jobs::read;
    Put      "/v1/job/{name}"                        Leader    submit::register;
    Delete   "/v1/job/{name}"                        Leader    jobs::stop;
    Get      "/v1/scaling/policies"                  Read      scaling::policies;
    Get      "/v1/scaling/policy/{id}"               Read      scaling::policy;

    Get      "/v1/allocations"                       Read      allocs::list;
    Get      "/v1/allocation/{id}"                   Read      allocs::read;
    Get      "/v1/allocation/{id}/services"          Read      services::of_alloc;
    Get      "/v1/allocation/{id}/checks"            AllocNode local::checks;
    Put      "/v1/allocation/{id}/stop"              Leader    allocs::stop;

    Get      "/v1/evaluations"                       Read      evals::list;
    Get      "/v1/evaluations/count"                 Read      evals::count;
    Get      "/v1/evaluation/{id}"                   Read      evals::read;
    Get      "/v1/evaluation/{id}/allocations"       Read      evals::allocations;

    Get      "/v1/deployments"                       Read      deployments::list;
    Get      "/v1/deployment/{id}"                   Read      deployments::read;
    Get      "/v1/deployment/allocations/{id}"       Read      deployments::allocations;
    Put      "/v1/deployment/promote/{id}"           Leader    deployments::promote;
    Put      "/v1/deployment/pause/{id}"             Leader    deployments::pause;
    Put      "/v1/deployment/fail/{id}"              Leader    deployments::fail;
    Put      "/v1/deployment/allocation-health/{id}" Leader    deployments::judge;

    Get      "/v1/services"                          Read      services::list;
    Get      "/v1/service/{name}"                    Read      services::read;
    Delete   "/v1/service/{name}"                    Leader    services::delete;
    Get      "/v1/namespaces"                        Read      namespaces::list;
    Get      "/v1/namespace/{id}"                    Read      namespaces::read;
    Put      "/v1/namespace"                         Leader    namespaces::apply;
    Put      "/v1/namespace/{id}"                    Leader    namespaces::apply;
    Delete   "/v1/namespace/{id}"                    Leader    namespaces::delete;
    Put      "/v1/system/gc"                         Leader    system::collect_garbage;
    Put      "/v1/system/reconcile/summaries"        Leader    system::reconcile_summaries;
    Put      "/v1/search"                            Read      search::by_prefix;
    Put      "/v1/search/fuzzy"                      Read      search::fuzzy;
    Get      "/v1/event/stream"                      Server    events::follow;
    Get      "/v1/metrics"                           Agent     metrics::read;

    Get      "/v1/vars"                              Read      variables::list;
    Get      "/v1/var/{name}"                        Read      variables::read;
    Put      "/v1/var/{name}"                        Leader    variables::write;
    Delete   "/v1/var/{name}"                        Leader    variables::delete;
    Get      "/v1/operator/keyring/keys"             Leader    keyring::list;
    Put      "/v1/operator/keyring/rotate"           Leader    keyring::rotate;
    Delete   "/v1/operator/keyring/key/{id}"         Leader    keyring::remove;

    Get      "/v1/plugins"                           Read      plugins::list;
    Get      "/v1/plugin/csi/{id}"                   Read      plugins::read;
    Get      "/v1/volumes"                           Read      volumes::list;
    Get      "/v1/volumes/external"                  Leader    volumes::external::list;
    Get      "/v1/volumes/snapshot"                  Leader    volumes::external::list_snapshots;
    Put      "/v1/volumes/snapshot"                  Leader    volumes::external::create_snapshots;
    Delete   "/v1/volumes/snapshot"                  Leader    volumes::external::delete_snapshot;
    Get      "/v1/volume/csi/{id}"                   Read      volumes::read;
    Put      "/v1/volume/csi/{id}"                   Leader    volumes::submit::register;
    Delete   "/v1/volume/csi/{id}"                   Leader    volumes::deregister;
    Put      "/v1/volume/csi/{id}/create"            Leader    volumes::submit::create;
    Delete   "/v1/volume/csi/{id}/delete"            Leader    volumes::delete;
    Delete   "/v1/volume/csi/{id}/detach"            Leader    volumes::detach;

    Get      "/v1/client/stats"                      Node      local::host_stats;
    Get      "/v1/client/metadata"                   Node      node_meta::read;
    Put      "/v1/client/metadata"                   Node      node_meta::apply;
    GetOrPut "/v1/client/gc"                         Node      local::collect_all;
    GetOrPut "/v1/client/allocation/{id}/gc"         AllocNode local::collect;
    Get      "/v1/client/allocation/{id}/checks"     AllocNode local::checks;
    Get      "/v1/client/allocation/{id}/stats"      AllocNode local::usage;
    Get      "/v1/client/allocation/{id}/snapshot"   AllocNode local::disk;
    Get      "/v1/client/fs/logs/{id}"               AllocNode logs::read;
    Get      "/v1/client/fs/ls/{id}"                 AllocNode files::list;
    Get      "/v1/client/fs/stat/{id}"               AllocNode files::stat;
    Get      "/v1/client/fs/cat/{id}"                AllocNode files::cat;
    Get      "/v1/client/fs/readat/{id}"             AllocNode files::read_at;
    Get      "/v1/client/fs/stream/{id}"             AllocNode files::follow;
    Socket   "/v1/client/allocation/{id}/exec"       AllocNode exec::command;
    Put      "/v1/client/allocation/{id}/signal"     AllocNode exec::signal;
    Put      "/v1/client/allocation/{id}/restart"    AllocNode exec::restart;

    Get      "/v1/operator/snapshot"                 Read      snapshots::save;
    Upload   "/v1/operator/snapshot"                 Leader    snapshots::restore;

    Get      "/v1/agent/self"                        Agent     agent::describe;
    Get      "/v1/agent/health"                      Agent     agent::health;
    Get      "/v1/agent/servers"                     Agent     agent::servers;
    Get      "/v1/regions"                           Agent     agent::regions;
    Get      "/v1/status/leader"                     Server    agent::leader;
    Get      "/v1/status/peers"                      Server    agent::peers;

    Get      "/v1/agent/members"                     Server    servers::members;
    Put      "/v1/agent/join"                        Agent     servers::join;
    Put      "/v1/agent/force-leave"                 Leader    servers::force_leave;
    Get      "/v1/operator/raft/configuration"       Read      servers::configuration;
    Delete   "/v1/operator/raft/peer"                Leader    servers::remove_peer;
    Put      "/v1/operator/raft/transfer-leadership" Leader    servers::transfer_leadership;
};

impl Verb {
    fn accepts(self, method: &Method) -> bool {
        match *method {
            Method::GET => matches!(self, Self::Get | Self::GetOrPut | Self::Socket),
            Method::PUT | Method::POST => matches!(self, Self::Put | Self::Upload | Self::GetOrPut),
            Method::DELETE => self == Self::Delete,
            _ => false,
        }
    }
}

/// The route for a request, and what stands in the open part of its path.
///
/// The path is matched before it is decoded, so `a%2Fsummary` is a job and not the summary of `a`.
pub(crate) fn find(method: &Method, path: &str) -> Result<(&'static Route, String)> {
    let fitting = ROUTES.iter().find_map(|route| Some((route.path, open_part(route.path, path)?)));
    let Some((pattern, subject)) = fitting else {
        return Err(Error::new(StatusCode::NOT_FOUND, format_args!("there is no route {path}")));
    };
    let route = ROUTES.iter().find(|route| route.path == pattern && route.verb.accepts(method));
    let route = route.ok_or_else(|| {
        let message = format!("Invalid method: {pattern} does not take {method}");
        Error::new(StatusCode::METHOD_NOT_ALLOWED, message)
    })?;
    let subject = percent_decode_str(subject).decode_utf8();
    Ok((route, subject.map_err(|_| Error::bad_request("the path is not UTF-8"))?.into_owned()))
}

#[cfg(test)]
pub(crate) fn patterns() -> impl Iterator<Item = &'static str> {
    ROUTES.iter().map(|route| route.path)
}

pub(crate) fn takes_upload(method: &Method, path: &str) -> bool {
    ROUTES.iter().any(|it| it.verb == Verb::Upload && it.path == path && it.verb.accepts(method))
}

fn open_part<'a>(pattern: &str, path: &'a str) -> Option<&'a str> {
    let Some((before, rest)) = pattern.split_once('{') else {
        return (pattern == path).then_some("");
    };
    let (kind, after) = rest.split_once('}')?;
    if let Some((between, _)) = after.split_once('{') {
        let part = path.strip_prefix(before)?;
        let (first, second) = part.split_once(between)?;
        return open_part("{id}", first).and(open_part("{id}", second)).map(|_| part);
    }
    let part = path.strip_prefix(before)?.strip_suffix(after)?;
    (!part.is_empty() && (kind == "name" || !part.contains('/'))).then_some(part)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(method: Method, path: &str) -> std::result::Result<(&'static str, String), u16> {
        let found = find(&method, path).map_err(|error| error.status.as_u16());
        found.map(|(route, subject)| (route.path, subject))
    }

    #[test]
    fn no_route_hides_another() {
        for route in ROUTES {
            let methods = [Method::GET, Method::PUT, Method::POST, Method::DELETE];
            for method in methods.iter().filter(|method| route.verb.accepts(method)) {
                let path = route.path.replace("{id}", "x").replace("{name}", "x");
                assert!(std::ptr::eq(find(method, &path).unwrap().0, route), "{method} {path}");
            }
        }
    }

    #[test]
    fn a_job_id_may_hold_slashes_escaped_or_not() {
        for (path, pattern, id) in [
            ("/v1/job/team/app/summary", "/v1/job/{name}/summary", "team/app"),
            ("/v1/job/team/app", "/v1/job/{name}", "team/app"),
            ("/v1/job/team%2Fsummary", "/v1/job/{name}", "team/summary"),
            ("/v1/job/summary", "/v1/job/{name}", "summary"),
            ("/v1/job/50%252F+x", "/v1/job/{name}", "50%2F+x"),
        ] {
            assert_eq!(found(Method::GET, path), Ok((pattern, id.to_owned())));
        }
    }

    #[test]
    fn a_wrong_method_is_a_405_and_a_wrong_path_a_404() {
        assert_eq!(found(Method::DELETE, "/v1/job/x/summary"), Err(405));
        assert_eq!(found(Method::PATCH, "/v1/job/x"), Err(405));
        assert_eq!(found(Method::GET, "/v1/node/x/drain"), Err(405));
        assert_eq!(found(Method::GET, "/v1/node/x/y"), Err(404));
        assert_eq!(found(Method::GET, "/v1/job/"), Err(404));
        assert_eq!(found(Method::GET, "/v1/job/%ff"), Err(400));
    }
}
