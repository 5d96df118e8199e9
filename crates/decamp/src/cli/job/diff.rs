//! Shows how two versions of a job differ.

use decamp_api::jobs::{Change, Diff, FieldDiff};

use crate::cli::output::say;

/// Unless `verbose`, what is new or gone as a whole is only named, and what is the same is left out.
pub fn print(diff: &Diff, verbose: bool) {
    part(diff, &format!("Job: {:?}", diff.name), 0, verbose);
}

fn part(diff: &Diff, title: &str, depth: usize, verbose: bool) {
    let updates = diff.updates.iter().map(|(fate, count)| format!("{count} {fate}"));
    let notes: Vec<_> = updates.chain(diff.annotations.iter().cloned()).collect();
    line(&diff.change, depth, title, &notes);
    if verbose || diff.change == Change::Edited {
        contents(diff, depth + 1, verbose);
    }
    for (kind, parts) in [("Task Group", &diff.task_groups), ("Task", &diff.tasks)] {
        for it in parts {
            part(it, &format!("{kind}: {:?}", it.name), depth + 1, verbose);
        }
    }
}

fn contents(diff: &Diff, depth: usize, verbose: bool) {
    // A block's name tells it from its like.
    let is_shown = |it: &&FieldDiff| {
        verbose || it.change != Change::Unchanged || matches!(&*it.name, "Name" | "Label")
    };
    for FieldDiff { change, name, old, new, annotations, .. } in diff.fields.iter().filter(is_shown)
    {
        let text = match change {
            Change::Edited => format!("{name}: {old:?} => {new:?}"),
            Change::Deleted => format!("{name}: {old:?}"),
            _ => format!("{name}: {new:?}"),
        };
        line(change, depth, &text, annotations);
    }
    for block in &diff.objects {
        line(&block.change, depth, &block.name, &[]);
        contents(block, depth + 1, verbose);
    }
}

fn line(change: &Change, depth: usize, text: &str, notes: &[String]) {
    let mark = match change {
        Change::Added => "+",
        Change::Deleted => "-",
        Change::Edited => "+/-",
        _ => "",
    };
    let notes = if notes.is_empty() { String::new() } else { format!(" ({})", notes.join(", ")) };
    say!("{}{mark:>3} {text}{notes}", "  ".repeat(depth));
}
