use std::os::unix::fs::MetadataExt;

use tar::EntryType::{self, Fifo, Link, Regular, Symlink};

use crate::*;

/// Writes names as they are, which the builder's own setters would refuse.
fn tar_of(entries: &[(EntryType, &str, &str)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for &(kind, path, text) in entries {
        let mut header = tar::Header::new_gnu();
        let (content, target) = if kind == Regular { (text, "") } else { ("", text) };
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
        header.set_entry_type(kind);
        header.set_mode(0o6755);
        header.set_size(content.len() as u64);
        header.set_cksum();
        builder.append(&header, content.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap()
}

impl Site {
    fn serve_tar(&self, entries: &[(EntryType, &str, &str)]) -> Artifact {
        fs::write(self.path("www/a.tar"), tar_of(entries)).unwrap();
        self.artifact("a.tar")
    }
}

fn compressed(extension: &str, bytes: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    match extension {
        "gz" => flate2::write::GzEncoder::new(&mut out, Default::default()).write_all(bytes),
        "bz2" => bzip2::write::BzEncoder::new(&mut out, Default::default()).write_all(bytes),
        "xz" => {
            let mut writer = lzma_rust2::XzWriter::new(&mut out, Default::default()).unwrap();
            writer.write_all(bytes).and_then(|()| writer.finish().map(drop))
        }
        _ => {
            ruzstd::encoding::compress(
                bytes,
                &mut out,
                ruzstd::encoding::CompressionLevel::Fastest,
            );
            Ok(())
        }
    }
    .unwrap();
    out
}

#[tokio::test]
async fn each_compression_is_read_to_its_last_stream_and_damage_is_noticed() {
    let tar = tar_of(&[(Regular, "bin/app", "hi")]);
    for extension in ["gz", "bz2", "xz", "zst"] {
        let site = Site::new();
        let serve = |stem: &str, bytes: &[u8]| {
            fs::write(site.path(&format!("www/{stem}.{extension}")), bytes).unwrap();
            site.artifact(&format!("{stem}.{extension}"))
        };
        let whole = compressed(extension, &tar);
        site.refuses(&serve("a.tar", &whole[..whole.len() - 2]), "cannot unpack").await;
        site.fetch(&serve("a.tar", &whole)).await.unwrap();
        let two = [compressed(extension, b"one "), compressed(extension, b"two")].concat();
        site.fetch(&serve("notes", &two)).await.unwrap();
        assert_eq!([site.local("bin/app"), site.local("notes")], ["hi", "one two"]);
    }
}

#[tokio::test]
async fn a_zip_keeps_its_modes_and_links_but_not_a_way_out() {
    let site = Site::new();
    for name in ["bin/app", "../app"] {
        let mut zip = zip::ZipWriter::new(fs::File::create(site.path("www/a.zip")).unwrap());
        let options = zip::write::SimpleFileOptions::default().unix_permissions(0o750);
        zip.start_file(name, options).unwrap();
        zip.write_all(b"hi").unwrap();
        zip.add_symlink("link", "bin/app", options).unwrap();
        zip.finish().unwrap();
        match name {
            "bin/app" => site.fetch(&site.artifact("a.zip")).await.unwrap(),
            _ => drop(site.refuses(&site.artifact("a.zip"), "outside").await),
        }
    }
    assert_eq!(site.local("link"), "hi");
    assert_eq!(site.path("a/task/local/bin/app").metadata().unwrap().mode() & 0o7777, 0o750);
}

#[tokio::test]
async fn links_that_stay_inside_are_kept_and_setuid_is_not() {
    let site = Site::new();
    let entries = [(Regular, "./d/a", "hi"), (Link, "b", "d/a"), (Symlink, "e/c", "../d/a")];
    for _restart in 0..2 {
        site.fetch(&site.serve_tar(&entries)).await.unwrap();
    }
    assert_eq!([site.local("b"), site.local("e/c")], ["hi", "hi"]);
    assert_eq!(site.path("a/task/local/d/a").metadata().unwrap().mode() & 0o7777, 0o755);
}

#[tokio::test]
async fn an_archive_that_reaches_outside_is_refused_whole() {
    let site = Site::new();
    let absolute = site.path("out").display().to_string();
    for (entries, cause) in [
        (&[(Regular, "../../../out", "x")][..], "outside"),
        (&[(Regular, &absolute, "x")], "outside"),
        (&[(Link, "l", "../download")], "outside"),
        (&[(Symlink, "l", &absolute)], "outside"),
        (&[(Symlink, "l", "../../..")], "outside"),
        (&[(Symlink, "up", "../.."), (Symlink, "l", "up/..")], "outside"),
        (&[(Symlink, "l", "../../.."), (Regular, "l/out", "x")], "symlink"),
        (&[(Symlink, "l", "../../.."), (Symlink, "l/out", "x")], "symlink"),
        (&[(Fifo, "pipe", "")], "no file"),
    ] {
        let artifact = site.serve_tar(&[&[(Regular, "first", "x")], entries].concat());
        assert!(!site.refuses(&artifact, cause).await.is_retriable(), "{entries:?}");
    }
}

#[tokio::test]
async fn directories_that_only_paths_name_are_limited_too() {
    let mut site = Site::new();
    let artifact = site.serve_tar(&[(Regular, "a/b/c/x", "1"), (Regular, "a/b/d/x", "2")]);
    site.limits = Limits { files: 3, ..Limits::default() };
    site.refuses(&artifact, "3 directories").await;
    site.limits.files = 4;
    site.fetch(&artifact).await.unwrap();
}

#[tokio::test]
async fn limits_and_obstacles_leave_nothing_half_done() {
    let mut site = Site::new();
    let artifact =
        site.serve_tar(&[(Regular, "a", "123"), (Regular, "b", "45"), (Regular, "c", "")]);
    site.limits = Limits { files: 2, ..Limits::default() };
    site.refuses(&artifact, "decompression_file_count_limit").await;
    site.limits = Limits { unpacked_bytes: 4, ..Limits::default() };
    site.refuses(&artifact, "decompression_size_limit").await;
    site.limits = Limits { unpacked_bytes: 5, files: 3, ..Limits::default() };
    site.sh("mkdir ../a/task/local/b");
    site.refuses(&artifact, "in the way").await;
    site.sh("rmdir ../a/task/local/b");
    site.fetch(&artifact).await.unwrap();
}

#[tokio::test]
async fn options_choose_the_format_and_the_part() {
    let site = Site::new();
    site.serve_tar(&[(Regular, "app-1.2/bin/app", "hi"), (Regular, "app-1.2/README", "")]);
    site.sh("cp a.tar latest");
    site.refuses(&site.artifact("a.tar//.."), "0 directories").await;
    site.refuses(&Artifact { mode: "file".into(), ..site.artifact("a.tar") }, "single").await;
    site.fetch(&site.artifact("latest//app-*/bin?archive=tar")).await.unwrap();
    site.fetch(&site.artifact("a.tar?archive=false")).await.unwrap();
    assert_eq!(site.files("a/task/local").into_keys().collect::<Vec<_>>(), ["a.tar", "app"]);
}
