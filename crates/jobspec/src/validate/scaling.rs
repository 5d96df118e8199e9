//! A group's `scaling` block.

use decamp_model::job::{Group, Scaling};

use super::Checker;

pub fn check(c: &mut Checker<'_>, group: &Group) {
    let Some(Scaling { kind, min, max, .. }) = &group.scaling else { return };
    c.require(kind == "horizontal", format_args!("scaling type must be horizontal, not {kind:?}"));
    let count = group.count;
    if max < min {
        c.error(format_args!("scaling max ({max}) must not be less than min ({min})"));
    } else {
        c.require(
            count >= *min,
            format_args!("count ({count}) must not be less than the scaling minimum ({min})"),
        );
        c.require(
            count <= *max,
            format_args!("count ({count}) must not be greater than the scaling maximum ({max})"),
        );
    }
}
