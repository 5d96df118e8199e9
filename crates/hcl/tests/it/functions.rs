use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use decamp_hcl::Source;
use decamp_hcl::hcl2::{self, Options};

use crate::expressions::{check, text_of};
use crate::json_of;

#[test]
fn times_are_laid_out_and_moved_in_their_own_offset() {
    check(
        r#"
        formatdate("DD MMM YYYY hh:mm ZZZ", "2018-01-02T23:12:01Z") → "02 Jan 2018 23:12 UTC"
        formatdate("EEE D-M-YY h H aa Z ZZZ", "2018-01-02T00:02:01-08:00") → "Tue 2-1-18 0 12 am -08:00 -0800"
        formatdate("Z ZZZZ ZZZZZ 'o''clock' ''", "2018-01-02T00:02:01.5+00:00") → "Z +0000 +00:00 o'clock '"
        timeadd("2017-11-22T00:00:00Z", "10m") → "2017-11-22T00:10:00Z"
        timeadd("2017-11-22T00:00:00Z", "0") → "2017-11-22T00:00:00Z"
        timeadd("2017-11-22T00:00:00.7+02:00", "-1.5h500ms") → "2017-11-21T22:30:00+02:00"
    "#,
    );
}

#[test]
fn numbers_among_strings_become_strings_where_one_type_is_needed() {
    check(
        r#"
        [true ? 1 : "a", true ? 1 : 2, true ? 1 : [][0], true ? 1 : null] → ["1",1,1,1]
        [true ? ["-p", 80] : [], true ? ["-p", 80] : ["-q", 81]] → [["-p","80"],["-p",80]]
        true ? { a = 1, b = "x" } : {} → {"a":"1","b":"x"}
        [distinct([1, "1"]), convert([1, "a"], list(any))] → [["1"],["1","a"]]
        [dirname("a/b/../c/d"), dirname("/a"), dirname("a"), dirname("../../a")] → ["a/c","/",".","../.."]
    "#,
    );
}

#[test]
fn bcrypt_makes_a_hash_that_verifies() {
    let hash = text_of("bcrypt(\"secret\", 4)");
    assert!(hash.starts_with("$2a$04$"), "{hash}");
    assert!(bcrypt::verify("secret", &hash).unwrap());
}

#[test]
fn rsadecrypt_reads_both_forms_of_key() {
    // A key that was made for this test, and what `openssl pkeyutl -encrypt` made of "hello".
    const KEY: &str = "\
MIICeAIBADANBgkqhkiG9w0BAQEFAASCAmIwggJeAgEAAoGBAKWJ1OvYnVfUDYyY\
p8UnxhsnIN+7tL1ZKn0Qm0fey/rSysTLzV2e19Kd4kX0p6IIJETjVEylpHKEfsJD\
suC9D8xLcFAYVLOm4PuR4Wjm/SfMbL+vil4J0kMX9g00PDfwtbgLtrfIyztGaqHy\
UL3Tgw12k0PyA95zd3EfoAoIYLslAgMBAAECgYBFDWvePevUmUZVodBKM7810Gqs\
KZbJbYqFxQmhP1UDei7PTNyL8xjAaM/csqPCuXa3rcSafHZOtupRiv/xM6yEtdFL\
cgXQh6kkkJRQ3vvvYQR5rjZi/eDPxRqlTLOwdjA55KDGD7p+d8OjIK0VJUjxCHTg\
A9RLsTpX/gV/t96g+QJBANuLOTz4QjbylO4iwN5nXxhC3GhnHvQvzXJpxX8Q6h8D\
zlHcVMR75OKu12MfdYJ9DxwtAmSIV0ekMKAp2xkWbZ8CQQDBBthPX1dCevAEDqan\
eGB4fvcC4+7K/A9e/mhp7W7NGZyrPRRfAcMbLab45O2SzBA0/9zmKLvXGNq5SAUe\
sFi7AkEAwycu6hOESHO6DzS1XP1mepp0chm4Wjdj2KBM/nZ6prcrX3kLoNzAyP/C\
VkpQmn2wQMuBpPvNGdHJp5WNPO/C4QJBAJazH2Ioj1nJ3WVtgtMw+jBY/8Rz69Ty\
IZYKjb5VrrHWEyjl0Oez2n13kOq04H5Bb03RjMbsemqebvVEsyqYh00CQQCQbhOy\
rTqQ6TknyH2pE7o/sAdrql+/7hg4hKLa8j5Nslk8btnCauMIe84b+grIX3BHUjvU\
aHiWls33gS4t5Q8t";
    const SEALED: &str = "\
dcJALCHZMqBsjhnsUtx8c9Bsm4SiZbhL+d6GPApbzSiGtYAtofBsnDUTu/m3H7M6\
z1/NXQJ/gdzFCNF1+tQUhTzrqaB4r0wmUsYmg7U5XEF7eynQ3gtSd0fHiFJFilq1\
VviTggkA3ru5CZgfMsMyqzbJd0lRkEIZGw2EzDXUow8=";
    let call = |sealed: &str, kind: &str, key: &str| {
        format!(r#"rsadecrypt("{sealed}", "-----BEGIN {kind}-----\n{key}\n-----END {kind}-----")"#)
    };
    // PKCS #8 is PKCS #1 after a header of 26 bytes.
    let bare = BASE64.encode(&BASE64.decode(KEY).unwrap()[26..]);
    assert_eq!(text_of(&call(SEALED, "PRIVATE KEY", KEY)), "hello");
    assert_eq!(text_of(&call(SEALED, "RSA PRIVATE KEY", &bare)), "hello");
    assert_eq!(text_of(&format!("can({})", call(&SEALED[4..], "PRIVATE KEY", KEY))), "false");
}

#[test]
fn fileset_matches_as_nomad_does() {
    let home = tempfile::tempdir().unwrap();
    std::fs::create_dir_all(home.path().join("d/sub")).unwrap();
    for name in ["d/a.txt", "d/c.md", "d/.h.txt", "d/sub/b.txt"] {
        std::fs::write(home.path().join(name), "").unwrap();
    }
    let options = Options { base_dir: Some(home.path().into()), ..Options::default() };
    for (expression, expected) in [
        (r#"fileset("d", "*.txt")"#, r#"[".h.txt","a.txt"]"#),
        (r#"fileset("d", "**.txt")"#, r#"[".h.txt","a.txt"]"#),
        (r#"fileset("d", "**")"#, r#"[".h.txt","a.txt","c.md","sub/b.txt"]"#),
        (r#"fileset(".", "d/**/*.txt")"#, r#"["d/.h.txt","d/a.txt","d/sub/b.txt"]"#),
        (r#"fileset("d", "{a,c}.*")"#, r#"["a.txt","c.md"]"#),
        (r#"fileset("d", "[a-b].tx?")"#, r#"["a.txt"]"#),
        (r#"fileset("d", "[^a].*")"#, r#"["c.md"]"#),
        (r#"fileset("d/sub", "../*.md")"#, r#"["../c.md"]"#),
        (r#"fileset("nope", "*")"#, "[]"),
        (r#"[for key, _ in fileset("d", "*.md") : key]"#, r#"["c.md"]"#),
    ] {
        let body = hcl2::evaluate(&Source::new("job.hcl", format!("v = {expression}")), &options);
        assert_eq!(json_of(&body.unwrap()), expected, "{expression}");
    }
}
