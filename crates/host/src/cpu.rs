//! The processors: how many, how fast and how busy.

use std::fs::File;
use std::io::{BufRead, BufReader};

use serde::{Deserialize, Serialize};

use crate::{Error, field, percent, read, read_optional};

/// For machines that state no frequency, as many ARM virtual machines do.
const ASSUMED_MHZ: u64 = 1000;

pub struct Cpu {
    pub model: Option<String>,
    /// Of each online core.
    pub mhz: Vec<u64>,
}

pub fn detect() -> Result<Cpu, Error> {
    let info = first_processor().unwrap_or_default();
    let stated = stated_mhz(&info).unwrap_or(ASSUMED_MHZ);
    let cores = sample()?.into_iter();
    Ok(Cpu {
        model: field(&info, "model name", ':').map(str::to_owned),
        mhz: cores.map(|core| rated_mhz(&core.name).unwrap_or(stated)).collect(),
    })
}

/// The cores on which this process may run, as a list such as `0-3,8`.
pub fn allowed_cores() -> Result<String, Error> {
    read("/proc/self/status", |text| field(text, "Cpus_allowed_list", ':').map(str::to_owned))
}

/// The kernel writes `/proc/cpuinfo` as it is read, which is slow with many cores.
fn first_processor() -> Option<String> {
    let lines = BufReader::new(File::open("/proc/cpuinfo").ok()?).lines().map_while(Result::ok);
    Some(lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n"))
}

fn stated_mhz(cpuinfo: &str) -> Option<u64> {
    field(cpuinfo, "cpu MHz", ':')?.split('.').next()?.parse().ok().filter(|mhz| *mhz > 0)
}

/// Unlike the figure in `/proc/cpuinfo`, this does not change with the load.
fn rated_mhz(core: &str) -> Option<u64> {
    ["base_frequency", "cpuinfo_max_freq"].into_iter().find_map(|file| {
        let khz = read_optional(format!("/sys/devices/system/cpu/{core}/cpufreq/{file}"))?;
        Some(khz.parse::<u64>().ok()? / 1000).filter(|mhz| *mhz > 0)
    })
}

/// How one core spent an interval, in percent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct CpuStats {
    #[serde(rename = "CPU")]
    pub cpu: String,
    pub idle: f64,
    pub system: f64,
    pub total_percent: f64,
    /// `total_percent` of the core's MHz.
    pub total_ticks: f64,
    pub user: f64,
}

/// How one core has spent the time since boot, in hundredths of a second.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Times {
    pub name: String,
    user: u64,
    system: u64,
    idle: u64,
    other: u64,
}

pub fn sample() -> Result<Vec<Times>, Error> {
    read("/proc/stat", parse_times)
}

fn parse_times(stat: &str) -> Option<Vec<Times>> {
    let lines = stat.lines().filter_map(|line| line.split_once(' '));
    let cores = lines.filter(|(name, _)| name.starts_with("cpu") && *name != "cpu");
    let cores = cores.map(|(name, counts)| {
        let counts: Vec<u64> =
            counts.split_whitespace().map(|count| count.parse().ok()).collect::<Option<_>>()?;
        // The columns after these count guests, which `user` and `nice` already include.
        let [user, nice, system, idle, iowait, irq, softirq, steal] = *counts.first_chunk()?;
        let other = nice + iowait + irq + softirq + steal;
        Some(Times { name: name.to_owned(), user, system, idle, other })
    });
    cores.collect::<Option<Vec<_>>>().filter(|cores| !cores.is_empty())
}

impl Times {
    /// A core that has come online since is counted from boot.
    pub fn since(&self, earlier: &[Self]) -> Self {
        let boot = Self::default();
        let earlier = earlier.iter().find(|core| core.name == self.name).unwrap_or(&boot);
        Self {
            name: self.name.clone(),
            user: self.user.saturating_sub(earlier.user),
            system: self.system.saturating_sub(earlier.system),
            idle: self.idle.saturating_sub(earlier.idle),
            other: self.other.saturating_sub(earlier.other),
        }
    }

    pub fn total(&self) -> u64 {
        self.user + self.system + self.idle + self.other
    }

    pub fn into_stats(self, mhz: f64) -> CpuStats {
        let total = self.total();
        let total_percent = percent(total - self.idle, total);
        CpuStats {
            idle: percent(self.idle, total),
            system: percent(self.system, total),
            total_percent,
            total_ticks: total_percent / 100.0 * mhz,
            user: percent(self.user, total),
            cpu: self.name,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentages_cover_the_time_between_two_samples() {
        let earlier = parse_times("cpu  1 1\ncpu0 100 0 100 100 0 0 0 0 0 0\nintr 5 5\n").unwrap();
        let later = parse_times("cpu0 150 10 125 200 15 0 0 0 30 0\n").unwrap();
        let expected = CpuStats {
            cpu: "cpu0".into(),
            idle: 50.0,
            system: 12.5,
            total_percent: 50.0,
            total_ticks: 1500.0,
            user: 25.0,
        };
        assert_eq!(later[0].since(&earlier).into_stats(3000.0), expected);
        assert_eq!(earlier[0].since(&later).into_stats(3000.0).total_percent, 0.0);
        assert_eq!(parse_times("cpu0 1 2\n"), None);
    }

    #[test]
    fn not_every_processor_states_its_frequency() {
        assert_eq!(stated_mhz("cpu family\t: 25\ncpu MHz\t\t: 2445.414"), Some(2445));
        assert_eq!(stated_mhz("processor\t: 0\nBogoMIPS\t: 50.00"), None);
    }
}
