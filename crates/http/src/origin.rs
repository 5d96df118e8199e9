//! Keeps web pages of other origins from changing anything through their visitor's browser.
//!
//! A page can make a browser send a request, but cannot forge or remove the headers read here.
//! Other clients send none of them, and pass.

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
        (None, None) => {
            let is_browser = text("user-agent").is_some_and(|agent| agent.starts_with("Mozilla/"))
                && headers.contains_key(header::ACCEPT_LANGUAGE);
            !(is_browser && method == Method::GET)
        }
    };
    let refusal = "Permission denied: a web page on another origin may not change anything here";
    if allowed { Ok(()) } else { Err(Error::new(StatusCode::FORBIDDEN, refusal)) }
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
