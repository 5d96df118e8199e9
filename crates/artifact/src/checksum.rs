//! The `checksum` option: `KIND:HEX`, bare hex digits, or `file:URL`.

use sha2::digest::DynDigest;
use url::Url;

use crate::error::{Error, Result};

/// Each with the number of its hex digits, which tells them apart.
const KINDS: [(&str, usize); 4] = [("md5", 32), ("sha1", 40), ("sha256", 64), ("sha512", 128)];

#[derive(Clone)]
pub(crate) enum Wanted {
    Given(Checksum),
    ListedAt(Box<Url>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Checksum {
    kind: &'static str,
    hex: String,
}

impl Wanted {
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        let (kind, value) = text.split_once(':').unwrap_or(("", text));
        let wanted = match kind {
            "file" => Url::parse(value).ok().map(|url| Self::ListedAt(Box::new(url))),
            _ => {
                Checksum::of(value).filter(|it| kind.is_empty() || it.kind == kind).map(Self::Given)
            }
        };
        wanted.ok_or_else(|| {
            Error::lasting("the checksum is not an md5, sha1, sha256 or sha512 in hex, or file:URL")
        })
    }
}

impl Checksum {
    fn of(hex: &str) -> Option<Self> {
        let (kind, _) = KINDS.into_iter().find(|(_, digits)| *digits == hex.len())?;
        hex.bytes().all(|c| c.is_ascii_hexdigit()).then(|| Self { kind, hex: hex.to_lowercase() })
    }

    /// Finds a file's line in what `sha256sum` and its kin print, with `--tag` or without.
    pub fn listed(list: &str, name: &str) -> Result<Self> {
        let entry = |line: &str| {
            let line = line.trim();
            let (file, hex) = match line.split_once(") = ") {
                Some((tagged, hex)) => (tagged.split_once(" (")?.1, hex),
                None => line.split_once([' ', '\t']).map_or(("", line), |(hex, file)| (file, hex)),
            };
            let file = file.trim_start_matches([' ', '*']).rsplit('/').next()?;
            Self::of(hex).filter(|_| matches!(file, "" | "-") || file == name)
        };
        let missing = || Error::passing(format_args!("the checksum file has no line for {name:?}"));
        list.lines().find_map(entry).ok_or_else(missing)
    }

    pub fn hasher(&self) -> Box<dyn DynDigest + Send> {
        match self.kind {
            "md5" => Box::new(md5::Md5::default()),
            "sha1" => Box::new(sha1::Sha1::default()),
            "sha256" => Box::new(sha2::Sha256::default()),
            _ => Box::new(sha2::Sha512::default()),
        }
    }

    pub fn verify(&self, digest: &[u8]) -> Result<()> {
        let Self { kind, hex } = self;
        match digest.iter().map(|byte| format!("{byte:02x}")).collect::<String>() {
            found if found == *hex => Ok(()),
            found => Err(Error::passing(format_args!(
                "checksums did not match: expected {kind}:{hex}, got {found}"
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_read_in_each_usual_style() {
        let (ours, other) = ("a".repeat(64), "b".repeat(64));
        for list in [
            format!("{other}  other\n{ours} *./dist/app\n"),
            format!("SHA256 (other) = {other}\r\nSHA256 (app) = {ours}\r\n"),
            format!("{ours}\n"),
        ] {
            assert_eq!(Checksum::listed(&list, "app").ok(), Checksum::of(&ours), "{list}");
        }
        assert!(Checksum::listed(&format!("{other}  other"), "app").is_err());
    }
}
