//! Amounts of the resources that a node divides among allocations.

use std::iter::Sum;
use std::ops::{Add, Sub};

use serde::{Deserialize, Serialize};

use crate::job::Group;

/// Arithmetic saturates: nothing is less than empty, and no request overflows into a small one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Footprint {
    pub cpu_mhz: u64,
    pub memory_mb: u64,
    pub disk_mb: u64,
}

impl Footprint {
    /// What one allocation of `group` needs at its peak. Tasks that never run together share.
    pub fn of(group: &Group) -> Self {
        use crate::job::Hook::{Poststart, Poststop, Prestart};

        let [mut sidecars, mut before, mut during, mut after] = [Self::default(); 4];
        for task in &group.tasks {
            let phase = match task.lifecycle.as_ref().map(|life| (life.hook, life.sidecar)) {
                Some((Prestart, true)) => &mut sidecars,
                Some((Prestart, false)) => &mut before,
                None | Some((Poststart, _)) => &mut during,
                Some((Poststop, _)) => &mut after,
            };
            phase.cpu_mhz += u64::from(task.resources.cpu);
            phase.memory_mb += u64::from(task.resources.memory_mb);
        }
        let disk = Self { disk_mb: group.ephemeral_disk.size_mb.into(), ..Self::default() };
        disk + sidecars + before.zip(during, u64::max).zip(after, u64::max)
    }

    pub fn fits_in(self, room: Self) -> bool {
        self - room == Self::default()
    }

    /// Combines two footprints, one resource at a time.
    pub fn zip(self, other: Self, combine: fn(u64, u64) -> u64) -> Self {
        Self {
            cpu_mhz: combine(self.cpu_mhz, other.cpu_mhz),
            memory_mb: combine(self.memory_mb, other.memory_mb),
            disk_mb: combine(self.disk_mb, other.disk_mb),
        }
    }
}

impl Add for Footprint {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.zip(other, u64::saturating_add)
    }
}

impl Sub for Footprint {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.zip(other, u64::saturating_sub)
    }
}

impl Sum for Footprint {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), Add::add)
    }
}
