//! Fetches from servers and repositories that each test sets up on loopback.

mod archives;
mod git;
mod http;

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc;

use decamp_artifact::{Error, Limits};
use decamp_model::job::Artifact;

/// An allocation with one task, and a directory that is served over HTTP.
struct Site {
    root: tempfile::TempDir,
    url: String,
    limits: Limits,
    /// The head of each request, in lower case.
    requests: mpsc::Receiver<String>,
}

impl Site {
    /// Besides its files, `/to/URL` redirects, `/cut` ends early, and `/stall` never answers.
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        for name in ["www", "a/task/local"] {
            fs::create_dir_all(root.path().join(name)).unwrap();
        }
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (www, (heard, requests)) = (root.path().join("www"), mpsc::channel());
        std::thread::spawn(move || {
            let mut stalled = Vec::new();
            for mut stream in listener.incoming().map(Result::unwrap) {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head = lines.take_while(|it| !it.is_empty()).collect::<Vec<_>>().join("\n");
                let _ = heard.send(head.to_lowercase());
                let path = head.split([' ', '?']).nth(1).unwrap_or("/");
                let (status, body) = match (path, fs::read(www.join(&path[1..]))) {
                    (_, Ok(body)) => ("200 OK".to_owned(), body),
                    ("/cut", _) => ("200 OK\r\nContent-Length: 10".to_owned(), b"12".to_vec()),
                    _ if path.starts_with("/stall") => {
                        stalled.push(stream);
                        continue;
                    }
                    _ => match path.strip_prefix("/to/") {
                        Some(to) => (format!("302 Found\r\nLocation: http://{to}"), Vec::new()),
                        None => ("404 Not Found".to_owned(), Vec::new()),
                    },
                };
                let head = format!("HTTP/1.1 {status}\r\nConnection: close\r\n\r\n");
                let _ = stream.write_all(&[head.as_bytes(), &body].concat());
            }
        });
        Self { root, url, limits: Limits::default(), requests }
    }

    fn path(&self, path: &str) -> PathBuf {
        self.root.path().join(path)
    }

    /// Runs a script in the directory that is served, and returns what it prints.
    fn sh(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        let output = shell.args(["-ec", script]).current_dir(self.path("www")).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    fn artifact(&self, path: &str) -> Artifact {
        Artifact { source: format!("{}/{path}", self.url), ..Artifact::default() }
    }

    async fn fetch(&self, artifact: &Artifact) -> Result<(), Error> {
        decamp_artifact::fetch_for(
            "",
            artifact,
            &self.path("a/task"),
            &self.path("a"),
            &self.limits,
        )
        .await
    }

    /// Checks that it fails for this cause, and that no file has come or gone.
    async fn refuses(&self, artifact: &Artifact, cause: &str) -> Error {
        let before = self.files("");
        let error = self.fetch(artifact).await.expect_err(&artifact.source);
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!(self.files(""), before, "{error}");
        error
    }

    /// The files beneath a directory of the site, each with its text.
    fn files(&self, directory: &str) -> BTreeMap<String, String> {
        fn walk(root: &Path, directory: &Path, found: &mut BTreeMap<String, String>) {
            for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
                if path.is_dir() && !path.is_symlink() {
                    walk(root, &path, found);
                } else {
                    let name = path.strip_prefix(root).unwrap().display().to_string();
                    found.insert(name, fs::read_to_string(&path).unwrap_or_default());
                }
            }
        }
        let mut found = BTreeMap::new();
        walk(&self.path(directory), &self.path(directory), &mut found);
        found
    }

    fn local(&self, name: &str) -> String {
        fs::read_to_string(self.path("a/task/local").join(name)).unwrap()
    }
}
