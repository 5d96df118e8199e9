//! Artifact blocks. What holds `${…}` is judged by the node, once it is interpolated.

use decamp_model::job::{Artifact, Task};

use super::Checker;

const FORGES: [&str; 3] = ["github.com/", "gitlab.com/", "bitbucket.org/"];
const GIT_OPTIONS: [&str; 3] = ["ref", "depth", "sshkey"];
const CHECKSUM_DIGITS: [(&str, usize); 4] =
    [("md5", 32), ("sha1", 40), ("sha256", 64), ("sha512", 128)];

pub fn check(c: &mut Checker<'_>, task: &Task) {
    for artifact in &task.artifacts {
        let mode = artifact.mode.as_str();
        c.require(
            matches!(mode, "" | "any" | "file" | "dir"),
            format_args!("artifact mode {mode:?} is not any, file or dir"),
        );
        if let Some(checksum) = artifact.options.get("checksum") {
            c.require(
                is_checksum(checksum.trim()),
                "an artifact's checksum is md5:, sha1:, sha256: or sha512: and all of its hex \
                 digits, or file: and a URL",
            );
        }
        // No message quotes the source, which may hold a password.
        match getter(&artifact.source) {
            _ if artifact.source.is_empty() => c.error("the artifact has no source"),
            Some("http" | "https") => {}
            Some("git") => check_git(c, artifact),
            Some(other) => c.error(format_args!(
                "the artifact getter {other:?} is not supported by this version of Decamp; use \
                 http, https or git"
            )),
            None => c.require(
                artifact.source.contains("${"),
                "an artifact's source must begin with http://, https:// or git::",
            ),
        }
    }
}

fn getter(source: &str) -> Option<&str> {
    let host = source.split('/').next().unwrap_or_default();
    match source.split_once(':') {
        Some((name, rest))
            if name.bytes().all(|c| c.is_ascii_alphanumeric())
                && (rest.starts_with(':') || rest.starts_with("//")) =>
        {
            Some(name)
        }
        _ if source.starts_with("git@") || FORGES.iter().any(|it| source.starts_with(it)) => {
            Some("git")
        }
        _ if host.ends_with(".amazonaws.com") => Some("s3"),
        _ if host.ends_with(".googleapis.com") => Some("gcs"),
        _ => None,
    }
}

fn check_git(c: &mut Checker<'_>, artifact: &Artifact) {
    c.require(
        artifact.mode != "file",
        "artifact mode is \"file\", but a repository is a directory",
    );
    c.advise(artifact.headers.is_empty(), "artifact headers have no effect with git");
    for name in artifact.options.keys() {
        c.require(
            GIT_OPTIONS.contains(&name.as_str()),
            format_args!("a git artifact takes the options ref, depth and sshkey, not {name:?}"),
        );
    }
}

fn is_checksum(text: &str) -> bool {
    let (kind, hex) = text.split_once(':').unwrap_or(("", text));
    let fits =
        |&(name, digits): &(&str, usize)| (kind.is_empty() || kind == name) && hex.len() == digits;
    text.contains("${")
        || kind == "file"
        || CHECKSUM_DIGITS.iter().any(fits) && hex.bytes().all(|c| c.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn errors(source: &str, checksum: Option<&str>) -> String {
        let options = checksum.map(|it| ("checksum".into(), it.into())).into_iter().collect();
        let artifacts = vec![Artifact { source: source.into(), options, ..Artifact::default() }];
        let mut checker = Checker::default();
        check(&mut checker, &Task { artifacts, ..Task::default() });
        checker.finish().errors.concat()
    }

    #[test]
    fn a_getter_that_is_lacking_is_refused_by_name() {
        for (source, name) in [
            ("s3::https://example.com/a", "\"s3\""),
            ("bucket.s3-eu-west-1.amazonaws.com/a", "\"s3\""),
            ("gcs::https://example.com/a", "\"gcs\""),
            ("hg::https://example.com/${meta.a}", "\"hg\""),
            ("/a/b", "must begin with"),
        ] {
            assert!(errors(source, None).contains(name), "{source}");
        }
        for source in ["https://s3.amazonaws.com/a", "github.com/a/b", "git@a:b", "${meta.url}"] {
            assert_eq!(errors(source, None), "");
        }
    }

    #[test]
    fn a_checksum_has_the_length_of_its_kind() {
        let digits = "0".repeat(32);
        assert_eq!(errors("http://a/b", Some(&format!("md5:{digits}"))), "");
        assert!(errors("http://a/b", Some(&format!("sha1:{digits}"))).contains("checksum"));
    }
}
