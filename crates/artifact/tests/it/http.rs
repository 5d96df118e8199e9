use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use crate::*;

#[tokio::test]
async fn a_file_lands_where_its_destination_and_mode_say() {
    let site = Site::new();
    site.sh("printf hi > app");
    let inside = site.path("a/alloc/c").display().to_string();
    for (destination, mode, lands) in [
        ("local/", "any", "task/local/app"),
        ("local/", "file", "task/local/app"),
        ("local/b/name", "file", "task/local/b/name"),
        ("../alloc/a", "any", "alloc/a/app"),
        ("/alloc/b", "any", "alloc/b/app"),
        ("/etc", "any", "task/etc/app"),
        (&inside, "file", "alloc/c"),
    ] {
        let (destination, mode) = (destination.into(), mode.into());
        site.fetch(&Artifact { destination, mode, ..site.artifact("app") }).await.unwrap();
        assert_eq!(site.files("a"), [(lands.to_owned(), "hi".to_owned())].into());
        fs::remove_file(site.path("a").join(lands)).unwrap();
    }
}

#[tokio::test]
async fn a_destination_cannot_lead_out_of_the_allocation() {
    let site = Site::new();
    site.sh("printf hi > app; mkdir ../out; ln -s ../../../out ../a/task/local/link");
    for (destination, cause) in [("../../out", "outside"), ("local/link/b", "symlink")] {
        let artifact = Artifact { destination: destination.into(), ..site.artifact("app") };
        assert!(!site.refuses(&artifact, cause).await.is_retriable());
    }
    site.sh("ln -s ../../../out/app ../a/task/local/app");
    site.fetch(&site.artifact("app")).await.unwrap();
    assert!(site.files("out").is_empty() && site.local("app") == "hi");
}

#[tokio::test]
async fn every_kind_of_checksum_is_compared() {
    let site = Site::new();
    site.sh("printf hi > app; printf ho > other");
    for kind in ["md5", "sha1", "sha256", "sha512"] {
        let hex = site.sh(&format!("{kind}sum app | tee sums | cut -d' ' -f1"));
        site.sh("sed -i 'p;s/app/other/' sums");
        for checksum in [format!("{kind}:{hex}"), hex, format!("file:{}/sums", site.url)] {
            let options = BTreeMap::from([("checksum".into(), checksum)]);
            let wrong = Artifact { options: options.clone(), ..site.artifact("other") };
            site.refuses(&wrong, "checksums did not match").await;
            site.fetch(&Artifact { options, ..site.artifact("app") }).await.unwrap();
        }
    }
}

#[tokio::test]
async fn credentials_reach_only_the_origin_that_the_job_names() {
    let (site, other) = (Site::new(), Site::new());
    other.sh("printf hi > app");
    let mut artifact = site.artifact(&format!("to/{}/app", &other.url["http://".len()..]));
    artifact.source = artifact.source.replacen("//", "//ann:pw@", 1);
    artifact.headers.insert("X-Token".into(), "t".into());
    artifact.options.insert("v".into(), "1 2".into());
    site.fetch(&artifact).await.unwrap();
    let (first, second) = (site.requests.recv().unwrap(), other.requests.recv().unwrap());
    for part in ["?v=1+2", "x-token: t", "authorization: basic yw5uonb3"] {
        assert!(first.contains(part) && !second.contains(part), "{first}\n{second}");
    }
}

#[tokio::test]
async fn a_download_that_fails_leaves_nothing() {
    let mut site = Site::new();
    site.sh("printf 12345 > big");
    let error = site.refuses(&site.artifact("missing?token=secret"), "404").await;
    assert!(error.is_retriable() && !error.to_string().contains("secret"));
    assert!(site.refuses(&site.artifact("cut"), "body").await.is_retriable());
    let looping = format!("to/{}/", &site.url["http://".len()..]).repeat(12);
    site.refuses(&site.artifact(&looping), "10 redirects").await;
    site.limits.download_bytes = 4;
    assert!(!site.refuses(&site.artifact("big"), "http_max_size").await.is_retriable());
    site.limits.http_timeout = Duration::from_millis(100);
    site.refuses(&site.artifact("stall"), "http_read_timeout").await;
}

#[tokio::test]
async fn chown_gives_the_files_to_the_user_of_the_task() {
    let (site, agent) = (Site::new(), nix::unistd::geteuid());
    site.sh("printf hi > app");
    let other = if agent.is_root() { "nobody" } else { "root" };
    for (chown, user) in [(false, other), (true, other), (true, "no-such-user")] {
        let artifact = Artifact { chown, ..site.artifact("app") };
        let (task, alloc) = (site.path("a/task"), site.path("a"));
        let done = decamp_artifact::fetch_for(user, &artifact, &task, &alloc, &site.limits).await;
        if chown && (user != other || !agent.is_root()) {
            assert!(done.unwrap_err().to_string().contains("chown"));
        } else {
            let owner = task.join("local/app").metadata().unwrap().uid();
            assert!(done.is_ok() && (owner != agent.as_raw()) == chown);
        }
    }
}
