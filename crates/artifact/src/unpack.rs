//! Turns a download into a tree of files.
//!
//! Invariant: symlinks are made last, and never beneath one another, so nothing is written through
//! one. Where they point is for [`crate::inspect`] to judge.

use std::cell::Cell;
use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};
use tar::EntryType;

use crate::error::{Error, Result};
use crate::inspect::{Budget, DEEPEST};
use crate::source::Http;

/// Enough for `xz -9`. The zstd decoder has the same bound by itself.
const DECODER_MEMORY_KB: u32 = 128 * 1024;
const LONGEST_LINK: u64 = 4096;
/// The tar reader holds an entry's extended headers in memory, however long they claim to be.
const LONGEST_HEADERS: u64 = 1 << 20;
/// Likewise, the zip reader holds the whole index before any entry can be counted.
const LONGEST_INDEX: u64 = 64 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Plain,
    Compressed(Codec),
    Tar(Option<Codec>),
    Zip,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Codec {
    Gzip,
    Bzip2,
    Xz,
    Zstd,
}

/// An extension comes before those that it ends in.
const EXTENSIONS: [(&str, Format); 14] = [
    ("tar.gz", Format::Tar(Some(Codec::Gzip))),
    ("tgz", Format::Tar(Some(Codec::Gzip))),
    ("tar.bz2", Format::Tar(Some(Codec::Bzip2))),
    ("tbz2", Format::Tar(Some(Codec::Bzip2))),
    ("tar.xz", Format::Tar(Some(Codec::Xz))),
    ("txz", Format::Tar(Some(Codec::Xz))),
    ("tar.zst", Format::Tar(Some(Codec::Zstd))),
    ("tzst", Format::Tar(Some(Codec::Zstd))),
    ("tar", Format::Tar(None)),
    ("zip", Format::Zip),
    ("gz", Format::Compressed(Codec::Gzip)),
    ("bz2", Format::Compressed(Codec::Bzip2)),
    ("xz", Format::Compressed(Codec::Xz)),
    ("zst", Format::Compressed(Codec::Zstd)),
];

impl Format {
    pub fn named(name: &str) -> Option<Self> {
        EXTENSIONS.iter().find(|(extension, _)| *extension == name).map(|(_, format)| *format)
    }

    /// Also returns the name without the extension.
    pub fn of_file(name: &str) -> (Self, &str) {
        let fitting = EXTENSIONS.iter().find_map(|(extension, format)| {
            Some((*format, name.strip_suffix(extension)?.strip_suffix('.')?))
        });
        fitting.unwrap_or((Self::Plain, name))
    }

    pub fn is_archive(self) -> bool {
        matches!(self, Self::Tar(_) | Self::Zip)
    }
}

pub(crate) fn unpack(
    source: &Http,
    download: &Path,
    root: &Path,
    budget: &mut Budget,
) -> Result<()> {
    fs::create_dir(root)?;
    let file = BufReader::new(File::open(download)?);
    let mut tree = Tree { root, budget, symlinks: Vec::new() };
    match source.format {
        Format::Plain => {
            fs::set_permissions(download, Permissions::from_mode(0o644))?;
            fs::rename(download, root.join(&source.name))?;
        }
        Format::Compressed(codec) => {
            tree.file(source.name.as_ref(), 0o644, &mut decoder(Some(codec), file)).map(drop)?;
        }
        Format::Tar(codec) => untar(decoder(codec, file), &mut tree)?,
        Format::Zip => unzip(file, &mut tree)?,
    }
    tree.finish()
}

fn decoder(codec: Option<Codec>, file: BufReader<File>) -> Box<dyn Read> {
    match codec {
        None => Box::new(file),
        Some(Codec::Gzip) => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        Some(Codec::Bzip2) => Box::new(bzip2::bufread::MultiBzDecoder::new(file)),
        Some(Codec::Xz) => {
            Box::new(lzma_rust2::XzReader::new_mem_limit(file, true, DECODER_MEMORY_KB))
        }
        Some(Codec::Zstd) => Box::new(Zstd { file, frame: FrameDecoder::new() }),
    }
}

/// Reads every frame of a file, where the crate's own reader stops after the first.
struct Zstd {
    file: BufReader<File>,
    frame: FrameDecoder,
}

impl Read for Zstd {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.frame.can_collect() == 0 {
            if !self.frame.is_finished() {
                let one_block = BlockDecodingStrategy::UptoBlocks(1);
                self.frame.decode_blocks(&mut self.file, one_block).map_err(io::Error::other)?;
                continue;
            }
            let stated = self.frame.get_checksum_from_data();
            if stated.is_some() && stated != self.frame.get_calculated_checksum() {
                return Err(io::Error::other("a zstd frame does not match its checksum"));
            }
            if self.file.fill_buf()?.is_empty() {
                return Ok(0);
            }
            match self.frame.reset(&mut self.file) {
                Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                    length,
                    ..
                })) => self.file.seek_relative(length.into())?,
                other => other.map_err(io::Error::other)?,
            }
        }
        self.frame.read(buffer)
    }
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::passing(format_args!("cannot unpack it: {cause}"))
}

/// Fails once it has yielded what it is allowed.
struct Rationed<'a, R>(R, &'a Cell<u64>);

impl<R: Seek> Seek for Rationed<'_, R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.0.seek(to)
    }

    fn stream_position(&mut self) -> io::Result<u64> {
        self.0.stream_position()
    }
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        let left = self.1.get().checked_sub(count as u64);
        let spent = || {
            io::Error::other("its headers are over the limit: 1 MiB each in a tar, 64 MiB in a zip")
        };
        self.1.set(left.ok_or_else(spent)?);
        Ok(count)
    }
}

fn untar(stream: Box<dyn Read>, tree: &mut Tree<'_>) -> Result<()> {
    let allowed = LONGEST_HEADERS.into();
    let mut archive = tar::Archive::new(Rationed(stream, &allowed));
    for entry in archive.entries().map_err(damaged)? {
        let mut entry = entry.map_err(damaged)?;
        let path = entry.path().map_err(damaged)?.into_owned();
        let target = entry.link_name().map_err(damaged)?.unwrap_or_default().into_owned();
        match entry.header().entry_type() {
            EntryType::Directory => tree.directory(&path)?,
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                allowed.set(u64::MAX);
                let file = tree.file(&path, entry.header().mode().unwrap_or(0o644), &mut entry)?;
                let age = entry.header().mtime().ok().map(Duration::from_secs);
                if let Some(time) = age.and_then(|age| SystemTime::UNIX_EPOCH.checked_add(age)) {
                    file.set_modified(time)?;
                }
            }
            EntryType::Symlink => tree.symlink(&path, target)?,
            EntryType::Link => tree.hard_link(&path, &target)?,
            EntryType::XGlobalHeader => tree.budget.count_entry()?,
            _ => return Err(Error::lasting(format!("{path:?} is no file, directory or link"))),
        }
        allowed.set(LONGEST_HEADERS);
    }
    // A decoder compares its checksum only at the end of its stream.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map(drop).map_err(damaged)
}

fn unzip(file: BufReader<File>, tree: &mut Tree<'_>) -> Result<()> {
    let allowed = LONGEST_INDEX.into();
    let mut archive = zip::ZipArchive::new(Rationed(file, &allowed)).map_err(damaged)?;
    allowed.set(u64::MAX);
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index).map_err(damaged)?;
        let path = PathBuf::from(&*entry.name().map_err(damaged)?);
        if entry.is_dir() {
            tree.directory(&path)?;
        } else if entry.is_symlink() {
            let target = io::read_to_string(entry.take(LONGEST_LINK)).map_err(damaged)?;
            tree.symlink(&path, target.into())?;
        } else {
            tree.file(&path, entry.unix_mode().unwrap_or(0o644), &mut entry)?;
        }
    }
    Ok(())
}

struct Tree<'a> {
    root: &'a Path,
    budget: &'a mut Budget,
    /// Each with its target.
    symlinks: Vec<(PathBuf, PathBuf)>,
}

impl Tree<'_> {
    fn place(&self, path: &Path) -> Result<PathBuf> {
        if path.components().any(|part| !matches!(part, Component::Normal(_) | Component::CurDir)) {
            return Err(Error::lasting(format_args!("{path:?} is outside of its archive")));
        }
        if path.components().count() > DEEPEST {
            return Err(Error::lasting(format_args!("a path is over {DEEPEST} levels deep")));
        }
        Ok(self.root.join(path).components().collect())
    }

    /// Counts an entry and makes its directory. A later entry replaces an earlier one.
    fn admit(&mut self, path: &Path) -> Result<PathBuf> {
        self.budget.count_entry()?;
        let place = self.place(path)?;
        self.budget
            .count_implied(place.ancestors().skip(1).take_while(|it| !it.exists()).count())?;
        fs::create_dir_all(place.parent().unwrap_or(self.root))?;
        if place.is_file() {
            fs::remove_file(&place)?;
        }
        Ok(place)
    }

    fn directory(&mut self, path: &Path) -> Result<()> {
        Ok(fs::create_dir_all(self.admit(path)?)?)
    }

    fn file(&mut self, path: &Path, mode: u32, content: &mut dyn Read) -> Result<File> {
        let mut file = File::create_new(self.admit(path)?)?;
        file.set_permissions(Permissions::from_mode(mode & 0o777 | 0o400))?;
        let mut buffer = vec![0; 64 * 1024];
        loop {
            let count = content.read(&mut buffer).map_err(damaged)?;
            if count == 0 {
                return Ok(file);
            }
            self.budget.count_bytes(count as u64)?;
            file.write_all(&buffer[..count])?;
        }
    }

    fn hard_link(&mut self, path: &Path, target: &Path) -> Result<()> {
        fs::hard_link(self.place(target)?, self.admit(path)?)
            .map_err(|error| damaged(format_args!("the link {path:?} to {target:?}: {error}")))
    }

    fn symlink(&mut self, path: &Path, target: PathBuf) -> Result<()> {
        if target.as_os_str().len() as u64 >= LONGEST_LINK {
            return Err(Error::lasting(format_args!("the target of {path:?} is too long")));
        }
        let place = self.admit(path)?;
        self.symlinks.push((place, target));
        Ok(())
    }

    /// Every link's directory is real by now, so a link that another lies beneath cannot be made.
    fn finish(self) -> Result<()> {
        self.symlinks.iter().try_for_each(|(place, target)| {
            symlink(target, place).map_err(|error| {
                let path = place.strip_prefix(self.root).unwrap_or(place);
                Error::lasting(format_args!("cannot make the symlink {path:?}: {error}"))
            })
        })
    }
}
