//! What both benchmarks share: the tests' servers, and clients for loads that redis-benchmark lacks.

#[allow(dead_code, unused_imports)]
#[path = "../../tests/server/harness/mod.rs"]
pub mod harness;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use redis::{Pipeline, Value};

use harness::Server;

/// The server's name and version.
pub fn describe(server: &Server) -> String {
    let mut client = server.client();
    match client.is_valkey() {
        true => format!("Valkey {}", client.info("valkey_version")),
        false => format!("Redis {}", client.info("redis_version")),
    }
}

/// Makes `calls` round trips on `clients` connections, each busy all the time, and gives their
/// latencies. One thread serves the connections in turn, to leave the other cores to the servers.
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
