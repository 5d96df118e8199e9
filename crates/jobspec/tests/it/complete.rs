use decamp_jobspec::complete;
use decamp_model::Duration;
use decamp_model::job::{CheckRestart, OnUpdate, RestartMode};
use serde_json::{Value, json};

use crate::{BEYOND, SHOP, draft, file, job};

#[test]
fn policies_follow_the_kind_of_job() {
    for (kind, update, migrate, reschedules, restarts) in [
        ("service", true, true, Some(0), 2),
        ("batch", false, false, Some(1), 3),
        ("system", true, false, None, 2),
        ("sysbatch", false, false, None, 3),
    ] {
        let job = job(&file(&format!("type = {kind:?}"), "", ""));
        let group = &job.groups[0];
        assert_eq!((group.update.is_some(), group.migrate.is_some()), (update, migrate), "{kind}");
        assert_eq!(group.reschedule.as_ref().map(|it| it.attempts), reschedules, "{kind}");
        assert_eq!(group.tasks[0].restart.attempts, restarts, "{kind}");
        assert_eq!(complete(&json!(job)).unwrap(), job);
    }
}

#[test]
fn inner_blocks_override_outer_ones_member_by_member() {
    let job = job(&file(
        "update {;max_parallel = 3;canary = 2;}",
        "update { canary = 0 };restart {;attempts = 7;mode = \"delay\";}",
        "restart { attempts = 1 }",
    ));
    let (update, restart) =
        (job.groups[0].update.clone().unwrap(), &job.groups[0].tasks[0].restart);
    assert_eq!((update.max_parallel, update.canary), (3, 0));
    assert_eq!(update.min_healthy_time, Duration::from_secs(10));
    assert_eq!((restart.attempts, restart.mode), (1, RestartMode::Delay));
}

#[test]
fn services_get_names_and_hand_their_settings_to_their_checks() {
    let job = job(&file(
        "",
        r#"service {;on_update = "ignore";check_restart { limit = 3 }
           check {;type = "tcp";check_restart { grace = "9s" };};}"#,
        r#"service {};service { name = "${TASK}-of-${JOB}-${meta.x}" }"#,
    ));
    let names: Vec<_> = job.groups[0].all_services().map(|it| it.name.as_str()).collect();
    assert_eq!(names, ["j-g", "j-g-t", "t-of-j-${meta.x}"]);
    let check = &job.groups[0].services[0].checks[0];
    let restart = CheckRestart { limit: 3, grace: Duration::from_secs(9), ignore_warnings: false };
    assert_eq!(check.name, r#"service: "j-g" check"#);
    assert_eq!((check.on_update, check.check_restart.clone()), (OnUpdate::Ignore, Some(restart)));
}

#[test]
fn completing_a_complete_job_changes_nothing() {
    for job in [job(SHOP), job(BEYOND)] {
        assert_eq!(complete(&json!(job)).unwrap(), job);
    }
}

/// Guards the schema's JSON names against those of the job's types.
#[test]
fn nothing_that_a_file_says_is_lost() {
    fn assert_kept(said: &Value, kept: &Value, path: &str) {
        match said {
            Value::Object(members) => {
                for (key, said) in members {
                    let kept = decamp_json::member(kept, key).unwrap_or(&Value::Null);
                    assert_kept(said, kept, &format!("{path}.{key}"));
                }
            }
            Value::Array(items) => {
                items.iter().enumerate().for_each(|(at, said)| assert_kept(said, &kept[at], path));
            }
            _ => assert!(said == "" || said == 0 || said == false || said == kept, "{path}"),
        }
    }
    for text in [SHOP, BEYOND] {
        assert_kept(&draft(text), &json!(job(text)), "Job");
    }
}

#[test]
fn nulls_and_zeros_for_unset_members_get_the_defaults() {
    let sloppy = json!({"id": "j", "Name": null, "Type": "", "Priority": 0, "Datacenters": [],
                        "Region": "", "Namespace": "", "NodePool": "", "Update": null});
    assert_eq!(complete(&sloppy).unwrap(), complete(&json!({"ID": "j"})).unwrap());
}

#[test]
fn what_cannot_become_a_job_is_refused_by_name() {
    let group = |group: Value| json!({"TaskGroups": [group]});
    for (draft, expected) in [
        (
            group(json!({"Count": "3"})),
            r#"Job.TaskGroups[0].Count: expected a whole number, found"#,
        ),
        (group(json!(null)), "Job.TaskGroups[0]: expected an object"),
        (group(json!({"Services": [{"Checks": [{}]}]})), "Checks[0]: Type is missing"),
        (group(json!({"Tasks": [{"Lifecycle": {}}]})), "Lifecycle: Hook is missing"),
        (group(json!({"Tasks": vec![json!({}); 50_000]})), "limit of 50000 blocks"),
        (group(json!({"Name": "g".repeat(1025)})), "limit of 1024 bytes"),
        (json!({"Type": "cron"}), r#""system", "sysbatch", found "cron""#),
    ] {
        let text = complete(&draft).unwrap_err().to_string();
        assert!(text.contains(expected), "{text}");
    }
}
