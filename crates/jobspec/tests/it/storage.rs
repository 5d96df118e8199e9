use decamp_jobspec::{Limits, Source, parse_volume, validate};
use decamp_model::Duration;
use serde_json::{Value, json};

use crate::validate::assert_only_error;
use crate::{file, job};

fn csi(mode: &str, more: &str) -> String {
    format!(
        r#"volume "data" {{;type = "csi";source = "db";access_mode = "{mode}"
        attachment_mode = "file-system";{more};}}"#
    )
}

fn host(more: &str) -> String {
    format!(r#"volume "data" {{;type = "host";source = "db";{more};}}"#)
}

fn mount(volume: &str, destination: &str) -> String {
    format!(r#"volume_mount {{;volume = "{volume}";destination = "{destination}";}};"#)
}

#[test]
fn volumes_that_every_allocation_can_have_are_accepted() {
    for group in [
        csi("single-node-writer", ""),
        csi("single-node-writer", "per_alloc = true") + ";count = 3",
        csi("multi-node-multi-writer", "") + ";count = 3;update { canary = 1 }",
        csi("multi-node-single-writer", "read_only = true") + ";count = 3",
        host("") + ";count = 3;update { canary = 1 }",
    ] {
        let text = file("", &group, &mount("data", "/srv")).replace("raw_exec", "exec");
        assert_eq!(validate(&job(&text), &Limits::default()), <_>::default(), "{group}");
    }
}

#[test]
fn mistakes_in_a_volume_block() {
    let writer = csi("single-node-writer", "");
    let sharded = csi("single-node-writer", "per_alloc = true");
    let options = csi("single-node-writer", r#"mount_options { fs_type = "xfs" }"#);
    for (group, expected) in [
        (csi("", ""), "access_mode must be one of single-node-reader-only, "),
        (writer.replace("file-system", "fs"), "file-system, block-device, not \"fs\""),
        (writer.replace("csi", "nfs"), "type must be host or csi"),
        (writer.replace("db", ""), "no source"),
        (csi("multi-node-reader-only", ""), "needs read_only = true"),
        (format!("{writer};count = 2"), "2 allocations cannot share"),
        (csi("multi-node-single-writer", "") + ";count = 2", "2 allocations cannot share"),
        (format!("{writer};update {{ canary = 1 }}"), "a canary cannot share"),
        (format!("{sharded};update {{ canary = 1 }}"), "per_alloc cannot be used with canaries"),
        (format!("{writer};{}", writer.replace("data", "more")), "requested twice"),
        (options.replace("file-system", "block-device"), "cannot have mount_options"),
        (host("mount_options {}"), "cannot have mount_options"),
        (host("sticky = true"), "does not support sticky host volumes"),
        (host(r#"access_mode = "single-node-single-writer""#), "support dynamic host volumes"),
    ] {
        assert_only_error(&job(&file("", &group, "")), expected);
    }
    assert_only_error(&job(&file(r#"type = "system""#, &sharded, "")), "in a system or sysbatch");
}

#[test]
fn mistakes_in_a_mount_or_a_plugin() {
    let plugin = |id, kind| format!(r#"csi_plugin {{;id = "{id}";type = "{kind}";}}"#);
    for (task, expected) in [
        (mount("dat", "/srv"), r#"not declared in the group; did you mean "data"?"#),
        (mount("data", ""), "no destination"),
        (mount("data", "/"), "beneath the task's root"),
        (mount("data", "a/../../b"), "beneath the task's root"),
        (mount("data", "/srv") + &mount("data", "srv/"), "has the destination /srv"),
        (plugin("../a", "node"), "csi_plugin id must be"),
        (plugin("a", "both"), "node, controller, monolith"),
    ] {
        assert_only_error(&job(&file("", &host(""), &task).replace("raw_exec", "exec")), expected);
    }
    assert_only_error(&job(&file("", &host(""), &mount("data", "/srv"))), "raw_exec cannot mount");

    let job = job(&file("", "", &plugin("a", "node")));
    let filled = job.groups[0].tasks[0].csi_plugin.as_ref().unwrap();
    assert_eq!((&*filled.mount_dir, filled.health_timeout), ("/csi", Duration::from_secs(30)));
}

const LEAST: &str = r#"id = "db"
type = "csi"
plugin_id = "ebs"
capability { access_mode = "single-node-writer", attachment_mode = "file-system" }
"#;

fn volume(text: &str) -> Result<Value, String> {
    parse_volume(&Source::new("v.hcl", text)).map_err(|error| error.to_string())
}

#[test]
fn a_volume_file_means_the_same_in_hcl_and_json() {
    let hcl = LEAST.to_owned()
        + r#"capacity_min = "10GiB"
        mount_options { mount_flags = ["noatime"] }
        parameters = { iops = 3000 }
        topology_request {
          required {
            topology { segments { "ebs.csi/zone" = "a" } }
            topology { segments { "ebs.csi/zone" = "b" } }
          }
        }"#;
    let zones = |key: &str| ["a", "b"].map(|zone| json!({key: {"ebs.csi/zone": zone}}));
    let json = json!({
        "id": "db", "type": "csi", "plugin_id": "ebs", "capacity_min": "10GiB",
        "capability": [{"access_mode": "single-node-writer", "attachment_mode": "file-system"}],
        "mount_options": {"mount_flags": ["noatime"]}, "parameters": {"iops": "3000"},
        "topology_request": {"required": {"topology": zones("segments")}},
    });
    let expected = json!({
        "ID": "db", "PluginID": "ebs", "RequestedCapacityMin": 10_i64 << 30,
        "RequestedCapabilities": [{"AccessMode": "single-node-writer", "AttachmentMode": "file-system"}],
        "MountOptions": {"FSType": "", "MountFlags": ["noatime"]}, "Parameters": {"iops": "3000"},
        "RequestedTopologies": {"Required": zones("Segments")},
    });
    assert_eq!(volume(&hcl).unwrap(), expected);
    assert_eq!(volume(&json.to_string()).unwrap(), expected);
}

#[test]
fn sizes_have_decimal_and_binary_units() {
    let size = |text| volume(&format!("{LEAST}capacity_max = {text}"));
    for (text, bytes) in
        [("\"1G\"", 1_000_000_000), ("\"1.5 mib\"", 3 << 19), ("\"2Ki\"", 2048), ("512", 512)]
    {
        assert_eq!(size(text).unwrap()["RequestedCapacityMax"], bytes, "{text}");
    }
    for text in ["\"-1G\"", "\"1,5G\"", "\"big\"", "\"99999999999TiB\"", "true"] {
        assert!(size(text).unwrap_err().contains("v.hcl:5:16: capacity_max: expected a size"));
    }
}

#[test]
fn mistakes_in_a_volume_file_have_their_line() {
    for (text, place, expected) in [
        (format!("{LEAST}externl_id = \"x\""), ":5:1", "did you mean \"external_id\"?"),
        (format!("{LEAST}access_mode = \"x\""), ":5:1", "belongs in a capability block"),
        (format!("{LEAST}topology_request {{ requird {{}} }}"), ":5:20", "\"required\"?"),
        (LEAST.replace("single-node-writer", "rw"), ":4:28", "multi-node-multi-writer, found"),
        (LEAST.replace("csi", "host") + "node_pool = \"a\"", ":2:8", "dynamic host volumes"),
        (LEAST.replace("plugin_id", "name"), ":1:1", "the volume needs \"plugin_id\""),
    ] {
        let error = volume(&text).unwrap_err();
        assert!(error.contains(place) && error.contains(expected), "{error}");
    }
}
