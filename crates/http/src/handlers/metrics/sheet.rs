//! Gauges, and the two forms in which they are written.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::rc::Rc;

use serde::Serialize;

/// Shared among the gauges of one thing.
pub(super) type Labels = Rc<BTreeMap<&'static str, String>>;

pub(super) struct Sheet {
    host: String,
    /// By Nomad's dotted name.
    gauges: BTreeMap<String, Vec<(Labels, f64)>>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Summary<'a> {
    timestamp: &'a str,
    gauges: Vec<Gauge<'a>>,
    counters: [(); 0],
    points: [(); 0],
    samples: [(); 0],
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Gauge<'a> {
    name: &'a str,
    value: f64,
    labels: &'a BTreeMap<&'static str, String>,
}

impl Sheet {
    pub fn new(host: &str) -> Self {
        Self { host: host.to_owned(), gauges: BTreeMap::new() }
    }

    /// Adds a gauge `prefix.name` for each of `values`.
    pub fn put(&mut self, prefix: &str, labels: &[(&'static str, &str)], values: &[(&str, f64)]) {
        let host = [("host", self.host.as_str())];
        let labels = labels.iter().chain(&host).map(|&(name, value)| (name, value.to_owned()));
        let labels = Labels::new(labels.collect());
        for &(name, value) in values.iter().filter(|(_, value)| value.is_finite()) {
            self.gauges
                .entry(format!("{prefix}.{name}"))
                .or_default()
                .push((labels.clone(), value));
        }
    }

    pub fn json<'a>(&'a self, timestamp: &'a str) -> impl Serialize {
        let gauges = self.gauges.iter().flat_map(|(name, series)| {
            series.iter().map(move |(labels, value)| Gauge { name, value: *value, labels })
        });
        Summary { timestamp, gauges: gauges.collect(), counters: [], points: [], samples: [] }
    }

    pub fn prometheus(&self) -> String {
        let mut text = String::new();
        for (name, series) in &self.gauges {
            let name = name.replace('.', "_");
            // Writing to a string cannot fail.
            let _ = writeln!(text, "# TYPE {name} gauge");
            for (labels, value) in series {
                let pairs = labels.iter().map(|(name, value)| {
                    let value = value.replace('\\', r"\\").replace('"', r#"\""#);
                    format!("{name}=\"{}\"", value.replace('\n', r"\n"))
                });
                let _ = writeln!(text, "{name}{{{}}} {value}", Vec::from_iter(pairs).join(","));
            }
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_cannot_end_its_series_and_a_family_stays_together() {
        let mut sheet = Sheet::new("h");
        sheet.put("a", &[("job", "x\"} 1\nb\\")], &[("one", 1.0), ("two", f64::NAN)]);
        sheet.put("a", &[], &[("one", 0.5)]);
        let lines = [
            "# TYPE a_one gauge",
            r#"a_one{host="h",job="x\"} 1\nb\\"} 1"#,
            r#"a_one{host="h"} 0.5"#,
        ];
        assert_eq!(Vec::from_iter(sheet.prometheus().lines()), lines);
    }
}
