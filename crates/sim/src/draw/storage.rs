//! Draws a storage provider, its plugin jobs, the jobs that use its volumes, and their misfortunes.

use decamp_model::{AttachStage, Attachment};

use super::{COUNT, Draw, MEMORY, RACK, next_job, words};
use crate::Verdict;
use crate::world::World;

pub(super) const DRAWS: [(Draw, usize); 5] =
    [(new_user, 1), (trouble, 5), (cut_off_a_user, 2), (detach, 2), (reregister, 1)];

const VOLUMES: [&str; 7] = ["a", "b", "shared", "own[0]", "own[1]", "own[2]", "own[3]"];

pub(super) fn set_up(world: &mut World) -> Verdict {
    let dice = &mut world.dice;
    let has_controller = !dice.one_in(4);
    let traits: [(_, &[_]); 3] =
        [(8, &["attaches=false"]), (4, &["stages=false"]), (6, &["max_volumes=2"])];
    let provider = format!("provider controller={has_controller}{}", words(dice, &traits));
    let plugins: &[_] = match dice.roll(..4) {
        _ if !has_controller => &["nodes plugin=node type=system"],
        0 => &["monolith plugin=monolith type=system"],
        1 => &["nodes plugin=node type=system", "controller plugin=controller type=system"],
        2 => &["nodes plugin=node type=system", "controller plugin=controller"],
        _ => &["nodes plugin=node type=system", "controller plugin=controller count=2"],
    };
    world.perform(&provider)?;
    // They need no memory, as nothing makes room for a plugin on a node that is full.
    plugins.iter().try_for_each(|job| world.perform(&format!("job {job} memory=0")))?;
    VOLUMES.iter().try_for_each(|id| world.perform(&format!("volume {id}")))
}

pub(super) fn is_set_up(world: &World) -> bool {
    world.jobs.values().any(|file| file.has("plugin"))
}

/// It may well ask for a volume that another job has.
pub(super) fn new_user(world: &mut World) -> Option<String> {
    const MANY: &str = "volume=shared access=multi-node-multi-writer";
    const ONE: &str = "volume=b access=multi-node-single-writer";

    let dice = &mut world.dice;
    let (count, kind) =
        (dice.among(COUNT), dice.among(&["service", "service", "service", "batch"]));
    let own = match dice.roll(..12) {
        0..4 => format!("type={kind} volume={}", dice.among(&["a", "a", "b"])),
        4..6 => format!("type={kind} volume=own per_alloc {count}"),
        6 | 7 => format!("type={kind} {MANY} {count}"),
        8 => format!("{MANY} {count} canary=1 auto_promote"),
        9 => format!("type={} {MANY}", dice.among(&["system", "system", "sysbatch"])),
        10 => format!("type={kind} {ONE}"),
        _ => format!("type={kind} {ONE} read_only {count}"),
    };
    let any = words(dice, &[(2, MEMORY), (6, RACK), (4, &["update=0", "update=2"])]);
    Some(format!("{} {own}{any}", next_job(world)))
}

fn trouble(world: &mut World) -> Option<String> {
    const AT: &[&str] = &[
        "at=ControllerPublishVolume",
        "at=NodeStageVolume",
        "at=NodePublishVolume",
        "at=NodeUnpublishVolume",
        "at=NodeUnstageVolume",
        "at=ControllerUnpublishVolume",
    ];
    let dice = &mut world.dice;
    Some(match dice.roll(..8) {
        0 => "plugin works".to_owned(),
        1..4 => "plugin flaky".to_owned(),
        _ => {
            let how = dice.among(&["fails", "refuses", "hangs", "loses-replies", "dawdles"]);
            format!("plugin {how} {}", dice.among(AT))
        }
    })
}

fn cut_off_a_user(world: &mut World) -> Option<String> {
    let (_, node) = world.dice.pick(world.provider.mounts.keys())?;
    Some(format!("cut {}", world.clients[node].profile.name))
}

/// To purge a node or detach its volume is to vouch that it is off.
pub(super) fn some_dead_node(world: &mut World) -> Option<String> {
    let dead = world.clients.values().filter(|client| !client.is_on);
    world.dice.pick(dead.map(|client| client.profile.name.to_string()))
}

fn detach(world: &mut World) -> Option<String> {
    let dead = world.clients.iter().filter(|(_, client)| !client.is_on);
    let attached = dead.flat_map(|(&node, _)| world.log.state().attachments_on(node));
    let (volume, attachment) = world.dice.pick(attached)?;
    Some(format!("detach {} on={}", volume.spec.key.id, attachment.provider_node))
}

/// To deregister a volume that was taken from a lost node is to give up its mounts there.
fn reregister(world: &mut World) -> Option<String> {
    let is_taken = |it: &Attachment| it.fenced || it.stage == AttachStage::Detaching;
    let id = world.dice.among(&VOLUMES);
    let volume = world.log.state().volumes(..).find(|volume| volume.spec.key.id == id);
    let may_go = volume.is_some_and(|volume| !volume.attachments.values().any(is_taken));
    Some(format!("{} {id}", if may_go && world.dice.one_in(2) { "deregister" } else { "volume" }))
}
