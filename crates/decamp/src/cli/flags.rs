//! Go-style flags on top of clap: `-deadline 1h`, `--deadline=1h` and `-yes=false` all work, and
//! help and errors show one dash.

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use clap::builder::BoolishValueParser;
use clap::error::ErrorKind;
use clap::{Arg, ArgAction, Command, Parser};

/// Parses a command line. For help or a mistake it prints the text and returns the exit code.
pub fn parse<T: Parser>(words: impl IntoIterator<Item = OsString>) -> Result<T, ExitCode> {
    try_parse(words).map_err(|error| {
        let text = single_dashes(&error.render().to_string());
        // There is nowhere left to report a failure to print.
        if matches!(error.kind(), ErrorKind::DisplayHelp | ErrorKind::DisplayVersion) {
            let _ = std::io::stdout().write_all(text.as_bytes());
            ExitCode::SUCCESS
        } else {
            let _ = std::io::stderr().write_all(text.as_bytes());
            ExitCode::FAILURE
        }
    })
}

/// Parses the value of a flag such as `-meta key=value`.
pub fn key_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) =
        text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or("expected KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

/// How many switches are on. Clap's own conflicts would count `-force=false` too.
pub fn count(switches: impl IntoIterator<Item = bool>) -> usize {
    switches.into_iter().filter(|&on| on).count()
}

fn try_parse<T: Parser>(words: impl IntoIterator<Item = OsString>) -> Result<T, clap::Error> {
    let mut command = go_style(T::command());
    let words = double_dashes(&command, words.into_iter());
    let matches = command.try_get_matches_from_mut(words)?;
    let levels = std::iter::successors(Some(&matches), |level| Some(level.subcommand()?.1));
    let is_on = |id| levels.clone().any(|level| matches!(level.try_get_one(id), Ok(Some(&true))));
    super::output::choose_colour(is_on("no_color"), is_on("force_color"));
    T::from_arg_matches(&matches)
}

/// Lets switches take `=true` or `=false`, values begin with a dash, and the last repeat win.
fn go_style(command: Command) -> Command {
    let adapt = |arg: Arg| match arg.get_action() {
        ArgAction::SetTrue => arg
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true")
            .value_parser(BoolishValueParser::new())
            .value_name("BOOL")
            .hide_default_value(true)
            .hide_possible_values(true),
        ArgAction::Set | ArgAction::Append if !arg.is_positional() => arg.allow_hyphen_values(true),
        _ => arg,
    };
    command.args_override_self(true).mut_args(adapt).mut_subcommands(go_style)
}

/// Rewrites `-name` to `--name`, except in a flag's value and in words passed on to a task.
fn double_dashes(
    mut command: &Command,
    mut words: impl Iterator<Item = OsString>,
) -> Vec<OsString> {
    let mut rewritten = Vec::from_iter(words.next());
    while let Some(word) = words.next() {
        let text = word.to_str().unwrap_or_default();
        let flag = text.strip_prefix("--").or_else(|| text.strip_prefix('-'));
        let Some(flag) = flag.filter(|flag| !flag.is_empty()) else {
            let subcommand = command.find_subcommand(text);
            let passes_on = command.get_positionals().any(Arg::is_trailing_var_arg_set);
            let flags_end = text == "--" || (subcommand.is_none() && passes_on);
            command = subcommand.unwrap_or(command);
            rewritten.push(word);
            if flags_end {
                break;
            }
            continue;
        };
        let name = flag.split_once('=').map_or(flag, |(name, _)| name);
        let known = command.get_arguments().find(|arg| is_named(arg, name));
        let dashes = if name.chars().count() == 1 { "-" } else { "--" };
        rewritten.push(format!("{dashes}{flag}").into());
        if name == flag && known.is_some_and(|arg| arg.get_action().takes_values()) {
            rewritten.extend(words.next());
        }
    }
    rewritten.extend(words);
    rewritten
}

fn is_named(arg: &Arg, name: &str) -> bool {
    arg.get_long() == Some(name)
        || arg.get_all_aliases().is_some_and(|aliases| aliases.contains(&name))
        || arg.get_short().is_some_and(|short| name.chars().eq([short]))
}

/// Turns clap's `--name[=<BOOL>]` into `-name`, keeping the columns of help aligned.
fn single_dashes(text: &str) -> String {
    let mut shown = String::new();
    for line in text.lines() {
        let mut short = line.replace("[=<BOOL>]", "");
        for before in [" ", "'", "[", "<", "|"] {
            for letter in 'a'..='z' {
                short =
                    short.replace(&format!("{before}--{letter}"), &format!("{before}-{letter}"));
            }
        }
        let flag_at = short.len() - short.trim_start().len();
        if let Some(gap) = short[flag_at..].find("  ") {
            short.insert_str(flag_at + gap, &" ".repeat(line.len() - short.len()));
        }
        // Clap's advice on passing a flag-like value would only confuse here.
        if !short.contains("tip: to pass '") {
            shown.push_str(&short);
            shown.push('\n');
        }
    }
    shown.replace("\n\n\n", "\n\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, Parser, PartialEq, Default)]
    struct Sample {
        /// How long.
        #[arg(long)]
        deadline: Option<String>,
        #[arg(short)]
        message: Option<String>,
        /// Agree.
        #[arg(long)]
        yes: bool,
        node: Option<String>,
    }

    fn read(line: &str) -> Result<Sample, clap::Error> {
        try_parse(format!("decamp {line}").split(' ').map(OsString::from))
    }

    #[test]
    fn every_spelling_of_a_flag_means_the_same() {
        for line in ["-deadline 1h n", "--deadline 1h n", "-deadline=1h n", "n -deadline 1h"] {
            let sample = read(line).unwrap();
            assert_eq!((sample.deadline.unwrap(), sample.node.unwrap()), ("1h".into(), "n".into()));
        }
    }

    #[test]
    fn a_switch_takes_a_value_only_after_an_equals_sign() {
        assert!(!read("-yes=false").unwrap().yes);
        assert!(!read("n").unwrap().yes);
        let sample = read("-yes false").unwrap();
        assert_eq!((sample.yes, sample.node.as_deref()), (true, Some("false")));
    }

    #[test]
    fn values_that_look_like_flags_are_left_alone() {
        assert_eq!(
            read("-m -yes").unwrap(),
            Sample { message: Some("-yes".into()), ..Sample::default() }
        );
        assert_eq!(read("-- -yes").unwrap().node.as_deref(), Some("-yes"));
        assert_eq!(read("-").unwrap().node.as_deref(), Some("-"));
    }

    #[test]
    fn help_and_errors_show_one_dash() {
        let shown = |line| single_dashes(&read(line).unwrap_err().render().to_string());
        let help = shown("-help");
        assert!(!help.contains("--") && !help.contains("BOOL"), "{help}");
        let column = |text| help.lines().find_map(|line| line.find(text)).unwrap();
        assert_eq!(column("How long"), column("Agree"));
        assert!(shown("-dedline 1h").contains("'-deadline'"));
    }
}
