use decamp_hcl::Source;
use decamp_hcl::hcl2::{self, Options};

use crate::{evaluate, json_of};

fn evaluate_with(text: &str, options: &Options) -> String {
    hcl2::evaluate(&Source::new("job.hcl", text), options)
        .map_or_else(|error| error.to_string(), |body| json_of(&body))
}

fn pairs(pairs: &[(&str, &str)]) -> std::collections::BTreeMap<String, String> {
    pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect()
}

#[test]
fn flags_win_over_files_and_files_over_the_environment() {
    let job = "variables {\n a = 0\n b = 0\n c = 0\n d = 0\n e = {}\n}\nvariable \"f\" { type = list(string) }\nv = var";
    let options = Options {
        env: pairs(&[
            ("NOMAD_VAR_b", "1"),
            ("NOMAD_VAR_c", "1"),
            ("NOMAD_VAR_other", "1"),
            ("a", "1"),
        ]),
        var_files: vec![
            Source::new("one.hcl", "c = 2\nd = 2"),
            Source::new("two.json", r#"{"e": {"k": [null]}}"#),
        ],
        vars: pairs(&[("d", "3"), ("f", "[4]")]),
        ..Options::default()
    };
    assert_eq!(
        evaluate_with(job, &options),
        r#"{"a":0,"b":1,"c":2,"d":3,"e":{"k":[null]},"f":["4"]}"#
    );
}

#[test]
fn a_missing_stray_or_invalid_value_is_refused() {
    let job = "variable \"size\" {\n type = number\n validation {\n condition = var.size > 0\n error_message = \"Too small.\"\n }\n}\nv = 1";
    let with = |vars| evaluate_with(job, &Options { vars: pairs(vars), ..Options::default() });
    assert!(with(&[]).starts_with("job.hcl:1:10: variable \"size\" has no value"));
    assert!(with(&[("size", "0")]).contains("Too small."));
    assert!(with(&[("size", "big")]).starts_with("-var size:1:1: expected a number"));
    assert!(with(&[("sise", "1")]).contains("did you mean \"size\""));

    let mut options = Options {
        var_files: vec![Source::new("v.hcl", "size = 1\nother = 2")],
        ..Options::default()
    };
    assert!(evaluate_with(job, &options).starts_with("v.hcl:2:1: the job declares no variable"));
    options.allow_undeclared = true;
    options.vars = pairs(&[("another", "3")]);
    assert_eq!(evaluate_with(job, &options), "1");
}

#[test]
fn locals_come_in_any_order_but_not_in_a_circle() {
    let chain: String =
        (0..3000).map(|n| format!("locals {{ l{n} = try(local.l{}, 0) + 1 }}\n", n + 1)).collect();
    assert_eq!(json_of(&evaluate(&format!("{chain}v = local.l0")).unwrap()), "3000");
    let error = evaluate("locals {\n a = local.b\n b = local.a\n}").unwrap_err();
    assert_eq!(error.message(), "local.a depends on itself");
}

#[test]
fn dynamic_blocks_expand_in_place() {
    let body = evaluate(
        r#"
        variable "names" {
          type    = set(string)
          default = ["y", "x", "y"]
        }
        port "first" {}
        dynamic "port" {
          for_each = var.names
          labels   = [port.key]
          content {
            dynamic "check" {
              for_each = { a = 1 }
              iterator = it
              content { v = "${port.value}${it.key}${it.value}" }
            }
          }
        }
        port "last" {}
    "#,
    )
    .unwrap();
    let labels: Vec<_> = body.blocks.iter().map(|block| block.labels[0].text.as_str()).collect();
    assert_eq!(labels, ["first", "x", "y", "last"]);
    assert_eq!(json_of(&body.blocks[1].body.blocks[0].body), "\"xa1\"");
}

#[test]
fn files_are_read_from_the_base_directory() {
    let options =
        Options { base_dir: Some(env!("CARGO_MANIFEST_DIR").into()), ..Options::default() };
    let job = r#"v = [substr(file("Cargo.toml"), 0, 9), fileexists("missing")]"#;
    assert_eq!(evaluate_with(job, &options), r#"["[package]",false]"#);
}
