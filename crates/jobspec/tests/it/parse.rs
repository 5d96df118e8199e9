use decamp_jobspec::{ParseOptions, complete, parse, parse_checked};
use serde_json::json;

use crate::{BEYOND, SHOP, draft, file, job};

fn complaint(name: &str, text: &str) -> String {
    parse(name, text, &ParseOptions::default()).unwrap_err().to_string()
}

#[test]
fn a_draft_holds_what_was_written_under_its_json_name() {
    let draft = draft(&file("priority = \"70\"", "update { stagger = \"1m\" }", "env = { N = 1 }"));
    let task = json!({
        "Name": "t", "Driver": "raw_exec", "Config": {"command": "/bin/true"}, "Env": {"N": "1"},
        "User": "", "Leader": false, "KillSignal": "", "ShutdownDelay": 0, "Kind": "",
    });
    let group = json!({"Name": "g", "Update": {"Stagger": 60_000_000_000_i64}, "Tasks": [task]});
    let expected =
        json!({"ID": "j", "Name": "j", "Priority": 70, "Dispatched": false, "TaskGroups": [group]});
    assert_eq!(draft, expected);
}

#[test]
fn short_forms_are_written_out() {
    let draft = draft(&file(
        r#"id = "other";vault { role = "all" };task "alone" {}
           constraint {;distinct_property = "${meta.rack}";value = 2;}"#,
        r#"network {;port "a" {};port "b" { static = 80 };}"#,
        r#"vault { role = "own" };identity { env = true };identity { name = "x" }"#,
    ));
    for (pointer, expected) in [
        ("/ID", "other"),
        ("/Name", "j"),
        ("/Constraints/0/Operand", "distinct_property"),
        ("/Constraints/0/LTarget", "${meta.rack}"),
        ("/Constraints/0/RTarget", "2"),
        ("/TaskGroups/0/Name", "alone"),
        ("/TaskGroups/0/Tasks/0/Vault/Role", "all"),
        ("/TaskGroups/1/Tasks/0/Vault/Role", "own"),
        ("/TaskGroups/1/Tasks/0/Identity/Name", ""),
        ("/TaskGroups/1/Tasks/0/Identities/0/Name", "x"),
        ("/TaskGroups/1/Networks/0/DynamicPorts/0/Label", "a"),
        ("/TaskGroups/1/Networks/0/ReservedPorts/0/Label", "b"),
    ] {
        assert_eq!(draft.pointer(pointer), Some(&json!(expected)), "{pointer}");
    }
}

#[test]
fn blocks_and_objects_in_a_config_become_lists() {
    let task = r#"task "c" {;config {;a = { b = { c = 1 } };m "x" { y = 2 };m {};};}"#;
    let expected = json!({"a": [{"b": {"c": 1}}], "m": [{"x": [{"y": 2}]}, {}]});
    assert_eq!(draft(&file(task, "", ""))["TaskGroups"][0]["Tasks"][0]["Config"], expected);
}

#[test]
fn a_mistake_names_its_file_line_and_cause() {
    for (mistake, line, cause) in [
        ("cuont = 1", 4, r#"did you mean "count"?"#),
        ("migrat {}", 4, r#"did you mean "migrate"?"#),
        (r#"count = "several""#, 4, "count: expected a whole number"),
        (r#"migrate { min_healthy_time = "soon" }"#, 4, "expected a duration"),
        ("restart = {}", 4, "restart is a block"),
        ("count {}", 4, "count is not a block"),
        ("update {};update {}", 5, "update is given more than once"),
        ("meta = {};meta {}", 5, "meta is given more than once"),
        (r#"volume "v" {};volume "v" {}"#, 5, r#"volume "v" is given more than once"#),
        ("volume {}", 4, "volume needs a label"),
        (r#"update "u" {}"#, 4, "update takes no label"),
        ("meta {;inner {};}", 5, "meta may not hold a block"),
        ("scaling {}", 4, r#"scaling needs "max""#),
        (r#"constraint {;regexp = "a";semver = "1";}"#, 4, "semver contradicts"),
    ] {
        let text = complaint("a.hcl", &file("", mistake, ""));
        assert!(text.starts_with(&format!("a.hcl:{line}:")) && text.contains(cause), "{text}");
    }
}

#[test]
fn a_value_that_no_job_can_hold_names_its_line() {
    let checked = |text: &str| parse_checked("a.hcl", text, &ParseOptions::default());
    for (text, line, cause) in [
        (file(r#"type = "servce""#, "", ""), 2, "type: expected one of"),
        (file("priority = -1", "count = -1", ""), 4, "count: "),
        (file("", r#"restart { mode = "stop" }"#, ""), 4, "mode: expected one of"),
        (file("", r#"network {;port "a" { static = 70000 };}"#, ""), 5, "static: "),
        (file(r#"task "alone" {;resources { cpu = -1 };}"#, "", ""), 3, "cpu: "),
    ] {
        let text = checked(&text).unwrap_err().to_string();
        assert!(text.starts_with(&format!("a.hcl:{line}:")) && text.contains(cause), "{text}");
    }
    assert_eq!(checked(BEYOND).unwrap(), draft(BEYOND));
}

#[test]
fn a_file_holds_exactly_one_job() {
    assert!(complaint("a", "").contains("no job block"));
    assert!(
        complaint("a", "job \"a\" {}\njob \"b\" {}").starts_with("a:2:1: a file may hold only")
    );
    assert!(complaint("a", "jbo \"a\" {}").contains(r#"did you mean "job"?"#));
}

#[test]
fn a_json_file_may_hold_a_draft_a_request_or_a_stored_job() {
    for text in [SHOP, BEYOND] {
        let (bare, job) = (draft(text), job(text));
        for json in [json!({"Job": bare, "EnforceIndex": false}), json!(job), bare] {
            assert_eq!(complete(&draft(&json.to_string())).unwrap(), job);
        }
    }
}

#[test]
fn a_mistake_in_a_json_file_names_its_line() {
    for (member, cause) in [
        (r#""Cuont": 1"#, r#"unknown member "Cuont"; did you mean "Count"?"#),
        (r#""Count": "3""#, r#"expected a whole number, found "3""#),
        (r#""Tasks": {"a": 1}"#, "expected a list"),
        (r#""Count": 1,,"#, "invalid JSON"),
    ] {
        let text = format!("{{\"Job\": {{\n\"TaskGroups\": [{{\n{member}}}]}}}}");
        let text = complaint("a.json", &text);
        assert!(text.starts_with("a.json:3:") && text.contains(cause), "{text}");
    }
}

#[test]
fn a_json_value_that_no_job_can_hold_names_its_line() {
    for (member, cause) in [
        (r#""count": -1"#, "TaskGroups[1].Count: expected a whole number from 0"),
        (r#""RestartPolicy": {"Mode": "stop"}"#, "Mode: expected one of"),
        (r#""Tasks": [{}, {"Resources": {"CPU": -1}}]"#, "Tasks[1].Resources.CPU: "),
        (r#""Tasks": [null]"#, "Tasks[0]: expected an object"),
    ] {
        let bare = format!("{{\"TaskGroups\": [{{\"Count\": 1}},\n{{\n{member}\n}}]}}");
        for text in [format!("{{\"job\": {bare}}}"), bare] {
            let error = parse_checked("a.json", &text, &ParseOptions::default()).unwrap_err();
            let text = error.to_string();
            assert!(text.starts_with("a.json:3:") && text.contains(cause), "{text}");
        }
    }
    assert!(complaint("a.json", "{“ID”: 1}").contains("curly quote"));
}
