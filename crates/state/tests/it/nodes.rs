use decamp_model::{Deadline, DrainOrigin, DrainSpec, SecretDigest, Strategy};
use decamp_state::{Command, Refusal};

use crate::fixture::*;

fn drain(origin: DrainOrigin) -> Command {
    let spec = DrainSpec { deadline: Deadline::Never, ignore_system_jobs: false };
    let (meta, strategy) = (Default::default(), Strategy::Safe);
    Command::SetDrain { node: node(1), spec, origin, meta, strategy }
}

#[test]
fn only_the_holder_of_a_nodes_secret_can_register_as_it() {
    let (secret, profile) = (SecretDigest([1; 4]), Default::default());
    let stranger = Command::RegisterNode { node: node(1), secret, profile, leaving: false };
    assert_eq!(Fixture::new().run(stranger), Err(Refusal::WrongSecret));
}

#[test]
fn a_nodes_return_undoes_its_own_drain_and_never_an_operators() {
    use DrainOrigin::{Operator, Shutdown};

    for (origins, eligible) in
        [(&[Shutdown][..], true), (&[Operator, Shutdown], false), (&[Shutdown, Operator], false)]
    {
        let mut it = Fixture::new();
        for &origin in origins {
            it.run(drain(origin)).unwrap();
        }
        it.run(greeting(1, true)).unwrap();
        assert!(it.state.node(node(1)).unwrap().drain.is_some(), "a reconnection is no return");

        it.run(greeting(1, false)).unwrap();
        let node = it.state.node(node(1)).unwrap();
        assert_eq!((node.is_eligible(), node.drain.is_none()), (eligible, eligible), "{origins:?}");
    }
}
