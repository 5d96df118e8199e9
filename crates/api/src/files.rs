//! The files in an allocation's directory. Paths start from there.

use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;

use crate::allocations::Allocations;
use crate::tasks::Log;
use crate::{Error, QueryOptions, Result, decode};

impl Allocations {
    /// Lists a directory.
    pub async fn list_files(
        &self,
        id: &str,
        path: &str,
        options: &QueryOptions,
    ) -> Result<Vec<FileInfo>> {
        let options = options.clone().param("path", path);
        Ok(self.0.get(&["client", "fs", "ls", id], &options).await?.value)
    }

    /// Describes a file or a directory.
    pub async fn stat_file(
        &self,
        id: &str,
        path: &str,
        options: &QueryOptions,
    ) -> Result<FileInfo> {
        let options = options.clone().param("path", path);
        Ok(self.0.get(&["client", "fs", "stat", id], &options).await?.value)
    }

    /// Reads a whole file.
    pub async fn read_file(&self, id: &str, path: &str, options: &QueryOptions) -> Result<Log> {
        let options = options.clone().param("path", path);
        Log::open(self.0.clone(), &["client", "fs", "cat", id], &options).await
    }

    /// Reads a file from `offset`: to its end, or at most `limit` bytes if that is above 0.
    pub async fn read_file_at(
        &self,
        id: &str,
        path: &str,
        offset: u64,
        limit: u64,
        options: &QueryOptions,
    ) -> Result<Log> {
        let options = options.clone().param("path", path).param("offset", offset.to_string());
        let options = options.param("limit", limit.to_string());
        Log::open(self.0.clone(), &["client", "fs", "readat", id], &options).await
    }

    /// Reads a file from `offset`, and waits for more until it is deleted.
    pub async fn follow_file(
        &self,
        id: &str,
        path: &str,
        offset: u64,
        options: &QueryOptions,
    ) -> Result<FollowedFile> {
        let options = options.clone().param("path", path).param("offset", offset.to_string());
        let client = self.0.clone().with_timeout(Duration::MAX);
        let frames = Log::open(client, &["client", "fs", "stream", id], &options).await?;
        Ok(FollowedFile { frames, unread: Vec::new() })
    }
}

/// A file or a directory.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct FileInfo {
    /// The last part of its path.
    pub name: String,
    /// Whether it is a directory.
    pub is_dir: bool,
    /// Its length in bytes.
    pub size: u64,
    /// Its kind and permissions, such as `-rw-r--r--`.
    pub file_mode: String,
    /// When it was last written.
    #[serde(deserialize_with = "decode::time")]
    pub mod_time: Option<SystemTime>,
    /// A guess at what it holds. Not in lists.
    pub content_type: String,
}

/// A file that is being followed. Dropping it ends the request.
#[derive(Debug)]
pub struct FollowedFile {
    frames: Log,
    unread: Vec<u8>,
}

/// What has happened to a [`FollowedFile`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileChange {
    /// It holds these bytes next.
    Data(Vec<u8>),
    /// Something else, such as `file truncated` or `file deleted`.
    Event(String),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Frame {
    data: Option<String>,
    file_event: Option<String>,
}

impl FollowedFile {
    /// Nothing at the end.
    pub async fn next(&mut self) -> Result<Option<FileChange>> {
        let malformed =
            |reason: String| Error::Malformed { path: "/v1/client/fs/stream".into(), reason };
        loop {
            let mut frames =
                serde_json::Deserializer::from_slice(&self.unread).into_iter::<Frame>();
            let (frame, length) = (frames.next(), frames.byte_offset());
            self.unread.drain(..length);
            match frame {
                Some(Ok(Frame { data: Some(data), .. })) => {
                    let data =
                        BASE64_STANDARD.decode(data).map_err(|it| malformed(it.to_string()))?;
                    return Ok(Some(FileChange::Data(data)));
                }
                Some(Ok(Frame { file_event: Some(event), .. })) => {
                    return Ok(Some(FileChange::Event(event)));
                }
                Some(Ok(_heartbeat)) => {}
                Some(Err(error)) if !error.is_eof() => return Err(malformed(error.to_string())),
                _ => match self.frames.next().await? {
                    Some(piece) => self.unread.extend(piece),
                    None => return Ok(None),
                },
            }
        }
    }
}
