//! The common go-sockaddr templates, such as `{{ GetInterfaceIP "eth0" }}`.

use std::net::IpAddr;

use nix::ifaddrs::getifaddrs;
use nix::net::if_::InterfaceFlags;
use regex::Regex;

use crate::settings::Problem;

/// An address of an interface that is up.
struct Address {
    interface: String,
    ip: IpAddr,
}

/// Replaces each template in `text` with the address that it picks on this machine.
pub fn expand(text: &str) -> Result<String, Problem> {
    if text.contains("{{") { expand_among(text, &addresses()?) } else { Ok(text.to_owned()) }
}

fn expand_among(mut text: &str, addresses: &[Address]) -> Result<String, Problem> {
    let mut out = String::new();
    while let Some((before, rest)) = text.split_once("{{") {
        let (template, after) = rest.split_once("}}").ok_or("the template lacks its }}")?;
        let ip = pick(template.trim_matches('-').trim(), addresses)?;
        let has_port = ip.is_ipv6() && after.starts_with(':');
        out += &if has_port { format!("{before}[{ip}]") } else { format!("{before}{ip}") };
        text = after;
    }
    Ok(out + text)
}

fn pick(template: &str, addresses: &[Address]) -> Result<IpAddr, Problem> {
    let first =
        |wanted: &dyn Fn(&Address) -> bool| addresses.iter().find(|it| wanted(it)).map(|it| it.ip);
    let is_quote = |c| c == '"' || c == '`';
    let found = match template.split_whitespace().collect::<Vec<_>>()[..] {
        ["GetPrivateIP"] => first(&|it| is_private(it.ip)),
        ["GetPublicIP"] => first(&|it| is_routable(it.ip) && !is_private(it.ip)),
        ["GetInterfaceIP", name] if name.starts_with(is_quote) => {
            // The name is a pattern, so "eth1" also matches eth10. An exact match comes first.
            let name = name.trim_matches(is_quote);
            let pattern = Regex::new(name)?;
            first(&|it| it.interface == name && !is_link_local(it.ip))
                .or_else(|| first(&|it| pattern.is_match(&it.interface) && is_routable(it.ip)))
        }
        _ => {
            let supported = "GetPrivateIP, GetPublicIP and GetInterfaceIP \"name\"";
            return Err(format!(
                "the template {{{{ {template} }}}} is not supported; these are: {supported}"
            )
            .into());
        }
    };
    Ok(found.ok_or_else(|| format!("{template} finds no address on this machine"))?)
}

/// IPv4 comes first, and within each family the interface of the default route.
fn addresses() -> Result<Vec<Address>, Problem> {
    let entries =
        getifaddrs().map_err(|errno| format!("cannot list the network interfaces: {errno}"))?;
    let mut addresses: Vec<_> = entries
        .filter(|entry| entry.flags.contains(InterfaceFlags::IFF_UP))
        .filter_map(|entry| {
            let socket = entry.address?;
            let v4 = socket.as_sockaddr_in().map(|it| IpAddr::from(it.ip()));
            let ip = v4.or_else(|| socket.as_sockaddr_in6().map(|it| it.ip().into()))?;
            Some(Address { interface: entry.interface_name, ip })
        })
        .collect();
    let default = decamp_host::interface(None).ok().map(|interface| interface.name);
    addresses.sort_by_key(|it| (it.ip.is_ipv6(), Some(&it.interface) != default.as_ref()));
    Ok(addresses)
}

/// Routable, but not on the internet.
fn is_private(ip: IpAddr) -> bool {
    match ip {
        // The rest are the ranges for carrier-grade NAT and for benchmarks.
        IpAddr::V4(ip) => {
            ip.is_private() || matches!(ip.octets(), [100, 64..128, ..] | [198, 18 | 19, ..])
        }
        IpAddr::V6(ip) => ip.is_unique_local(),
    }
}

fn is_routable(ip: IpAddr) -> bool {
    !ip.is_loopback() && !is_link_local(ip)
}

fn is_link_local(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_unicast_link_local(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn templates_pick_among_the_machines_addresses() {
        let addresses = [
            ("lo", "127.0.0.1"),
            ("eth10", "203.0.113.5"),
            ("eth1", "10.0.0.7"),
            ("wg0", "fe80::1"),
            ("wg0", "fd00::1"),
        ]
        .map(|(interface, ip)| Address { interface: interface.into(), ip: ip.parse().unwrap() });
        let expand =
            |text| expand_among(text, &addresses).unwrap_or_else(|problem| problem.to_string());
        assert_eq!(expand("{{GetPrivateIP}} {{ GetPublicIP }}:80"), "10.0.0.7 203.0.113.5:80");
        assert_eq!(expand("{{ GetInterfaceIP \"eth1\" }}"), "10.0.0.7");
        assert_eq!(expand("{{ GetInterfaceIP `^wg` }}:80"), "[fd00::1]:80");
        assert!(expand("{{ GetInterfaceIP \"ib0\" }}").contains("finds no address"));
        assert!(expand("{{ GetAllInterfaces | attr \"address\" }}").contains("GetAllInterfaces"));
    }
}
