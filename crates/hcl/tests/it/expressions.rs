use crate::{evaluate, json_of};

/// Each line is an expression, `→`, and the JSON of its value.
pub fn check(table: &str) {
    let wrong = table.lines().filter_map(|line| {
        let (expression, expected) = line.trim().split_once(" → ")?;
        let found = evaluate(&format!("v = {expression}"))
            .map_or_else(|error| error.to_string(), |body| json_of(&body));
        (found != expected).then(|| format!("{expression} → {found}"))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
}

pub fn text_of(expression: &str) -> String {
    evaluate(&format!("v = {expression}\n")).unwrap().attributes[0].value.to_text().unwrap()
}

#[test]
fn operators_convert_their_operands() {
    check(
        r#"
        [1 + 2 * 3, 7 / 2, 6 / 2, 7 % 4, -(1 - 3), "3" + 1, 10 - 2 - 3] → [7,3.5,3,3,2,4,5]
        [0.1 + 0.2, 100 * 1.1, 1 / 3 * 3, 9007199254740993 + 0] → [0.3,110,1,9007199254740993]
        [1 == "1", [1] == [1.0], 2 >= 2 && !false, 1 > 2 || "true"] → [false,true,true,true]
        1 < 2 ? "yes" : [][0] → "yes"
    "#,
    );
}

#[test]
fn loops_and_splats_reshape_collections() {
    check(
        r#"
        [for i, x in ["a", "b", "c"] : "${i}${x}" if x != "b"] → ["0a","2c"]
        { for k, v in { a = 1, b = 1 } : v => k... } → {"1":["a","b"]}
        [for k, v in setunion(["b"], ["a"]) : k] → ["a","b"]
        [{ a = [1, 2] }, { a = [3, 4] }][*].a[0] → [1,3]
        [{ a = [1, 2] }, { a = [3, 4] }].*.a[0] → [1,2]
        [null[*], "x"[*], max([1, 5]...)] → [[],["x"],5]
    "#,
    );
}

#[test]
fn unknown_references_stay_as_written() {
    check(
        r#"
        "${attr.kernel.name}/${upper("x")}/${ env["A"] }" → "${attr.kernel.name}/X/${ env[\"A\"] }"
        [node.unique.name, meta["rack"], "$${x}", "${[1]}"] → ["${node.unique.name}","${meta[\"rack\"]}","${x}",[1]]
    "#,
    );
}

#[test]
fn directives_keep_escapes_and_obey_strip_markers() {
    assert_eq!(text_of(r#""%{ for x in [1, 2] }${x}\n%{ endfor }""#), "1\n2\n");
    assert_eq!(text_of(r#""a ${~ 1 ~} b %{ if false }c%{ else ~} d%{ endif }""#), "a1b d");
    assert_eq!(
        text_of("<<E\n%{ for x in [1, 2] ~}\n  \\n${x}\n%{ endfor ~}\n$${y}\nE"),
        "  \\n1\n  \\n2\n${y}\n"
    );
    assert_eq!(
        text_of("<<-E\n    a\n\n      ${1}\n    %{ if true }b\n    c%{ endif }\n  E"),
        "a\n\n  1\nb\nc\n"
    );
    assert_eq!(text_of("<<-E\r\n  a\r\n  E\r"), "a\n");
}

#[test]
fn an_empty_heredoc_ends_at_its_own_marker() {
    let body = evaluate("first = <<E\nE\nv = [<<E\n  E\n, <<E\nx\nE\n]\n").unwrap();
    assert_eq!(json_of(&body), r#"["","x\n"]"#);
}

#[test]
fn functions_give_what_nomad_gives() {
    check(
        r#"
        [title("a_b c-d"), substr("hello", -3, -1), trim("?a!", "!?"), indent(2, "a\nb")] → ["A_b C-D","llo","a","a\n  b"]
        [split(",", ""), split("", "ab"), join("-", [1], ["b"]), strlen("é"), chomp("a\r\n")] → [[""],["a","b"],"1-b",1,"a"]
        regex_replace("a_b é", "(\\w)_(\\w)|\\W", "<$2>") → "<b><><>"
        format("%05.1f %q %v %03d %-3s|%3s|%#x %e %g %[1]v%%", 3.14159, "x", [1], -7, "a", "b", 255, 1234.5, 0.5) → "003.1 \"x\" [1] -07 a  |  b|0xff 1.234500e+03 0.5 3.14159%"
        formatlist("%s:%d", ["a", "b"], 80) → ["a:80","b:80"]
        [flatten([[1], [2, [3]]]), chunklist([1, 2, 3], 2), distinct([2, 1, 2]), compact(["", "a"])] → [[1,2,3],[[1,2],[3]],[2,1],["a"]]
        [element(["p", "q"], 3), index(["a", "b"], 1), coalesce(null, ""), coalescelist([], [1])] → ["q","b","",[1]]
        merge({ a = 1 }, null, zipmap(["b"], [lookup({}, "x", 2)])) → {"a":1,"b":2}
        [setproduct([1, 2], ["a"]), setintersection([1, 2], [2]), convert([2, 1, 2], set(string))] → [[[1,"a"],[2,"a"]],[2],["1","2"]]
        [range(3), range(3, 1), range(0, 1, 0.5), slice([1, 2, 3], 1, 2), sort([10, 9])] → [[0,1,2],[3,2],[0,0.5],[2],["10","9"]]
        [ceil(1.2), floor(-1.2), abs(-1), signum(-3), pow(2, 10), log(1000, 10), parseint("ff", 16)] → [2,-2,1,-1,1024,3,255]
        [try({}.a, [][0], "z"), can(1 / 0), can(1)] → ["z",false,true]
        jsonencode({ b = "<", a = jsondecode("[1.5, null]") }) → "{\"a\":[1.5,null],\"b\":\"\\u003c\"}"
        yamldecode("a: &x {b: [yes, ~, 0x10, '1']}\nc: {<<: *x, d: e}").c → {"b":[true,null,16,"1"],"d":"e"}
        csvdecode("a,b\n1,\"x,\"\"y\"\n") → [{"a":"1","b":"x,\"y"}]
        [base64decode(base64encode("é")), urlencode("a b/é~*"), md5("a")] → ["é","a+b%2F%C3%A9~%2A","0cc175b9c0f1b6a831c399e269772661"]
        uuidv5("dns", "a") → "4f3f2898-69e3-5a0d-820a-c4e87987dbce"
        [cidrhost("10.0.0.9/24", -1), cidrsubnet("fd00::/56", 8, 2), cidrnetmask("10.0.0.0/12")] → ["10.0.0.255","fd00:0:0:2::/64","255.240.0.0"]
        cidrsubnets("10.1.0.0/16", 4, 8, 4) → ["10.1.0.0/20","10.1.16.0/24","10.1.32.0/20"]
        [basename("/a/b.txt"), dirname("/a/b.txt"), dirname("a")] → ["b.txt","/a","."]
    "#,
    );
}

#[test]
fn yaml_is_written_as_nomad_writes_it() {
    let value = r#"{ a = [[1, 2], [], { k = null, l = {} }], c = join(" ", range(32)), d = " a\nb\n", e = "a\n\n", f = "a \nb", g = { h = "x\ny" } }"#;
    let expected = r#""a":
- - 1
  - 2
- []
- "k": null
  "l": {}
"c": "0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28
  29 30 31"
"d": |2
   a
  b
"e": |+
  a

"f": "a \nb"
"g":
  "h": |-
    x
    y
"#;
    assert_eq!(text_of(&format!("yamlencode({value})")), expected);
}

#[test]
fn a_mistake_is_named_on_its_line() {
    for (line, cause) in [
        ("v = = 1", "expected a value"),
        ("v = \"1", "not closed"),
        ("v = <<EOF", "heredoc is never closed"),
        ("\"a.b\" = 1", "cannot be quoted"),
        ("v = \"%{ if true }\"", "never ended"),
        ("first = 2", "set twice"),
        ("v = var.nope", "no variable is declared"),
        ("v = \"${local.nope}\"", "no local is declared"),
        ("v = 5 % 0", "division by zero"),
        ("v = \"a\" + 1", "expected a number"),
        ("v = \"a${null}\"", "found null"),
        ("v = [1][1]", "outside a list"),
        ("v = uper(\"a\")", "did you mean \"upper\""),
        ("v = bcrypt(\"a\", 31)", "over the limit of 14"),
        ("v = formatdate(\"YYY\", timestamp())", "no part of a date"),
        ("v = formatdate(\"YYYY\", \"2018-01-02\")", "expected a time"),
        ("v = timeadd(timestamp(), \"1d\")", "expected a duration"),
        ("v = rsadecrypt(\"AA==\", \"key\")", "not an RSA private key"),
        ("v = fileset(\".\", \"*\")", "cannot be used here"),
        ("v = upper()", "takes 1 argument"),
        ("v = format(\"%s\")", "has no argument"),
        ("v = file(\"Cargo.toml\")", "cannot be used here"),
        ("v = { for x in [1, 1] : x => x }", "twice"),
    ] {
        let error =
            evaluate(&format!("job {{\n  first = 1\n  {line}\n  last = \"z\"\n}}\n")).unwrap_err();
        assert!(error.line() == 3 && error.to_string().contains(cause), "{line}: {error}");
    }
}

#[test]
fn a_diagnostic_points_at_the_mistake() {
    let error =
        evaluate("\u{feff}locals { size = 1 }\r\n\tv = \"é${local.sise}\"\r\n").unwrap_err();
    let expected = r#"job.hcl:2:10: no local is declared with the name "sise"
  2 |  v = "é${local.sise}"
    |          ^^^^^^^^^^
  hint: did you mean "size"?"#;
    assert_eq!(error.to_string(), expected);
}
