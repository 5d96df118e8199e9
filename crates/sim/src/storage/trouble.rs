//! The ways in which a plugin misbehaves.

use decamp_model::{ClaimVerb, Duration, FaultKind, PluginAnswer, PluginReply};

use super::fault;
use crate::dice::Dice;

const USUAL: Duration = Duration::from_millis(200);
const SLOW: Duration = Duration::from_secs(7);
/// Longer than a node waits.
const HUNG: Duration = Duration::from_secs(125);

#[derive(Clone, Copy)]
pub(crate) enum Symptom {
    /// Perhaps after it has done the work.
    Fails,
    Refuses,
    Hangs,
    LosesReplies,
    Dawdles,
}

#[derive(Default)]
pub(crate) struct Trouble {
    /// Each call has one of these; `None` stands for a call that goes well.
    pub symptoms: Vec<Option<Symptom>>,
    /// The one call that has them, by its name in the CSI specification.
    pub only: Option<String>,
}

/// How one call will go.
pub(crate) struct Course {
    pub length: Duration,
    pub takes_effect: bool,
    pub answer: PluginAnswer,
}

impl Trouble {
    pub fn course(&self, verb: ClaimVerb, dice: &mut Dice) -> Course {
        let applies = self.only.as_ref().is_none_or(|rpc| rpc == verb.rpc());
        let symptom = dice.pick(&self.symptoms).copied().flatten().filter(|_| applies);
        let length = match symptom {
            Some(Symptom::Hangs) => HUNG + dice.about(SLOW),
            Some(Symptom::Dawdles) => dice.about(SLOW),
            _ => dice.about(USUAL),
        };
        let (takes_effect, answer) = match symptom {
            Some(Symptom::Fails) => (dice.mishap(2), fault(FaultKind::Transient, "it failed")),
            Some(Symptom::Refuses) => (false, fault(FaultKind::Permanent, "it is not allowed")),
            Some(Symptom::LosesReplies) => (true, fault(FaultKind::Unknown, "no reply came")),
            Some(Symptom::Hangs | Symptom::Dawdles) | None => (true, Ok(PluginReply::Done)),
        };
        Course { length, takes_effect, answer }
    }
}
