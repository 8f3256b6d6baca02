//! Clients on real servers under seeded random faults, with every reply checked.
//!
//! `IDGEN_SEED=n` picks the faults, and `IDGEN_SOAK_SECONDS=n` makes each campaign go on that long.

use std::time::{Duration, Instant};
use std::{env, fs};

use tempfile::TempDir;

use crate::harness::{
    Backend, Client, Database, LISTED_KEY, Load, Proxy, Server, copy_directory, create_every_kind,
    wait_until,
};

const ROUNDS: usize = 10;
const FAULTS_IN_A_ROUND: usize = 3;

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill,
    Restart,
    Promote,
    Failover,
    CutLink,
    DropLink,
    Flush,
    Save,
    BackUp,
    Restore,
    /// Deletes the ledger file. The server keeps only its RDB, if there is one.
    Wipe,
    CrashDatabase,
}

/// `CrashDatabase` comes last, so that a campaign with local ledgers can leave it out.
const FAULTS: [Fault; 12] = {
    use Fault::*;
    [
        Kill,
        Restart,
        Promote,
        Failover,
        CutLink,
        DropLink,
        Flush,
        Save,
        BackUp,
        Restore,
        Wipe,
        CrashDatabase,
    ]
};

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Primary,
    Replica,
}

struct Campaign {
    servers: [Server; 2],
    /// The link through which each server's replica reaches it.
    links: [Proxy; 2],
    roles: [Role; 2],
    config: String,
    database: Option<Database>,
    backup: Option<TempDir>,
}

impl Campaign {
    fn start(database: Option<Database>) -> Self {
        let ledger = database.as_ref().map_or(String::new(), Database::config);
        let servers = [(); 2].map(|()| {
            Server::start(&format!(
                "{ledger}\nidgen.timeout-ms 200\nshutdown-timeout 0\nidgen.incr-prefixes {LISTED_KEY}"
            ))
        });
        let mut campaign = Self {
            links: servers.each_ref().map(|server| Proxy::to(server.port)),
            config: servers[0].config.clone(),
            roles: [Role::Primary; 2],
            servers,
            database,
            backup: None,
        };
        campaign.heal(0);
        create_every_kind(&mut campaign.servers[0].client());
        campaign
    }

    fn set_role(&mut self, index: usize, role: Role) {
        let replicaof = match role {
            Role::Primary => "replicaof no one".to_owned(),
            Role::Replica => format!("replicaof 127.0.0.1 {}", self.links[1 - index].port),
        };
        wait_until("the server is not loading", || {
            self.servers[index].client().try_run(&replicaof).is_ok()
        });
        self.servers[index].config = format!("{}{replicaof}", self.config);
        self.roles[index] = role;
    }

    fn inflict(&mut self, fault: Fault, index: usize) {
        let server = &mut self.servers[index];
        match fault {
            Fault::Kill => server.crash_and_restart(),
            Fault::Restart => server.restart(),
            Fault::Promote => self.set_role(index, Role::Primary),
            Fault::CutLink => self.links[index].stall(),
            Fault::DropLink => _ = server.client().try_run("CLIENT KILL TYPE replica"),
            Fault::Flush => _ = server.client().try_run("FLUSHALL"),
            // Not `try_run`, which waits until no child process is saving. A stalled link can keep the child of a full
            // sync alive.
            Fault::Save => _ = server.client().call(&[b"SAVE"]),
            Fault::Failover => {
                let primary = self.heal(index);
                self.hand_over(primary);
            }
            Fault::BackUp => {
                server.shut_down();
                copy_directory(
                    server.dir.path(),
                    self.backup.insert(TempDir::new().unwrap()).path(),
                );
                server.launch();
            }
            Fault::Restore => {
                if let Some(backup) = &self.backup {
                    server.kill();
                    fs::remove_file(backup.path().join("log")).ok();
                    copy_directory(backup.path(), server.dir.path());
                    server.launch();
                }
            }
            Fault::Wipe => {
                // A server with a local ledger and no RDB would lose every trace of its IDs, which idgen cannot notice.
                // So wipe such a server only after a SAVE.
                if self.database.is_some()
                    || self.roles[index] == Role::Primary
                        && server.client().call(&[b"SAVE"]).is_ok()
                {
                    server.kill();
                    fs::remove_file(server.path("idgen.ledger")).unwrap();
                    server.launch();
                }
            }
            Fault::CrashDatabase => {
                let database = self.database.as_mut().unwrap();
                database.kill();
                database.launch();
            }
        }
    }

    /// Restores the links, and makes one server a replica of the other. Returns the primary, which is `preferred` if
    /// that server is a primary already.
    fn heal(&mut self, preferred: usize) -> usize {
        let primary = if self.roles[preferred] == Role::Primary {
            preferred
        } else {
            1 - preferred
        };
        self.links.iter().for_each(Proxy::resume);
        self.set_role(1 - primary, Role::Replica);
        self.servers[1 - primary]
            .client()
            .wait_for("master_link_status", "up");
        primary
    }

    /// Runs FAILOVER, and asserts that a primary with the authority to issue passes that authority on.
    fn hand_over(&mut self, primary: usize) {
        let mut client = self.servers[primary].client();
        let has_authority = client.stat("in_doubt") == 0;
        client.wait_for_replica();
        // idgen aborts a FAILOVER if the primary's disk takes longer than `timeout-ms`, which can happen on a busy
        // machine.
        client.run("CONFIG SET idgen.timeout-ms 60000");
        client.fail_over();
        client.run("CONFIG SET idgen.timeout-ms 200");
        assert!(!has_authority || self.servers[1 - primary].client().stat("in_doubt") == 0);
        self.set_role(1 - primary, Role::Primary);
        self.set_role(primary, Role::Replica);
    }

    /// Ends a doubt as the manual says: raises the generators, and resumes. With the SQL ledger, a doubt fails the
    /// test.
    fn recover(&mut self, primary: usize, load: &Load) {
        let mut client = self.servers[primary].client();
        if client.stat("in_doubt") == 0 {
            return;
        }
        assert!(
            self.database.is_none(),
            "{:?}",
            client.try_run("IDGEN.NEXT plain")
        );
        // The highest IDs must include the replies that the former primary has already sent.
        load.wait_for_each_client();
        create_every_kind(&mut client);
        for (name, id) in load.highest_ids() {
            let _ = client.try_run(&format!("IDGEN.CREATE {name} SEQUENCE"));
            client.retry(&format!("IDGEN.ADVANCE {name} {id}"));
        }
        client.retry("IDGEN.RESUME");
    }
}

fn run_campaign(database: Option<Database>) {
    let number_in = |variable| env::var(variable).ok().map(|text| text.parse().unwrap());
    let (seed, seconds) = (
        number_in("IDGEN_SEED").unwrap_or(1),
        number_in("IDGEN_SOAK_SECONDS").unwrap_or(0),
    );
    let ledger = database
        .as_ref()
        .map_or("the local ledger".into(), |database| {
            format!("{:?}", database.backend)
        });
    let faults = &FAULTS[..FAULTS.len() - usize::from(database.is_none())];
    let (mut campaign, mut random) = (Campaign::start(database), fastrand::Rng::with_seed(seed));
    let load = Load::default()
        .with_listed_key()
        .on(&[campaign.servers[0].port])
        .on(&[campaign.servers[1].port]);
    let (end, mut history) = (Instant::now() + Duration::from_secs(seconds), Vec::new());
    while history.len() < ROUNDS * FAULTS_IN_A_ROUND || Instant::now() < end {
        for _ in 0..FAULTS_IN_A_ROUND {
            let (fault, index) = (*random.choice(faults).unwrap(), random.usize(..2));
            history.push(fault);
            campaign.inflict(fault, index);
            load.wait_for_calls(random.usize(..200));
            load.pipeline(
                &mut campaign.servers[index].client(),
                "IDGEN.SEGMENT piped 1",
            );
        }
        let primary = campaign.heal(random.usize(..2));
        campaign.recover(primary, &load);
        let primary = campaign.servers[primary].port;
        load.wait_for_successes(primary);
        let on_a_new_generator = format!("IDGEN.SEGMENT piped{} 1", history.len());
        load.pipeline(&mut Client::connect(primary).unwrap(), &on_a_new_generator);
    }
    let (issued, saves) = (
        load.finish(),
        history
            .iter()
            .filter(|it| matches!(it, Fault::Save | Fault::BackUp))
            .count(),
    );
    println!(
        "The campaign on {ledger} had seed {seed}, {} faults and {} IDs.",
        history.len() - saves,
        issued.ids()
    );
    issued.assert_unique();
}

#[test]
fn no_id_repeats_with_local_ledgers() {
    run_campaign(None);
}

#[test]
fn no_id_repeats_with_postgres() {
    run_campaign(Some(Database::start(Backend::Postgres)));
}

#[test]
fn no_id_repeats_with_mysql() {
    run_campaign(Some(Database::start(Backend::Mysql)));
}
