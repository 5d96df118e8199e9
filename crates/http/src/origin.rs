//! Keeps web pages of other origins from changing anything through their visitor's browser.
//!
//! A page can make a browser send a request, but cannot forge or remove the headers read here.
//! Other clients send none of them, and pass.

use std::net::IpAddr;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, StatusCode, header};

use crate::error::{Error, Result};

/// For requests that change something.
pub(crate) fn check(method: &Method, headers: &HeaderMap) -> Result<()> {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or("?"));
    let allowed = match (text("sec-fetch-site"), text("origin")) {
        (Some(site), _) => matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => origin
            .split_once("://")
            .zip(text("host"))
            .is_some_and(|((_, origin), host)| origin.eq_ignore_ascii_case(host)),
        // Over plain HTTP, the GET for an image or a link names no origin at all.
        (None, None) => !(is_browser(headers) && method == Method::GET),
    };
    let refusal = "Permission denied: a web page on another origin may not change anything here";
    if allowed { Ok(()) } else { Err(Error::new(StatusCode::FORBIDDEN, refusal)) }
}

/// For requests that change something. A page can have its own name resolve to the agent's address
/// (DNS rebinding), which makes the agent its own origin. That works neither with an IP address nor
/// over HTTPS, where a proxy would have to hold a certificate for the page's name.
pub(crate) fn check_name(headers: &HeaderMap, own_name: &str) -> Result<()> {
    let origin = headers.get(header::ORIGIN).and_then(|it| it.as_bytes().strip_prefix(b"http://"));
    let Some(origin) = origin else { return Ok(()) };
    let is_ours =
        |host: &str| is_loopback(host) || ip(host).is_some() || host.eq_ignore_ascii_case(own_name);
    if Authority::try_from(origin).is_ok_and(|origin| is_ours(origin.host())) {
        return Ok(());
    }
    let refusal = "Permission denied: to change anything, a browser must call this agent by its \
                   IP address or its name, or reach it over HTTPS";
    Err(Error::new(StatusCode::FORBIDDEN, refusal))
}

/// For every request to an agent on loopback, which a rebound page may not even read.
pub(crate) fn check_host(headers: &HeaderMap) -> Result<()> {
    let host = headers.get(header::HOST).and_then(|it| Authority::try_from(it.as_bytes()).ok());
    if !is_browser(headers) || host.is_some_and(|host| is_loopback(host.host())) {
        return Ok(());
    }
    let refusal = "Permission denied: this agent listens on loopback only, so a browser must call \
                   it localhost, 127.0.0.1 or [::1]";
    Err(Error::new(StatusCode::FORBIDDEN, refusal))
}

fn is_browser(headers: &HeaderMap) -> bool {
    let says_mozilla =
        headers.get(header::USER_AGENT).is_some_and(|it| it.as_bytes().starts_with(b"Mozilla/"));
    headers.keys().any(|name| name == header::ORIGIN || name.as_str().starts_with("sec-fetch-"))
        || (says_mozilla && headers.contains_key(header::ACCEPT_LANGUAGE))
}

fn is_loopback(host: &str) -> bool {
    let last_label = host.trim_end_matches('.').rsplit('.').next();
    last_label.is_some_and(|label| label.eq_ignore_ascii_case("localhost"))
        || ip(host).is_some_and(|ip| ip.is_loopback())
}

fn ip(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(method: Method, headers: &[(&str, &str)]) -> bool {
        let headers = headers.iter().chain(&[("host", "10.0.0.1:4646")]);
        let headers = headers.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        check(&method, &headers.collect()).is_ok()
    }

    #[test]
    fn tools_and_the_agents_own_pages_pass() {
        assert!(allows(Method::PUT, &[]));
        assert!(allows(Method::GET, &[("user-agent", "Mozilla/5.0 PowerShell/7.4")]));
        assert!(allows(Method::POST, &[("origin", "http://10.0.0.1:4646")]));
        let behind_proxy = [("origin", "https://ui.example"), ("sec-fetch-site", "same-origin")];
        assert!(allows(Method::POST, &behind_proxy));
    }

    #[test]
    fn a_browser_has_to_use_a_loopback_name_and_a_tool_need_not() {
        let passes = |host: &str, headers: &[(&str, &str)]| {
            let headers = headers.iter().copied().chain([("host", host)]);
            let headers = headers.map(|(name, it)| (name.parse().unwrap(), it.parse().unwrap()));
            check_host(&headers.collect()).is_ok()
        };
        let plain_get = [("user-agent", "Mozilla/5.0"), ("accept-language", "en")];
        for browser in [&[("origin", "null")][..], &[("sec-fetch-mode", "cors")], &plain_get] {
            for host in ["localhost:4646", "ui.LOCALHOST", "127.0.0.2:1", "[::1]:4646"] {
                assert!(passes(host, browser), "{host}");
            }
            for host in ["a.example:4646", "localhost.example", "127.0.0.1.example", ""] {
                assert!(!passes(host, browser) && passes(host, &[]), "{host}");
            }
        }
    }

    #[test]
    fn a_page_may_not_write_under_a_name_that_could_be_rebound() {
        let passes = |origin: &str| {
            check_name(&HeaderMap::from_iter([(header::ORIGIN, origin.parse().unwrap())]), "s1")
        };
        for host in ["10.0.0.1:4646", "[fd00::1]", "localhost:4646", "S1:4646"] {
            assert!(passes(&format!("http://{host}")).is_ok(), "{host}");
        }
        for host in ["a.example:4646", "s1.example", "10.0.0.1.example", ""] {
            assert!(passes(&format!("http://{host}")).is_err(), "{host}");
        }
        assert!(passes("https://ui.example").is_ok());
    }

    #[test]
    fn other_pages_are_refused() {
        for origin in ["http://other.example", "http://10.0.0.1:8080", "null"] {
            assert!(!allows(Method::POST, &[("origin", origin)]), "{origin}");
        }
        for site in ["cross-site", "same-site"] {
            assert!(!allows(Method::GET, &[("sec-fetch-site", site)]), "{site}");
        }
        assert!(!allows(Method::GET, &[("user-agent", "Mozilla/5.0"), ("accept-language", "en")]));
    }
}
