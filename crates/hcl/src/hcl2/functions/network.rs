//! Functions on IP networks in CIDR notation.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::{Args, Function, MANY, function};
use crate::Value;
use crate::hcl2::fault::{Fault, Outcome};

pub(super) const FUNCTIONS: &[Function] = &[
    function("cidrhost", 2..=2, cidrhost),
    function("cidrnetmask", 1..=1, cidrnetmask),
    function("cidrsubnet", 3..=3, cidrsubnet),
    function("cidrsubnets", 1..=MANY, cidrsubnets),
];

#[derive(Clone, Copy)]
struct Network {
    first: u128,
    /// The bits in an address: 32 or 128.
    width: usize,
    prefix: usize,
}

impl Network {
    fn read(args: &Args) -> Outcome<Self> {
        let network = args.text(0)?.split_once('/').and_then(|(address, prefix)| {
            let (first, width) = match address.parse().ok()? {
                IpAddr::V4(address) => (address.to_bits().into(), 32),
                IpAddr::V6(address) => (address.to_bits(), 128),
            };
            let network =
                Self { first, width, prefix: prefix.parse().ok().filter(|&it| it <= width)? };
            Some(Self { first: first & !network.host_mask(), ..network })
        });
        Ok(network.ok_or_else(|| args[0].mismatch("a network such as \"10.0.0.0/16\""))?)
    }

    fn host_mask(self) -> u128 {
        u128::MAX.unbounded_shr((128 - self.width + self.prefix) as u32)
    }

    /// The first subnet with `bits` more bits of prefix.
    fn narrowed(self, bits: usize) -> Outcome<Self> {
        if bits > self.width - self.prefix {
            return Err(Fault::new(format!(
                "a prefix of {} bits cannot grow by {bits}",
                self.prefix
            )));
        }
        Ok(Self { prefix: self.prefix + bits, ..self })
    }

    /// Writes `subnet`, moved to `offset` in this network.
    fn place(self, subnet: Self, offset: Option<u128>) -> Outcome<Value> {
        let offset = offset.filter(|&offset| offset <= self.host_mask());
        let offset = offset.ok_or_else(|| Fault::new("the network has no room for that subnet"))?;
        Ok(format!("{}/{}", self.address(self.first | offset), subnet.prefix).into())
    }

    fn address(self, bits: u128) -> String {
        match self.width {
            32 => Ipv4Addr::from_bits(bits as u32).to_string(),
            _ => Ipv6Addr::from_bits(bits).to_string(),
        }
    }
}

/// A negative number counts from the end.
fn cidrhost(args: &Args) -> Outcome<Value> {
    let (network, number) = (Network::read(args)?, args[1].to_i64()?);
    let distance = if number < 0 { !number } else { number };
    if distance as u128 > network.host_mask() {
        return Err(Fault::new(format!("the network has no host number {number}")));
    }
    Ok(network.address(network.first | (number as u128 & network.host_mask())).into())
}

fn cidrnetmask(args: &Args) -> Outcome<Value> {
    let network = Network::read(args)?;
    Ok(network.address(!network.host_mask()).into())
}

fn cidrsubnet(args: &Args) -> Outcome<Value> {
    let network = Network::read(args)?;
    let subnet = network.narrowed(args.count(1)?)?;
    network.place(subnet, subnet.host_mask().saturating_add(1).checked_mul(args.count(2)? as u128))
}

/// Consecutive subnets, each aligned to its own size.
fn cidrsubnets(args: &Args) -> Outcome<Value> {
    let network = Network::read(args)?;
    let mut free = Some(0u128);
    let next = |index| {
        let subnet = network.narrowed(args.count(index)?)?;
        let mask = subnet.host_mask();
        let offset = free.and_then(|free| Some(free.checked_add(mask)? & !mask));
        free = offset.and_then(|offset| (offset | mask).checked_add(1));
        network.place(subnet, offset)
    };
    (1..args.len()).map(next).collect()
}
