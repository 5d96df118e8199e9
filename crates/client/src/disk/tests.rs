use std::os::unix::fs::{MetadataExt, symlink};

use tar::{Builder, EntryType, Header};

use super::*;

fn built(parent: &Path) -> AllocDir {
    let dir = AllocDir::new(parent, AllocId::random());
    dir.build("t").unwrap();
    dir
}

fn packed(dir: &AllocDir) -> Vec<u8> {
    let mut archive = Vec::new();
    Disk::open(dir.root()).unwrap().pack(&mut archive).unwrap();
    archive
}

#[test]
fn a_copy_keeps_files_and_links_and_nothing_from_outside_the_disk() {
    let home = tempfile::tempdir().unwrap();
    let (old, new) = (built(home.path()), built(home.path()));
    let name = "n".repeat(200);
    fs::write(old.local("t").join(&name), "kept").unwrap();
    fs::set_permissions(old.local("t").join(&name), Permissions::from_mode(0o640)).unwrap();
    fs::hard_link(old.local("t").join(&name), old.logs().join("same")).unwrap();
    symlink("..//secrets/./key", old.local("t").join("link")).unwrap();
    nix::unistd::mkfifo(&old.local("t").join("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    fs::write(old.secrets("t").join("key"), "secret").unwrap();
    fs::remove_dir(old.shared().join("data")).unwrap();
    symlink(old.secrets("t"), old.shared().join("data")).unwrap();

    assert_eq!(install(&*packed(&old), &new, &["t".into()]).unwrap(), 4);

    let meta = |dir: &AllocDir| dir.local("t").join(&name).metadata().unwrap();
    assert_eq!((meta(&new).mode() & 0o777, meta(&new).nlink()), (0o640, 2));
    assert_eq!(meta(&new).mtime(), meta(&old).mtime());
    let target = fs::read_link(new.local("t").join("link")).unwrap();
    assert_eq!(target.as_os_str(), "..//secrets/./key");
    let count = |dir| fs::read_dir(dir).unwrap().count();
    assert_eq!([new.local("t"), new.secrets("t"), new.shared().join("data")].map(count), [2, 0, 0]);
}

#[test]
fn a_stream_that_is_cut_anywhere_leaves_nothing() {
    let home = tempfile::tempdir().unwrap();
    let (old, new) = (built(home.path()), built(home.path()));
    fs::write(old.local("t").join("file"), [1; 1000]).unwrap();
    let archive = packed(&old);
    for length in (0..=archive.len() - 1024).step_by(256) {
        install(&archive[..length], &new, &["t".into()]).unwrap_err();
        assert!(!new.local("t").join("file").exists() && !new.incoming().root().exists());
    }
}

#[test]
fn an_archive_cannot_write_through_its_own_symlink() {
    let (home, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let mut archive = Builder::new(Vec::new());
    for (kind, path) in [
        (EntryType::Directory, "t/local"),
        (EntryType::Symlink, "t/local/out"),
        (EntryType::Regular, "t/local/out/file"),
    ] {
        let mut header = Header::new_gnu();
        header.set_metadata(&home.path().metadata().unwrap());
        header.set_entry_type(kind);
        archive.append_link(&mut header, path, outside.path()).unwrap();
    }
    let archive = archive.into_inner().unwrap();
    let error = install(&*archive, &built(home.path()), &["t".into()]).unwrap_err();
    assert!(error.to_string().contains("in no directory of the disk"), "{error}");
    assert_eq!(fs::read_dir(outside.path()).unwrap().count(), 0);
}
