//! What the benchmarks share: the tests' servers, and clients for loads that redis-benchmark lacks.
#![allow(dead_code)]

#[allow(unused_imports)]
#[path = "../../tests/server/harness/mod.rs"]
pub mod harness;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use redis::{Pipeline, Value};

use harness::Server;

/// The server's name and version.
pub fn describe(server: &Server) -> String {
    let mut client = server.client();
    if client.is_valkey() {
        format!("Valkey {}", client.info("valkey_version"))
    } else {
        format!("Redis {}", client.info("redis_version"))
    }
}

/// Makes `calls` round trips on `clients` connections, each busy all the time, and returns their latencies. One thread
/// handles all connections, to leave the other cores to the servers.
pub fn drive(
    server: &Server,
    clients: usize,
    calls: u64,
    commands: impl Fn(u64) -> Pipeline,
) -> Vec<Duration> {
    let connect = || redis::Client::open(("127.0.0.1", server.port))?.get_connection();
    let mut idle: Vec<_> = (0..clients).map(|_| connect().unwrap()).collect();
    let (mut busy, mut latencies, mut next) = (VecDeque::new(), Vec::new(), 0);
    loop {
        while next < calls
            && let Some(mut connection) = idle.pop()
        {
            let (commands, sent) = (commands(next), Instant::now());
            (connection.send_packed_command(&commands.get_packed_pipeline())).unwrap();
            busy.push_back((connection, commands.len(), sent));
            next += 1;
        }
        let Some((mut connection, replies, sent)) = busy.pop_front() else {
            return latencies;
        };
        for _ in 0..replies {
            let reply = connection.recv_response().unwrap();
            assert!(!matches!(reply, Value::ServerError(_)), "{reply:?}");
        }
        latencies.push(sent.elapsed());
        idle.push(connection);
    }
}

/// Command lines whose words are split at spaces.
pub fn pipeline(lines: &[&str]) -> Pipeline {
    let mut pipeline = Pipeline::new();
    for line in lines {
        let mut command = redis::Cmd::new();
        command.arg(line.split(' ').collect::<Vec<_>>());
        pipeline.add_command(command);
    }
    pipeline
}

/// A key of 40 bytes. The keys are scattered, because keys in order would make the ledger's B-tree look faster than it
/// is.
pub fn tenant(index: u64) -> String {
    let scattered = (index as u32).wrapping_mul(0x9e37_79b9);
    format!("tenant:{scattered:012}:eu-west:invoice-nums")
}

/// Sends one command for each of some tenants, as fast as the server takes them.
pub fn call_every_tenant(server: &Server, command: &str, names: u64) {
    drive(server, 200, names / 10, |batch| {
        let lines = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
            .map(|it| format!("{command} {}", tenant(batch * 10 + it)));
        pipeline(&lines.each_ref().map(String::as_str))
    });
}

/// The slowest PING of another client during `work`.
pub fn longest_delay_ms(server: &Server, work: impl FnOnce()) -> f64 {
    let (mut bystander, is_done) = (server.client(), AtomicBool::new(false));
    thread::scope(|scope| {
        let pings = scope.spawn(|| {
            let mut longest_ms = 0.0;
            while !is_done.load(Relaxed) {
                longest_ms = milliseconds(|| drop(bystander.run("PING"))).max(longest_ms);
                thread::sleep(Duration::from_millis(1));
            }
            longest_ms
        });
        work();
        is_done.store(true, Relaxed);
        pings.join().unwrap()
    })
}

pub fn milliseconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1e3
}

/// The server's `used_memory`, once the load's connections and their buffers are gone.
pub fn used_memory(server: &Server) -> f64 {
    let mut client = server.client();
    client.wait_for("connected_clients", "1");
    client.info("used_memory").parse().unwrap()
}
