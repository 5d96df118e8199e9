//! The commands that a task offers to operators.

use std::collections::BTreeSet;

use decamp_model::job::Task;

use super::Checker;

const MAX_NAME: usize = 128;

pub fn check(c: &mut Checker<'_>, task: &Task) {
    let mut seen = BTreeSet::new();
    for action in &task.actions {
        let name = &action.name;
        let is_odd = |it: char| it.is_whitespace() || it.is_control();
        c.require(
            (1..=MAX_NAME).contains(&name.chars().count()) && !name.contains(is_odd),
            format_args!(
                "action {name:?} needs a name of 1 to {MAX_NAME} characters, with no space"
            ),
        );
        c.require(seen.insert(name), format_args!("action {name:?} is defined twice"));
        c.require(!action.command.is_empty(), format_args!("action {name:?} has no command"));
        c.require(
            !action.args.iter().chain([&action.command]).any(|word| word.contains('\0')),
            format_args!("action {name:?} contains a null character"),
        );
    }
}
