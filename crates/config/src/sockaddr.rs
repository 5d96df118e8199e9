//! The common go-sockaddr templates, such as `{{ GetInterfaceIP "eth0" }}`.

use std::net::IpAddr;

use decamp_host::addresses::{self, Address, is_link_local, is_private, is_routable};
use regex::Regex;

use crate::settings::Problem;

/// Replaces each template in `text` with the address that it picks on this machine.
pub fn expand(text: &str) -> Result<String, Problem> {
    if text.contains("{{") { expand_among(text, &addresses::all()?) } else { Ok(text.to_owned()) }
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
