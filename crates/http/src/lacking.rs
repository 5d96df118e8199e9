//! Nomad's routes that Decamp lacks. Without this list, some would be taken for the id of a job or
//! a node, and the 404 of the rest would tell a client that its token does not exist.

use axum::body::Bytes;
use axum::http::{Method, Request, StatusCode};
use decamp_wire::request;

use crate::error::{Error, Result};
use crate::routes::open_part;

/// Those whose writes need a body.
const WITH_BODY: &[&str] = &[
];

const OTHERS: &[&str] = &[
    "/v1/jobs/statuses",
    "/v1/deployment/unblock/{id}",
];

/// These paths under `/v1/`, and all that is beneath them.
const FAMILIES: &[&str] = &[
    "acl",
    "agent/host",
    "agent/keyring",
    "agent/monitor",
    "agent/pprof",
    "agent/schedulers",
    "client/identity",
    "operator/autopilot",
    "operator/license",
    "operator/upgrade-check",
    "operator/utilization",
    "quota",
    "quota-usages",
    "quotas",
    "recommendation",
    "recommendations",
    "sentinel",
    "volume/host",
    "volumes/claim",
    "volumes/claims",
];

/// A 501 for one of them, or a 400 if no version could take the request's body.
pub(crate) fn check(request: &Request<Bytes>) -> Result<()> {
    let path = request.uri().path();
    if let Some(family) = FAMILIES.iter().find(|family| is_in(family, path)) {
        return Err(not_supported(&format!("/v1/{family}")));
    }
    let Some(pattern) = WITH_BODY.iter().chain(OTHERS).find(|it| fits(it, path)) else {
        return Ok(());
    };
    if WITH_BODY.contains(pattern) && matches!(*request.method(), Method::PUT | Method::POST) {
        request::read::<request::Anything>(request.body())?;
    }
    Err(not_supported(pattern))
}

fn not_supported(route: &str) -> Error {
    Error { status: StatusCode::NOT_IMPLEMENTED, ..Error::unsupported(route) }
}

fn is_in(family: &str, path: &str) -> bool {
    let rest = path.strip_prefix("/v1/").and_then(|path| path.strip_prefix(family));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// A pattern here may have a second open part.
fn fits(pattern: &str, path: &str) -> bool {
    match pattern.split_once("/{id}/").filter(|(head, _)| head.contains('{')) {
        None => open_part(pattern, path).is_some(),
        Some((head, tail)) => {
            let upto_id = path.strip_suffix(tail).and_then(|rest| rest.strip_suffix('/'));
            upto_id.and_then(|it| it.rsplit_once('/')).is_some_and(|(rest, _)| fits(head, rest))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::routes;

    fn status(request: axum::http::request::Builder, body: &'static str) -> Option<u16> {
        check(&request.body(body.into()).unwrap()).err().map(|error| error.status.as_u16())
    }

    #[test]
    fn a_route_that_is_lacking_is_a_501_unless_its_body_is_no_object() {
        assert_eq!(status(Request::get("/v1/quota/a/b"), ""), Some(501));
        assert_eq!(status(Request::get("/v1/quotas"), ""), Some(501));
        assert_eq!(status(Request::get("/v1/quotation"), ""), None);
        for job in ["plan", "a%2Fplan", "a/tag"] {
            assert_eq!(status(Request::get(format!("/v1/job/{job}")), ""), None);
        }
    }

    #[test]
    fn no_route_that_exists_is_listed() {
        for pattern in routes::patterns() {
            let path = pattern.replace("{id}", "x").replace("{name}", "x");
            assert_eq!(status(Request::get(&path), ""), None, "{path}");
        }
    }
}
