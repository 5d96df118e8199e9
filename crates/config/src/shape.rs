//! Where the JSON of Nomad's configuration differs from the types here.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::RangeInclusive;

use decamp_model::{HostVolume, Name};
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::Bind;

type Written<S> = Result<<S as Serializer>::Ok, <S as Serializer>::Error>;

pub fn or_empty<T: Serialize + Default, S: Serializer>(value: &Option<T>, to: S) -> Written<S> {
    value.as_ref().unwrap_or(&T::default()).serialize(to)
}

pub fn text<S: Serializer>(value: &impl Display, to: S) -> Written<S> {
    to.collect_str(value)
}

pub fn commas<S: Serializer>(names: &[String], to: S) -> Written<S> {
    names.join(",").serialize(to)
}

pub fn ports<S: Serializer>(ranges: &[RangeInclusive<u16>], to: S) -> Written<S> {
    let written = ranges.iter().map(|range| match (range.start(), range.end()) {
        (first, last) if first == last => first.to_string(),
        (first, last) => format!("{first}-{last}"),
    });
    commas(&written.collect::<Vec<_>>(), to)
}

pub fn host_volumes<S: Serializer>(all: &BTreeMap<Name, HostVolume>, to: S) -> Written<S> {
    let shape = |(name, it): (&Name, &HostVolume)| json!({ "Name": name, "Path": it.path, "ReadOnly": it.read_only });
    to.collect_seq(all.iter().map(shape))
}

pub fn role<T: Serialize, S: Serializer>(settings: &Option<T>, to: S) -> Written<S> {
    #[derive(Serialize)]
    #[serde(rename_all = "PascalCase")]
    struct Role<'a, T> {
        enabled: bool,
        #[serde(flatten)]
        settings: &'a Option<T>,
    }
    Role { enabled: settings.is_some(), settings }.serialize(to)
}

pub fn bind<S: Serializer>(Bind { http, rpc, serf }: &Bind, to: S) -> Written<S> {
    let http_ips: Vec<_> = http.iter().map(|address| address.ip().to_string()).collect();
    let http_port = http.first().map(|address| address.port());
    json!({
        "BindAddr": rpc.ip(),
        "Addresses": { "HTTP": http_ips.join(" "), "RPC": rpc.ip(), "Serf": serf.ip() },
        "Ports": { "HTTP": http_port, "RPC": rpc.port(), "Serf": serf.port() },
    })
    .serialize(to)
}
