//! Sends the same random commands to a server with idgen and to one without. No command lowers a counter, so every
//! reply, keyspace notification and invalidation must be the same.

use super::on_both_ledgers;
use crate::harness::{Client, Server};

const CONFIG: &str = "appendonly yes\nnotify-keyspace-events KEAmn\n";
const STEPS: usize = 2500;
const COUNTERS: [&str; 4] = ["id:a", "id:b", "other:c", "id:negative"];

/// `@` is a counter, `#` a small number, and `^` a number above any counter's.
#[rustfmt::skip]
const ON_COUNTERS: &[&str] = &[
    "INCR @", "incr @", "INCR @", "INCRBY @ #", "INCRBY @ 0", "DECRBY @ -#", "INCRBYFLOAT @ #", "GET @", "GET @",
    "MGET @ id:none", "STRLEN @", "GETRANGE @ 0 2", "TYPE @", "EXISTS @", "TOUCH @", "DUMP @", "DBSIZE",
    "COPY @ copy REPLACE", "PEXPIREAT @ 40000000000#", "PEXPIRETIME @", "PERSIST @", "GETEX @ PERSIST",
    "INCRBY @ +5", "INCRBY @ 007", "INCRBY @ 1.5", "INCRBY @", "INCR @ 1", "GET @ @", "SET @", "LPUSH @ x",
    "HINCRBY @ a x", "SET @ 99999999 NONSENSE", "SET @ 99999999 EX 0",
    "SUBSTR @ 0 1", "LCS @ id:text", "DIGEST @", "DELEX @ IFEQ x", "DELIFEQ @ x", "APPEND @ \"\"", "SETRANGE @ 0 \"\"",
    "MSETNX @ 1", "SET @ 99999999 IFEQ x", "SET @ 99999999 IFDEQ x", "SET @ 99999999 NX XX", "SETEX @ 0 99999999",
    "INCREX @", "INCREX @ BYINT #", "INCREX @ BYFLOAT #", "INCREX @ PXAT 40000000000# ENX", "INCREX @ PERSIST",
    "INCREX @ BYINT 0 PXAT 40000000000#", "INCREX @ UBOUND -9999", "INCREX @ BYINT 99999999 UBOUND 9999999",
    "INCREX @ ENX", "INCREX @ EX 0", "INCREX @ BYINT 1 BYINT 2", "INCREX @ LBOUND 2 UBOUND 1", "INCREX @ BYINT x",
];
/// These are not sent to the counter that starts below zero.
#[rustfmt::skip]
const RAISING: &[&str] = &[
    "SET @ ^", "SET @ ^ KEEPTTL", "SET @ ^ GET", "SET @ ^ XX", "SET @ ^ NX", "SET @ ^ PXAT 40000000000#", "SETNX @ ^",
    "GETSET @ ^", "MSET @ ^ plain #", "SET @ ^ IFNE x", "SET @ ^ IFDNE 0123456789abcdef", "MSETEX 1 @ ^ KEEPTTL",
    "INCREX @ LBOUND ^ SATURATE", "INCREX @ BYINT 99999999 UBOUND ^ SATURATE",
];
/// Commands on listed keys that never become protected counters, and so may also lower or delete them.
#[rustfmt::skip]
const ON_OTHERS: &[&str] = &[
    "SET id:cache #", "SET id:cache -#", "SET id:cache text", "SET id:cache 007", "GET id:cache", "DEL id:cache",
    "APPEND id:cache #", "DECR id:cache", "RENAME id:cache id:renamed", "GETDEL id:renamed", "GET id:none",
    "INCR id:text", "GET id:text", "INCR id:padded", "GET id:padded", "INCR id:list", "INCRBY id:list 0", "GET id:list",
    "SET id:list 5 GET", "INCRBY id:top 2", "INCRBY id:bottom -2", "SETEX id:gone 900 #", "PSETEX id:gone 900000 #",
    "DECRBY id:bottom 1", "INCREX id:text", "INCREX id:list", "INCRBY id:top 0", "SET id:cache 5 IFEQ #",
];

/// One side of the comparison: a primary, its replica, two clients of the primary, and a subscriber on each server.
struct Side {
    primary: Server,
    replica: Server,
    clients: [Client; 2],
    listeners: [Client; 2],
}

impl Side {
    fn with_idgen(config: &str) -> Self {
        let config = format!("{CONFIG}{config}idgen.timeout-ms 60000");
        Self::of(Server::start(&config), Server::start(&config))
    }

    fn without_idgen() -> Self {
        let start = || Server::new(CONFIG).without_module().started();
        Self::of(start(), start())
    }

    fn of(primary: Server, replica: Server) -> Self {
        replica.client().follow(primary.port);
        let mut clients = [primary.client(), primary.client()];
        clients[0].retry("GET id:none");
        clients[0].run_all(&[
            "MSET id:text abc id:padded 007 id:negative -900 id:top 9223372036854775806 id:bottom -9223372036854775807",
            "RPUSH id:list x",
        ]);
        clients[1].run_all(&[
            "ACL SETUSER app on nopass ~* &* +@all -incrby -getset",
            "AUTH app any",
        ]);
        clients[0].wait_for_replica();
        let mut listeners = [primary.client(), replica.client()];
        let id = listeners[0].run("CLIENT ID");
        clients[0].run(&format!("CLIENT TRACKING on REDIRECT {id}"));
        for listener in &mut listeners {
            listener.run_all(&["PSUBSCRIBE __keyspace*", "SUBSCRIBE __redis__:invalidate"]);
        }
        Self {
            primary,
            replica,
            clients,
            listeners,
        }
    }

    fn messages(&mut self) -> [Vec<String>; 2] {
        self.clients[1].run("PUBLISH __keyspace end");
        self.listeners.each_mut().map(|listener| {
            let messages = std::iter::repeat_with(|| listener.receive_text());
            let mut messages: Vec<_> = messages
                .take_while(|it| !it.ends_with("__keyspace end"))
                .collect();
            // After a blocked call, an invalidation can come before the keyspace notification. So compare the order
            // only within each kind of message.
            messages.sort_by_key(|it| it.starts_with("pmessage"));
            messages
        })
    }
}

struct Commands {
    random: fastrand::Rng,
    highest: u64,
}

impl Commands {
    fn next_command(&mut self) -> String {
        let key = self.random.choice(COUNTERS).unwrap();
        let list = match self.random.u32(..10) {
            0..2 => ON_OTHERS,
            2..4 if key != "id:negative" => RAISING,
            _ => ON_COUNTERS,
        };
        self.highest += 100;
        let (command, small) = (*self.random.choice(list).unwrap(), self.random.u32(10..100));
        (command.replace('@', key).replace('#', &small.to_string()))
            .replace('^', &self.highest.to_string())
    }

    /// The commands of one step, each with the index of the client that sends it.
    fn step(&mut self) -> Vec<(usize, String)> {
        let (client, key) = (
            self.random.usize(..2),
            self.random.choice(COUNTERS).unwrap(),
        );
        match self.random.u32(..10) {
            // Client 1 has ACL denials, and sends no MULTI. The server reports a denial when it queues a command, but
            // idgen only when the command runs, so the replies would differ.
            0 => vec![
                (0, format!("WATCH {key}")),
                (1, self.next_command()),
                (0, "MULTI".into()),
                (0, self.next_command()),
                (0, self.next_command()),
                (0, "EXEC".into()),
            ],
            1 => {
                let mut call = |how| {
                    format!(
                        "redis.{how}('{}')",
                        self.next_command().replace(' ', "', '").replace('"', "")
                    )
                };
                let script = format!(
                    "return {{{}, {}, {}}}",
                    call("pcall"),
                    call("pcall"),
                    call("call")
                );
                vec![(0, format!("EVAL \"{script}\" 0"))]
            }
            2 if self.random.u32(..20) == 0 => [
                "CLIENT PAUSE 60000 WRITE",
                &format!("GET {key}"),
                "GET id:none",
                "CLIENT UNPAUSE",
            ]
            .map(|line| (client, line.into()))
            .into(),
            _ => vec![(client, self.next_command())],
        }
    }
}

/// Runs the random commands on both sides, with `extra` every 1000 steps. Returns the first difference as an error.
fn compare(config: &str, seed: u64, extra: &[&str]) -> Result<(), String> {
    let mut sides = [Side::with_idgen(config), Side::without_idgen()];
    let mut commands = Commands {
        random: fastrand::Rng::with_seed(seed),
        highest: 0,
    };
    for step in 0..STEPS {
        let mut lines = commands.step();
        if step % 1000 == 500 {
            lines.extend(
                extra
                    .iter()
                    .chain(&["DEBUG LOADAOF"])
                    .map(|line| (1, line.to_string())),
            );
        }
        for (client, line) in &lines {
            let replies = sides.each_mut().map(|side| {
                side.clients[*client].send(line);
                // idgen words a denial differently from the server, so compare only its code.
                let reply = side.clients[*client].receive();
                reply.map_err(|it| {
                    if it.starts_with("NOPERM") {
                        "NOPERM".into()
                    } else {
                        it
                    }
                })
            });
            check_same(&format!("seed {seed}, step {step}, {line}"), replies)?;
        }
        check_same(
            &format!("seed {seed}, after {lines:?}"),
            sides.each_mut().map(Side::messages),
        )?;
        let read = format!("GET {}", COUNTERS[step % COUNTERS.len()]);
        if step % 50 == 0 {
            check_same(
                "a replica",
                sides
                    .each_ref()
                    .map(|side| side.replica.client().run(&read)),
            )?;
        }
    }
    let digests =
        |side: &Side| [&side.primary, &side.replica].map(|it| it.client().run("DEBUG DIGEST"));
    check_same("the datasets", sides.each_ref().map(digests))?;
    let mut client = sides[0].primary.client();
    assert_eq!(
        (client.stat("generators"), client.stat("counters_lowered")),
        (5, 0)
    );
    Ok(())
}

fn check_same<T: PartialEq + std::fmt::Debug>(
    what: &str,
    [ours, theirs]: [T; 2],
) -> Result<(), String> {
    (ours == theirs)
        .then_some(())
        .ok_or_else(|| format!("{what}: {ours:?} with idgen, and {theirs:?} without"))
}

#[test]
fn every_reply_and_message_is_the_same() {
    let seed = std::env::var("IDGEN_SEED").map_or(1, |seed| seed.parse().unwrap());
    on_both_ledgers(|config| compare(config, seed, &[]).unwrap());
}

#[test]
fn the_comparison_finds_a_difference() {
    let difference = compare(super::LISTED, 1, &["DEL id:a", "GET id:a"]).unwrap_err();
    assert!(difference.contains("step 500, GET id:a"), "{difference}");
}

#[test]
fn a_get_of_a_listed_key_counts_as_a_hit_or_a_miss() {
    let server = Server::start(super::LISTED);
    let mut client = server.client();
    client.run_all(&[
        "INCR id:a",
        "CONFIG RESETSTAT",
        "GET id:a",
        "GET id:a",
        "GET id:none",
    ]);
    assert_eq!(
        ["keyspace_hits", "keyspace_misses"].map(|it| client.info(it)),
        ["2", "1"]
    );
}
