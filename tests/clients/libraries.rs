//! Runs real libraries that know nothing of idgen on listed keys, with several threads each, through a series of
//! faults.
//!
//! `make test-libraries` selects its tests by the ending `_none_repeats` of their names.

use std::collections::{BTreeMap, HashSet};
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use tempfile::NamedTempFile;

use crate::harness::{Backend, Database, Proxy, Server, wait_until};
use crate::programs::{Running, java_with_libraries, node_with_libraries, python_with_libraries};

/// The settings that docs/listed-keys.md gives for these libraries.
const SETTINGS: &str = "idgen.incr-prefixes id:\nidgen.incr-keys \"*id:plain :1:id:* bull:*:id\"\n";
const BLOCKS: &str = "RIdGenerator";
/// A label with a slash uses the same counter as the label before the slash, but increments it in another way.
const UPDATES: &str = "RedisAtomicLong/update";
const LABELS: [&str; 9] = [
    "StringRedisTemplate",
    "RedisTemplate",
    "RedisAtomicLong",
    UPDATES,
    "RAtomicLong",
    BLOCKS,
    "Django",
    "django-redis",
    "BullMQ",
];

#[derive(Default)]
struct Tally {
    seen: HashSet<(String, u64)>,
    /// By label.
    ids: BTreeMap<String, usize>,
    errors: BTreeMap<String, usize>,
    /// By counter.
    repeats: BTreeMap<String, usize>,
}

impl Tally {
    fn add(&mut self, line: &str) {
        let Some((label, outcome)) = line.split_once(' ').filter(|it| LABELS.contains(&it.0))
        else {
            return;
        };
        let Ok(id) = outcome.parse() else {
            return *self.errors.entry(label.into()).or_default() += 1;
        };
        *self.ids.entry(label.into()).or_default() += 1;
        let counter = label.split('/').next().unwrap();
        if !self.seen.insert((counter.into(), id)) {
            *self.repeats.entry(counter.into()).or_default() += 1;
        }
    }
}

struct Libraries {
    tally: Arc<Mutex<Tally>>,
    stderr: NamedTempFile,
    _programs: Vec<Running>,
}

impl Drop for Libraries {
    fn drop(&mut self) {
        if thread::panicking() {
            let stderr = fs::read(self.stderr.path()).unwrap_or_default();
            println!("--- the libraries\n{}", String::from_utf8_lossy(&stderr));
        }
    }
}

impl Libraries {
    fn run(programs: Vec<Command>, ports: &[u16]) -> Self {
        let tally = Arc::new(Mutex::new(Tally::default()));
        let stderr = NamedTempFile::new().unwrap();
        let start = |mut command: Command| {
            command.args(ports.iter().map(u16::to_string));
            command.stderr(stderr.as_file().try_clone().unwrap());
            let process = command.stdout(Stdio::piped()).spawn();
            let (mut process, tally) = (Running(process.unwrap()), tally.clone());
            let lines = BufReader::new(process.0.stdout.take().unwrap()).lines();
            thread::spawn(move || {
                lines
                    .map_while(Result::ok)
                    .for_each(|it| tally.lock().unwrap().add(&it))
            });
            process
        };
        Self {
            _programs: programs.into_iter().map(start).collect(),
            tally,
            stderr,
        }
    }

    fn all(port: u16, has_updates: bool) -> Self {
        let programs = vec![
            java_with_libraries(&format!("-Dupdates={has_updates} Libraries")),
            python_with_libraries("tests/clients/libraries/django_caches.py"),
            node_with_libraries("tests/clients/libraries/jobs.mjs"),
        ];
        Self::run(programs, &[port])
    }

    /// Waits for more IDs under each label. Returns the counters that have repeated an ID since the last call.
    fn repeats(&self, labels: &[&str]) -> Vec<String> {
        self.tally.lock().unwrap().ids.clear();
        for &label in labels {
            // RIdGenerator keeps its block size in Redis. Once that key is lost, a block has 5,000 IDs, and each of two
            // clients holds a block. The wait must outlast those blocks.
            let wanted = if label == BLOCKS { 20_000 } else { 30 };
            wait_until(label, || {
                self.tally.lock().unwrap().ids.get(label) >= Some(&wanted)
            });
        }
        std::mem::take(&mut self.tally.lock().unwrap().repeats)
            .into_keys()
            .collect()
    }

    fn wait_for_errors(&self) {
        self.tally.lock().unwrap().errors.clear();
        // RIdGenerator never reports an error, because it retries until it succeeds.
        for label in LABELS.into_iter().filter(|&it| it != BLOCKS) {
            wait_until(label, || {
                self.tally.lock().unwrap().errors.get(label) >= Some(&10)
            });
        }
    }
}

/// Returns each fault with the counters that have repeated an ID after that fault. With no `database`, the servers run
/// without idgen. That run is the control, which shows that each fault can cause repeats.
fn go_through_faults(mut database: Option<Database>) -> Vec<(&'static str, Vec<String>)> {
    let [mut primary, mut replica] = [(); 2].map(|()| match &database {
        Some(database) => Server::start(&format!(
            "{SETTINGS}{}idgen.reserve-seconds 1",
            database.config()
        )),
        None => Server::new("").without_module().started(),
    });
    let (address, link) = (Proxy::to(primary.port), Proxy::to(primary.port));
    // The control runs no updates. An update that reads before a fault and writes after it would SET the lost counter
    // back up, and so hide the repeats.
    let has_updates = database.is_some();
    let mut labels = LABELS.to_vec();
    labels.retain(|&it| has_updates || it != UPDATES);
    let libraries = Libraries::all(address.port, has_updates);
    assert_eq!(libraries.repeats(&labels), [""; 0]);
    let mut found = Vec::new();
    let mut note = |fault| found.push((fault, libraries.repeats(&labels)));

    primary.crash_and_restart();
    note("kill -9");
    primary.client().run("FLUSHALL");
    note("FLUSHALL");
    replica.client().follow(link.port);
    link.stall();
    let while_the_replica_lags = libraries.repeats(&labels);
    assert!(database.is_none() || while_the_replica_lags.is_empty());
    replica.client().run("REPLICAOF NO ONE");
    address.lead_to(replica.port);
    primary.kill();
    note("a failover");
    replica.wipe_and_restart();
    note("an empty server");
    if let Some(database) = &mut database {
        database.kill();
        libraries.wait_for_errors();
        database.launch();
        note("the database's outage");
    }
    found
}

#[test]
fn with_the_sql_ledger_none_repeats() {
    let found = go_through_faults(Some(Database::start(Backend::Postgres)));
    assert!(found.iter().all(|fault| fault.1.is_empty()), "{found:?}");
}

#[test]
fn without_idgen_each_library_repeats_ids_after_each_fault() {
    let found = go_through_faults(None);
    assert!(
        found.iter().all(|fault| fault.1.len() == LABELS.len() - 1),
        "{found:?}"
    );
}

#[test]
fn blocks_from_two_live_primaries_do_not_overlap() {
    let database = Database::start(Backend::Postgres);
    let servers = [(); 2].map(|()| {
        Server::start(&format!(
            "{SETTINGS}{}idgen.reserve-seconds 1",
            database.config()
        ))
    });
    let ports = servers.each_ref().map(|it| it.port);
    let libraries = Libraries::run(vec![java_with_libraries("Libraries")], &ports);
    for _ in 0..3 {
        assert_eq!(libraries.repeats(&[BLOCKS]), [""; 0]);
    }
    assert!(
        servers
            .iter()
            .all(|it| it.client().stat("ids_issued") > 5000)
    );
}

/// With the local ledger, a failover or an empty server ends in doubt. So this test has only a crash and FLUSHALL.
#[test]
fn with_the_local_ledger_none_repeats() {
    let mut server = Server::start(SETTINGS);
    let libraries = Libraries::all(server.port, true);
    assert_eq!(libraries.repeats(&LABELS), [""; 0]);
    server.crash_and_restart();
    assert_eq!(libraries.repeats(&LABELS), [""; 0]);
    server.client().run("FLUSHALL");
    assert_eq!(libraries.repeats(&LABELS), [""; 0]);
}
