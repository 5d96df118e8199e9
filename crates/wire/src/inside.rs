//! What an operator does inside an allocation: its files, commands, signals and restarts.

use std::fs::Metadata;
use std::os::unix::fs::{FileTypeExt, MetadataExt};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use decamp_model::job::Job;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::{Value, json};

use crate::encode::{or_null, rfc3339};

pub fn file(name: &str, metadata: &Metadata, content_type: &str) -> impl Serialize {
    object! {
        Name: name,
        IsDir: metadata.is_dir(),
        Size: metadata.len(),
        FileMode: file_mode(metadata),
        ModTime: rfc3339(metadata.modified().unwrap_or(std::time::UNIX_EPOCH).into()),
        ContentType: content_type,
    }
}

/// As Go writes one: a letter for each special bit, and then the permissions.
fn file_mode(metadata: &Metadata) -> String {
    let (kind, mode) = (metadata.file_type(), metadata.mode());
    let special = [
        (kind.is_dir(), 'd'),
        (kind.is_symlink(), 'L'),
        (kind.is_block_device() || kind.is_char_device(), 'D'),
        (kind.is_fifo(), 'p'),
        (kind.is_socket(), 'S'),
        (mode & 0o4000 != 0, 'u'),
        (mode & 0o2000 != 0, 'g'),
        (kind.is_char_device(), 'c'),
        (mode & 0o1000 != 0, 't'),
    ];
    let mut text: String = special.iter().filter(|it| it.0).map(|it| it.1).collect();
    if text.is_empty() {
        text.push('-');
    }
    let permissions = "rwxrwxrwx".char_indices();
    text.extend(permissions.map(|(at, it)| if mode & (0o400 >> at) != 0 { it } else { '-' }));
    text
}

/// `event` is `deleted` or `truncated`.
pub fn file_event(file: &str, event: &str) -> impl Serialize {
    object! { File: file, FileEvent: format!("file {event}") }
}

pub fn actions(job: &Job) -> impl Serialize {
    let tasks = job.groups.iter().flat_map(|group| group.tasks.iter().map(move |it| (group, it)));
    Vec::from_iter(tasks.flat_map(|(group, task)| {
        task.actions.iter().map(move |action| {
            object! {
                Name: &action.name,
                Command: &action.command,
                Args: or_null(&action.args),
                TaskName: &task.name,
                TaskGroupName: &group.name,
            }
        })
    }))
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Signal {
    pub task: String,
    pub signal: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Restart {
    pub task_name: String,
    pub all_tasks: bool,
}

/// A message from the caller of a command. An empty one is a heartbeat.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ExecInput {
    pub stdin: Option<Stdin>,
    pub tty_size: Option<TtySize>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Stdin {
    #[serde(deserialize_with = "from_base64")]
    pub data: Vec<u8>,
    pub close: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TtySize {
    pub height: u16,
    pub width: u16,
}

fn from_base64<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<u8>, D::Error> {
    let text = Option::<String>::deserialize(input)?.unwrap_or_default();
    BASE64_STANDARD.decode(text).map_err(|_| de::Error::custom("stdin's data is not base64"))
}

/// `stream` is `stdout` or `stderr`.
pub fn exec_output(stream: &str, data: &[u8]) -> Value {
    json!({ stream: { "data": BASE64_STANDARD.encode(data) } })
}

/// The last messages to the caller of a command.
pub fn exec_ending(exit_code: i32) -> [Value; 3] {
    [
        json!({ "stdout": { "close": true } }),
        json!({ "stderr": { "close": true } }),
        json!({ "exited": true, "result": { "exit_code": exit_code } }),
    ]
}
