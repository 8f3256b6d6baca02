//! A replica with idgen takes over from a primary without idgen.

use super::clients::{Verb, issue};
use super::keyspace::SimKeyCommand;
use super::machine::Directory;
use super::replication::StreamCommand;
use super::world::World;
use crate::engine::LoadSource;
use crate::engine::testing::Doubt;
use crate::stored::name::Name;

const REPLICA: usize = 1;
const LAST_OF_PRIMARY: i64 = 41_000;

#[test]
fn a_promoted_replica_goes_on_above_a_primary_that_had_no_idgen() {
    // The seeds cover each kind of ledger, with and without `on-lost-ledger hold`.
    for seed in 0..72 {
        let mut world = World::new(seed);
        let name = Name::new(2, b"listed");
        // The replica gets an empty disk and, if it has a URL, a database with no table. Its primary sends only Redis's
        // own commands.
        let config = &mut world.nodes[REPLICA].machine.config;
        config.url = config.url.map(|_| 1);
        let must_resume = config.url.is_none() || config.settings.holds_first_start;
        world.start(REPLICA, Directory::default());
        // Only a replica that waits for IDGEN.RESUME SKIP can make up for increments that it has missed.
        let missed = if must_resume {
            world.random.i64(0..500)
        } else {
            0
        };
        let replica = &mut world.nodes[REPLICA];
        replica.apply(
            &StreamCommand::Keys(SimKeyCommand::Set(name.clone(), LAST_OF_PRIMARY - missed)),
            LoadSource::Primary,
        );
        replica.machine.run_thread(usize::MAX);
        replica.turn();
        assert_eq!(replica.failover(), "unprotected");

        replica.replicaof_no_one();
        if world.random.bool() {
            world.nodes[REPLICA].save();
            (0..world.random.u32(..20)).for_each(|_| world.run_background(REPLICA));
            world.nodes[REPLICA].machine.disk.commit();
            world.restart(REPLICA);
        }
        world.settle();
        let doubt = world.nodes[REPLICA].access().doubt();
        assert_eq!(
            matches!(doubt, Some(Doubt::Promoted | Doubt::NothingFound)),
            must_resume,
            "seed {seed}: {doubt:?}"
        );
        if must_resume {
            let call = world.nodes[REPLICA].resume(500);
            world.wait_for_reply(REPLICA, call).unwrap();
        }
        world.settle_slowly();
        world.nodes[REPLICA].run_key_command(SimKeyCommand::FlushAll);
        world
            .complete(REPLICA, &name, issue(&name, 1, Verb::Segment))
            .unwrap();
        world.record_replies();
        assert!(
            world.checker.highest_number(&name) > LAST_OF_PRIMARY as u64,
            "seed {seed}"
        );
    }
}
