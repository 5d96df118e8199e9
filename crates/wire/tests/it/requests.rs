use decamp_model::{NodeId, Strategy};
use decamp_state::{Command, Steering};
use decamp_wire::request::{Drain, Eligibility, Invalid, Steer, read};

fn drain(body: &str) -> Result<Command, Invalid> {
    read::<Drain>(body.as_bytes())?.into_command(NodeId::MIN, Strategy::Classic)
}

#[test]
fn a_drain_has_the_strategy_in_its_meta_or_else_the_default() {
    for (meta, expected) in
        [("null", Strategy::Classic), (r#"{"strategy": "safe"}"#, Strategy::Safe)]
    {
        let command = drain(&format!(r#"{{"drainspec": {{}}, "Meta": {meta}}}"#)).unwrap();
        assert!(matches!(command, Command::SetDrain { strategy, .. } if strategy == expected));
    }
}

#[test]
fn a_body_without_a_spec_cancels() {
    for body in ["null", "{}", r#"{"DrainSpec": null}"#] {
        assert!(matches!(drain(body), Ok(Command::CancelDrain { mark_eligible: false, .. })));
    }
}

#[test]
fn a_mistake_is_named() {
    for (body, named) in [
        ("", "empty"),
        ("[]", "expected an object"),
        (r#"{"DrainSpec": {"Deadline": "1h"}}"#, "DrainSpec.Deadline"),
        (r#"{"DrainSpec": {}, "Meta": {"strategy": "fast"}}"#, "safe, surge, classic"),
        (r#"{"NodeID": "another", "DrainSpec": {}}"#, "NodeID"),
    ] {
        let complaint = drain(body).unwrap_err().to_string();
        assert!(complaint.contains(named), "{complaint}");
    }
    let refusal = read::<Eligibility>(b"{}").unwrap().into_command(NodeId::MIN).unwrap_err();
    assert!(refusal.to_string().starts_with("invalid scheduling eligibility"));
}

#[test]
fn steering_a_deployment_needs_something_to_steer() {
    let steer = |body: &str| read::<Steer>(body.as_bytes()).unwrap();
    assert_eq!(steer(r#"{"All": true}"#).promotion(), Ok(Steering::Promote(None)));
    assert_eq!(
        steer(r#"{"Groups": ["g"]}"#).promotion(),
        Ok(Steering::Promote(Some(vec!["g".into()])))
    );
    assert!(steer("{}").promotion().is_err() && steer("{}").verdicts().is_err());
    let refusal = steer(r#"{"UnhealthyAllocationIDs": ["0badc0de"]}"#).verdicts().unwrap_err();
    assert!(refusal.to_string().starts_with("UnhealthyAllocationIDs"));
}
