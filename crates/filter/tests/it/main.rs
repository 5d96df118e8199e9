use decamp_filter::{Error, Filter};
use serde_json::json;

fn test(expression: &str) -> Result<bool, Error> {
    let job = json!({
        "ID": "web", "Priority": 50, "Stop": false, "Periodic": null, "Score": -1.5,
        "SubmitTime": 1_700_000_000_000_000_001_u64, "Datacenters": ["a", "b"], "Ports": [80],
        "Meta": {"k": "v", "os.name": "linux", "a/b": "say \"hi\""},
        "TaskGroups": [{"Name": "g", "Tasks": [{"Name": "t"}, {"Name": "u"}]}],
    });
    expression.parse::<Filter>()?.matches(&job)
}

#[test]
fn each_expression_holds_and_its_negation_does_not() {
    for expression in [
        r#"ID == "web" and ID==web and ID == `web` and ID != we"#,
        r#"Priority == 50 and Priority == "50" and Score == -1.5 and Stop == false"#,
        "SubmitTime != 1700000000000000000",
        "a in Datacenters and c not in Datacenters and 80 in Ports",
        "k in Meta and v not in Meta and ID contains eb and ID not contains x",
        r"ID matches `^\w{3}$` and ID not matches x",
        "Periodic is nil and Periodic is empty and Meta is not nil and ID is not empty",
        r#"Meta["os.name"] == linux and "/Meta/a~1b" == "say \"hi\"""#,
        "TaskGroups.0.Name == g and TaskGroups[0].Tasks[1].Name == u",
        "Meta.gone != v and Meta.gone is empty and Periodic.Spec not matches `.*`",
        "ID == web or ID == x and ID == y",
        "not (ID == web or ID == x) or not not Stop == false",
        "any TaskGroups as g { all g.Tasks as t { t.Name != x and g.Name == g and ID == web } }",
        "any Meta as key { key == k } and any Meta as key, value { key == k and value == v }",
        "any Datacenters as i, _ { i == 1 } and not all Datacenters as ID { ID == a }",
        "all Periodic as x { x == 1 } and not any Periodic as x { x is nil }",
    ] {
        assert_eq!(test(expression), Ok(true), "{expression}");
        assert_eq!(test(&format!("not ({expression})")), Ok(false), "{expression}");
    }
}

#[test]
fn a_mistake_is_named() {
    for (expression, cause) in [
        ("((", "column 3: expected a selector"),
        ("ID ==", "expected a value"),
        ("ID = web", "column 4: expected `==`"),
        ("ID == a ID == b", "expected `and`, `or` or the end"),
        (r#"ID matches "\d""#, "unknown escape"),
        ("ID matches `(`", "unclosed group"),
        (r#""web" == ID"#, "where a selector must stand"),
        ("ID == web or id == web", "no selector \"id\"; these records have Datacenters, ID,"),
        ("any Meta as k { k == k } and k == k", "no selector \"k\""),
        ("Priority == high", "Priority is a number, and cannot be compared with \"high\""),
        ("g in TaskGroups", "TaskGroups is a list"),
        ("any ID as c { c == w }", "ID is text"),
    ] {
        let error = test(expression).unwrap_err().to_string();
        assert!(error.starts_with("invalid filter: ") && error.contains(cause), "{error}");
    }
}

#[test]
fn size_depth_and_work_are_bounded() {
    let nested =
        |open: &str, close: &str, n| format!("{}ID == web{}", open.repeat(n), close.repeat(n));
    assert_eq!(test(&nested("(", ")", 32)), Ok(true));
    assert_eq!(test(&nested("ID == x or ", "", 2000)), Ok(true));
    for (expression, limit) in [
        (nested("(", ")", 33), "32 levels"),
        (nested("not ", "", 5000), "32 levels"),
        (nested("ID == x or ", "", 4000), "32768 bytes"),
        (nested("ID matches x or ", "", 33), "32 patterns"),
        (nested("all Datacenters as d {", "}", 30), "100000 steps"),
        ("ID matches `(a{1000}){1000}`".into(), "size limit"),
    ] {
        let error = test(&expression).unwrap_err().to_string();
        assert!(error.contains(limit), "{error}");
    }
}

#[test]
fn any_jumble_of_tokens_is_refused_or_has_an_opposite() {
    let tokens = Vec::from_iter(
        r#"ID Meta Meta.k Ports[0] "/ID" == != in is nil not and or ( ) any as { } " ` \ é 1"#
            .split(' '),
    );
    let (mut random, mut valid) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..20_000 {
        let words = (0..random.usize(1..6)).map(|_| tokens[random.usize(..tokens.len())]);
        let expression = Vec::from_iter(words).join(" ");
        if let Ok(verdict) = test(&expression) {
            assert_eq!(test(&format!("not ({expression})")), Ok(!verdict), "{expression}");
            valid += 1;
        }
    }
    assert!(valid > 20, "{valid}");
}
