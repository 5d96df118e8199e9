use decamp_hcl::{Diagnostic, Source, hcl1};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::evaluate;

/// Runs `read` on the stack of an async worker.
fn on_small_stack<T: Send>(read: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(2 << 20);
        thread.spawn_scoped(scope, read).unwrap().join().unwrap()
    })
}

fn assert_refused(error: Option<Diagnostic>, limit: &str) {
    let error = error.unwrap_or_else(|| panic!("nothing reached {limit}")).to_string();
    assert!(error.contains(limit) && error.len() < 1000, "{limit}: {error}");
}

fn nest(open: &str, core: &str, close: &str, depth: usize) -> String {
    [open.repeat(depth), core.into(), close.repeat(depth)].concat()
}

/// Locals that each apply `step` to the one before, which it calls `@`.
fn chain(first: &str, step: &str, length: usize) -> String {
    let link = |n| format!("l{} = {}\n", n + 1, step.replace('@', &format!("local.l{n}")));
    format!("locals {{\nl0 = {first}\n{}}}", (0..length).map(link).collect::<String>())
}

#[test]
fn absurd_job_files_meet_a_limit() {
    let value = |text: String| format!("v = {text}");
    let wide = "format(\"%9999s\", \"\")";
    for (text, limit) in [
        (nest("job {\n", "", "}\n", 20_000), "48 levels"),
        (value(nest("(", "1", ")", 100_000)), "48 levels"),
        (value(nest("\"${", "1", "}\"", 100_000)), "48 levels"),
        (value(nest("!", "true", "", 100_000)), "64 nested levels"),
        (value(nest("true ? 1 : ", "1", "", 50_000)), "64 nested levels"),
        (value(nest("", "1", " + 1", 100_000)), "128 chained"),
        (value(nest("", "1", "[*]", 10_000)), "200 levels"),
        (value(nest("", "1", ".*[0]", 10_000)), "200 levels"),
        (value(format!("\"{}\"", nest("%{if true}", "", "%{endif}", 10_000))), "64 nested levels"),
        (value(format!("[{}]", "0,".repeat(300_000))), "500000 tokens"),
        (value(format!("{{{}}}", "a = 1,".repeat(5000))), "4096 keys"),
        (value("a".repeat(1000)), "512 bytes"),
        ("#".repeat(9 << 20), "8 MiB"),
        (chain("1", "[@]", 100), "48 levels"),
        (chain("\"x\"", "\"${@}${@}\"", 60), "MiB"),
        (chain(wide, "replace(@, \" \", @)", 1), "16 MiB"),
        (chain(wide, "regex_replace(@, \"\", @)", 1), "16 MiB"),
        (chain("range(1000)", "setproduct(@, @, @, @)", 1), "16 MiB"),
        (chain(wide, "[for a in range(999) : [for b in range(999) : can(@)]]", 1), "128 MiB"),
        (value(nest("[for a in range(99) : length(", "[]", ")]", 5)), "2000000 steps"),
        (value("indent(99999999999999, \"\")".into()), "16 MiB"),
        (value(format!("yamldecode(\"{}\")", "- ".repeat(1000))), "48 levels"),
    ] {
        assert_refused(on_small_stack(|| evaluate(&text).err()), limit);
    }
}

#[test]
fn the_deepest_files_that_are_allowed_fit_the_stack() {
    for text in [
        nest("a {\n", "", "}\n", 48),
        nest("dynamic \"a\" {\nfor_each = [1]\ncontent {\n", "", "}\n}\n", 23),
        format!("v = {}", nest("upper(", &nest("true ? 1 : ", "1", "", 15), ")", 48)),
        format!("v = {}", nest("{ a = ", &nest("", "1", " + 1", 128), "}", 48)),
        format!("v = {}", nest("[for a in [1] : ", "a", "]", 47)),
        format!("v = {}", nest("\"a${", "1", "}\"", 24)),
        format!("v = \"{}\"", nest("%{for a in [1]}", "", "%{endfor}", 60)),
    ] {
        assert_eq!(on_small_stack(|| evaluate(&text).err()), None);
    }
}

#[test]
fn absurd_agent_files_meet_a_limit() {
    for (text, limit) in [
        (nest("a {", "", "}", 100_000), "48 levels"),
        (nest("a ", "{}", "", 100_000), "48 levels"),
        (format!("{{\"a\": {}", "[".repeat(100_000)), "48 levels"),
        (format!("a = [{}]", "0,".repeat(300_000)), "500000 tokens"),
    ] {
        assert_refused(on_small_stack(|| hcl1::read(&Source::new("a", text)).err()), limit);
    }
}

const FRAGMENTS: &[&str] = &[
    "a",
    "é",
    " ",
    "\n",
    "=",
    ":",
    ",",
    ".",
    "{",
    "}",
    "[",
    "]",
    "(",
    ")",
    "\"",
    "\\",
    "\\u",
    "${",
    "%{",
    "$",
    "~",
    "<<E\n",
    "<<-E\n",
    "\nE\n",
    "/*",
    "#",
    "-",
    "*",
    "1",
    "1e999",
    "9223372036854775808",
    "for a in ",
    "if ",
    "var",
];
const FUNCTIONS: &[&str] = &[
    "abs",
    "chunklist",
    "cidrhost",
    "cidrsubnet",
    "cidrsubnets",
    "csvdecode",
    "element",
    "format",
    "formatlist",
    "indent",
    "index",
    "log",
    "parseint",
    "range",
    "regex_replace",
    "setproduct",
    "slice",
    "split",
    "substr",
    "yamldecode",
    "yamlencode",
];
const ARGUMENTS: &[&str] = &[
    "0",
    "-1",
    "2",
    "128",
    "0.5",
    "1e300",
    "-9223372036854775808",
    "null",
    "[]",
    "[1, []]",
    "{ a = \"\\n\" }",
    "\"\"",
    "\"é,\\n(\"",
    "\"%.0[2]g%\"",
    "\"::/0\"",
    "\"10.0.0.0/32\"",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_is_read_or_refused_on_one_of_its_lines(
        start in prop::sample::select(&["", "v = ", "{\"a\":"][..]),
        fragments in prop::collection::vec(prop::sample::select(FRAGMENTS), 0..12),
    ) {
        let text = start.to_owned() + &fragments.concat();
        for error in [evaluate(&text).err(), hcl1::read(&Source::new("a", &text)).err()].into_iter().flatten() {
            prop_assert!((1..=text.split('\n').count()).contains(&error.line()));
        }
    }

    #[test]
    fn any_call_gives_a_value_or_names_the_function(
        name in prop::sample::select(FUNCTIONS),
        arguments in prop::collection::vec(prop::sample::select(ARGUMENTS), 1..4),
    ) {
        if let Err(error) = evaluate(&format!("v = {name}({})", arguments.join(", "))) {
            prop_assert!(error.message().starts_with(name), "{error}");
        }
    }
}
