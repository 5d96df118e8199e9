//! Where an agent listens, where it says that it can be reached, and whom it dials.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};

use crate::settings::{Problem, Settings};
use crate::{Advertise, Bind, Error, sockaddr};

const HTTP_PORT: u16 = 4646;
pub const RPC_PORT: u16 = 4647;
pub const SERF_PORT: u16 = 4648;

pub fn bind(settings: &Settings, dev: bool) -> Result<Bind, Error> {
    let ips = |text: &str| -> Result<Vec<IpAddr>, Problem> {
        let ips =
            sockaddr::expand(text)?.split_whitespace().map(ip_of).collect::<Result<Vec<_>, _>>()?;
        match ips.iter().find(|ip| dev && !ip.is_loopback()) {
            Some(ip) => Err(format!(
                "-dev lets anyone run commands, so it listens only on loopback, not on {ip}"
            )
            .into()),
            None if ips.is_empty() => Err("expected an IP address".into()),
            None => Ok(ips),
        }
    };
    let one_ip = |text: &str| match ips(text)?[..] {
        [ip] => Ok(ip),
        _ => Err("expected one address; only addresses.http takes several".into()),
    };
    let everywhere = if dev { Ipv4Addr::LOCALHOST } else { Ipv4Addr::UNSPECIFIED };
    let default = settings.parsed("bind_addr", one_ip)?.unwrap_or(everywhere.into());
    let port = |name, default| {
        settings.whole(&format!("ports.{name}"), 1..=u16::MAX).map(|it| it.unwrap_or(default))
    };
    let socket = |name, default_port| -> Result<_, Error> {
        let ip = settings.parsed(&format!("addresses.{name}"), one_ip)?.unwrap_or(default);
        Ok(SocketAddr::new(ip, port(name, default_port)?))
    };
    let http_port = port("http", HTTP_PORT)?;
    let http_ips = settings.parsed("addresses.http", ips)?.unwrap_or_else(|| vec![default]);
    Ok(Bind {
        http: http_ips.into_iter().map(|ip| SocketAddr::new(ip, http_port)).collect(),
        rpc: socket("rpc", RPC_PORT)?,
        serf: socket("serf", SERF_PORT)?,
    })
}

/// Refuses two of a server's listeners on one port of one address.
pub fn check_distinct(settings: &Settings, bind: &Bind) -> Result<(), Error> {
    let http = bind
        .http
        .iter()
        .flat_map(|&http| [("http", http, "rpc", bind.rpc), ("http", http, "serf", bind.serf)]);
    for (one, a, other, b) in http.chain([("rpc", bind.rpc, "serf", bind.serf)]) {
        if a.port() == b.port()
            && (a.ip() == b.ip() || a.ip().is_unspecified() || b.ip().is_unspecified())
        {
            let written =
                if settings.origin(&format!("ports.{other}")).is_some() { other } else { one };
            let problem = format!("{one} and {other} cannot share port {}", a.port());
            return Err(settings.invalid(&format!("ports.{written}"), problem));
        }
    }
    Ok(())
}

pub fn advertise(settings: &Settings, bind: &Bind, is_server: bool) -> Result<Advertise, Error> {
    let given = |name: &str, bound: SocketAddr| {
        settings.parsed(&format!("advertise.{name}"), |text| {
            let text = sockaddr::expand(text)?;
            let (host, port) = split_port(&text)?;
            match ip_of(host)? {
                ip if ip.is_unspecified() => Err(format!("others cannot reach {ip}").into()),
                ip => Ok(SocketAddr::new(ip, port.unwrap_or(bound.port()))),
            }
        })
    };
    let resolve = |name: &str, bound: SocketAddr, fallback: Option<IpAddr>| {
        if let Some(address) = given(name, bound)? {
            return Ok(address);
        }
        let private = || sockaddr::expand("{{ GetPrivateIP }}").ok()?.parse().ok();
        let ip = Some(bound.ip()).filter(|ip| !ip.is_unspecified()).or(fallback).or_else(private);
        let problem = "this machine has no private address to advertise; set this or bind_addr";
        ip.map(|ip| SocketAddr::new(ip, bound.port()))
            .ok_or_else(|| settings.invalid(&format!("advertise.{name}"), problem))
    };
    let http = resolve("http", bind.http[0], None)?;
    // A client listens on neither of the others, so they must not keep it from starting.
    let unused = (!is_server).then_some(http.ip());
    Ok(Advertise {
        http,
        rpc: resolve("rpc", bind.rpc, unused)?,
        serf: resolve("serf", bind.serf, unused)?,
    })
}

/// Another agent's address as `host:port`. A name is looked up each time that it is dialled.
pub fn peer(text: &str, default_port: u16) -> Result<String, Problem> {
    if text.contains("provider=") {
        return Err(
            "cloud auto-join (provider=…) is not supported; list addresses or DNS names".into()
        );
    }
    let text = sockaddr::expand(text.trim())?;
    let (host, port) = split_port(&text)?;
    let port = port.unwrap_or(default_port);
    match host.parse::<IpAddr>() {
        Ok(ip) => Ok(SocketAddr::new(ip, port).to_string()),
        Err(_) if is_host_name(host) => Ok(format!("{host}:{port}")),
        Err(_) => Err(format!("{text:?} is not a host or host:port").into()),
    }
}

fn split_port(text: &str) -> Result<(&str, Option<u16>), Problem> {
    let is_bare = text.ends_with(']') || text.parse::<Ipv6Addr>().is_ok();
    let (host, port) = match text.rsplit_once(':').filter(|_| !is_bare) {
        Some((host, port)) => (host, Some(parse_port(port)?)),
        None => (text, None),
    };
    Ok((host.trim_matches(['[', ']']), port))
}

pub fn parse_port(text: &str) -> Result<u16, Problem> {
    let port = text.trim().parse().ok().filter(|&port| port != 0);
    Ok(port.ok_or_else(|| format!("{text:?} is not a port from 1 to 65535"))?)
}

/// An IP address, or the address of a name, for choice an IPv4 one.
fn ip_of(host: &str) -> Result<IpAddr, Problem> {
    if let Ok(ip) = host.trim_matches(['[', ']']).parse() {
        return Ok(ip);
    }
    if !is_host_name(host) {
        return Err(format!("{host:?} is not an IP address or a host name").into());
    }
    let found =
        (host, 0).to_socket_addrs().map_err(|cause| format!("cannot resolve {host}: {cause}"))?;
    Ok(found
        .map(|it| it.ip())
        .min_by_key(IpAddr::is_ipv6)
        .ok_or_else(|| format!("{host} has no address"))?)
}

/// Digits and dots alone are a mistyped IPv4 address.
fn is_host_name(host: &str) -> bool {
    host.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        && host.contains(|c: char| c.is_ascii_alphabetic())
}
