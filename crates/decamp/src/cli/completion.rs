//! `completion`: a few lines for each shell, which ask this binary what may come next. So they stay
//! true across upgrades, and offer flags with one dash, as help shows them.

use std::process::ExitCode;

use clap::{Arg, Command, CommandFactory};

use super::output;

const BASH: &str = r#"_decamp() {
    local IFS=$'\n'
    COMPREPLY=($(decamp complete -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _decamp decamp"#;

const ZSH: &str = r#"_decamp() {
    local -a found
    found=(${(f)"$(decamp complete -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
    if (( $#found )); then compadd -a found; else _files; fi
}
compdef _decamp decamp"#;

const FISH: &str = r#"function __decamp_complete
    set -l current (commandline -ct)
    decamp complete -- (commandline -opc)[2..-1] "$current" 2>/dev/null
end
complete -c decamp -f -n '__decamp_complete | string length -q' -a '(__decamp_complete)'"#;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  source <(decamp completion bash)\n  \
    decamp completion fish > ~/.config/fish/completions/decamp.fish")]
pub struct Args {
    /// The shell
    shell: Shell,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

#[derive(clap::Args)]
pub struct Typed {
    /// The words after `decamp`. The last is the one to complete, and may be empty.
    words: Vec<String>,
}

pub fn script(args: Args) -> ExitCode {
    let script = match args.shell {
        Shell::Bash => BASH,
        Shell::Zsh => ZSH,
        Shell::Fish => FISH,
    };
    script.lines().for_each(output::line);
    ExitCode::SUCCESS
}

pub fn complete(Typed { words }: Typed) -> ExitCode {
    if let Some((last, before)) = words.split_last() {
        let all = candidates(&crate::Decamp::command(), before, last.starts_with('-'));
        all.iter().filter(|it| it.starts_with(last)).for_each(|it| output::line(it));
    }
    ExitCode::SUCCESS
}

fn candidates(root: &Command, before: &[String], wants_flag: bool) -> Vec<String> {
    let command = before.iter().fold(root, |at, word| at.find_subcommand(word).unwrap_or(at));
    let flag = |arg: &Arg| {
        let name = arg.get_long().map(str::to_owned).or(arg.get_short().map(String::from));
        name.filter(|_| !arg.is_hide_set()).map(|name| format!("-{name}"))
    };
    let values = |arg: &Arg| {
        Vec::from_iter(arg.get_possible_values().iter().map(|it| it.get_name().to_owned()))
    };
    let mut valued = command.get_arguments().filter(|arg| arg.get_action().takes_values());
    if let Some(arg) = valued.find(|arg| flag(arg).is_some_and(|it| Some(&it) == before.last())) {
        return values(arg);
    }
    if wants_flag {
        return command.get_arguments().filter_map(flag).chain(["-help".to_owned()]).collect();
    }
    let shown = command.get_subcommands().filter(|it| !it.is_hide_set());
    let names = shown.map(|it| it.get_name().to_owned());
    names.chain(command.get_positionals().flat_map(values)).collect()
}
