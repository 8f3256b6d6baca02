//! A connection that takes commands as a person types them, and gives replies as text.

use std::collections::HashMap;

use redis::{Connection, RedisError, Value};

use super::{TIMEOUT, wait_until};

pub struct Client(Connection);

/// A reply, or an error as `CODE message`.
type Outcome = Result<Value, String>;

impl Client {
    pub fn connect(port: u16) -> Result<Self, RedisError> {
        let connection =
            redis::Client::open(("127.0.0.1", port))?.get_connection_with_timeout(TIMEOUT)?;
        connection.set_read_timeout(Some(TIMEOUT))?;
        Ok(Self(connection))
    }

    /// Sends a command without waiting for the reply. If the connection is broken, [`Self::receive`] reports that.
    pub fn send_words(&mut self, words: &[&[u8]]) {
        let mut command = redis::Cmd::new();
        command.arg(words);
        let _ = self.0.send_packed_command(&command.get_packed_command());
    }

    pub fn send(&mut self, line: &str) {
        self.send_words(&words(line));
    }

    /// Sends all commands in one write, so that the server runs them in one turn of its event loop.
    pub fn send_together(&mut self, lines: &[&str]) {
        let pack = |line: &&str| redis::Cmd::new().arg(words(line)).get_packed_command();
        let packed: Vec<_> = lines.iter().flat_map(pack).collect();
        self.0.send_packed_command(&packed).unwrap();
    }

    /// Sends the command `times` times in one write, and returns every reply.
    pub fn pipeline(&mut self, line: &str, times: usize) -> Vec<Result<String, String>> {
        let packed = redis::Cmd::new().arg(words(line)).get_packed_command();
        self.0.send_packed_command(&packed.repeat(times)).unwrap();
        let receive = |_| match self.receive() {
            Err(error) if error.starts_with("DISCONNECTED") => panic!("{line}: {error}"),
            outcome => outcome.map(|value| text(&value)),
        };
        (0..times).map(receive).collect()
    }

    pub fn receive(&mut self) -> Outcome {
        match self.0.recv_response() {
            Ok(error @ Value::ServerError(_)) => Err(text(&error)),
            Ok(value) => Ok(value),
            Err(error) => Err(format!("DISCONNECTED {error}")),
        }
    }

    pub fn receive_text(&mut self) -> String {
        self.receive()
            .map_or_else(|error| error, |value| text(&value))
    }

    pub fn call(&mut self, words: &[&[u8]]) -> Outcome {
        self.send_words(words);
        self.receive()
    }

    pub fn try_run(&mut self, line: &str) -> Result<String, String> {
        self.call_line(line).map(|value| text(&value))
    }

    fn call_line(&mut self, line: &str) -> Outcome {
        let mut reply = Ok(Value::Nil);
        // SAVE is refused while a child process exists, and a server reaps the child of a full sync only some time
        // after the replica is online. So repeat the command until the child is gone.
        wait_until("no child is saving", || {
            self.send(line);
            reply = self.receive();
            !matches!(&reply, Err(error) if error == "ERR Background save already in progress")
        });
        reply
    }

    #[track_caller]
    pub fn value(&mut self, line: &str) -> Value {
        match self.call_line(line) {
            Ok(value) => value,
            Err(error) => panic!("{line}: {error}"),
        }
    }

    /// The reply, with the items of an array joined by spaces.
    #[track_caller]
    pub fn run(&mut self, line: &str) -> String {
        text(&self.value(line))
    }

    #[track_caller]
    pub fn run_all(&mut self, lines: &[&str]) {
        for line in lines {
            self.run(line);
        }
    }

    #[track_caller]
    pub fn number(&mut self, line: &str) -> u64 {
        self.run(line).parse().unwrap()
    }

    #[track_caller]
    pub fn map(&mut self, line: &str) -> HashMap<String, String> {
        let value = self.value(line);
        let pairs = value.as_map_iter().unwrap();
        pairs
            .map(|(name, value)| (text(name), text(value)))
            .collect()
    }

    /// Asserts that the command fails with `code` and with `cause` in its message.
    #[track_caller]
    pub fn refuses(&mut self, line: &str, code: &str, cause: &str) {
        match self.try_run(line) {
            Err(error) => assert!(
                error.starts_with(code) && error.contains(cause),
                "{line}: {error}"
            ),
            Ok(reply) => panic!("{line} gave {reply}"),
        }
    }

    /// Repeats the command for as long as the reply is TRYAGAIN or MISCONF, and returns the first other reply.
    #[track_caller]
    pub fn retry(&mut self, line: &str) -> String {
        let mut outcome = Ok(String::new());
        wait_until(line, || {
            outcome = self.try_run(line);
            !outcome
                .as_ref()
                .is_err_and(|error| error.starts_with("TRYAGAIN") || error.starts_with("MISCONF"))
        });
        outcome.unwrap()
    }

    pub fn dump(&mut self, key: &str) -> Vec<u8> {
        redis::from_redis_value(self.value(&format!("DUMP {key}"))).unwrap()
    }

    pub fn restore(&mut self, key: &str, payload: &[u8]) -> Outcome {
        self.call(&[b"RESTORE", key.as_bytes(), b"0", payload, b"REPLACE"])
    }

    /// A field of INFO; empty if there is none.
    pub fn info(&mut self, field: &str) -> String {
        let info = self.run("INFO everything");
        let value = info
            .lines()
            .find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        value.unwrap_or_default().to_owned()
    }

    /// A number of `INFO idgen`.
    pub fn stat(&mut self, field: &str) -> u64 {
        self.info(&format!("idgen_{field}")).parse().unwrap()
    }

    #[track_caller]
    pub fn wait_for(&mut self, field: &str, value: &str) {
        wait_until(&format!("{field} is {value}"), || self.info(field) == value);
    }

    /// Waits until the ledger, local or SQL, has confirmed every write of this server.
    pub fn wait_for_ledger(&mut self) {
        self.wait_for("idgen_ledger_status", "ok");
        // A background write is queued only in the turn after its change. The first INFO could still see an empty
        // queue, so ask twice.
        for _ in 0..2 {
            self.wait_for("idgen_ledger_queued_writes", "0");
        }
    }

    /// The keys of all generators that IDGEN.SCAN lists, sorted.
    pub fn scanned_names(&mut self) -> Vec<String> {
        let (mut cursor, mut names) = ("0".to_owned(), Vec::new());
        wait_until("the scan ends", || {
            let page = self.run(&format!("IDGEN.SCAN {cursor} COUNT 10000"));
            let mut words = page.split_whitespace().map(String::from);
            cursor = words.next().unwrap();
            names.extend(words);
            cursor == "0"
        });
        names.sort();
        names
    }

    pub fn unix_time(&mut self) -> i64 {
        self.run("TIME").split(' ').next().unwrap().parse().unwrap()
    }

    pub fn is_valkey(&mut self) -> bool {
        self.info("server_name") == "valkey"
    }

    pub fn knows_command(&mut self, name: &str) -> bool {
        self.run(&format!("COMMAND INFO {name}")) != "nil"
    }

    pub fn rewrite_aof(&mut self) {
        self.run("BGREWRITEAOF");
        self.wait_for_aof();
    }

    pub fn wait_for_aof(&mut self) {
        self.wait_for("aof_rewrite_scheduled", "0");
        self.wait_for("aof_rewrite_in_progress", "0");
        assert_eq!(self.info("aof_last_bgrewrite_status"), "ok");
    }

    /// Makes this server a replica of the one at `port`, and waits for the sync.
    pub fn follow(&mut self, port: u16) {
        self.run(&format!("REPLICAOF 127.0.0.1 {port}"));
        self.wait_for("master_link_status", "up");
    }

    /// Promotes this replica, and ends its doubt without raising any generator. That is safe only if the replica has
    /// every record. Other tests that use this expect repeated IDs.
    pub fn promote_and_resume(&mut self) {
        self.run_all(&["REPLICAOF NO ONE", "IDGEN.RESUME"]);
    }

    /// Sends FAILOVER to this primary, and waits until a replica has taken over.
    pub fn fail_over(&mut self) {
        // A primary in doubt has no authority to hand over, so it never leaves `catching_up`.
        wait_until("the replicas have been sent everything", || {
            self.info("idgen_failover") != "catching_up" || self.stat("in_doubt") == 1
        });
        // The server refuses FAILOVER until the replica has sent its first acknowledgement.
        wait_until("the failover begins", || self.try_run("FAILOVER").is_ok());
        self.wait_for("master_failover_state", "no-failover");
        assert_eq!(self.info("role"), "slave");
    }

    /// Waits until one replica has applied all that this primary has written.
    pub fn wait_for_replica(&mut self) {
        self.run("INCR replica-marker");
        wait_until("a replica has caught up", || self.run("WAIT 1 100") != "0");
    }
}

/// Splits a command line at spaces, except inside double quotes.
fn words(line: &str) -> Vec<&[u8]> {
    let parts = line.split('"').enumerate();
    let words = parts.flat_map(|(index, part)| match index % 2 {
        0 => part.split_whitespace().collect(),
        _ => vec![part],
    });
    words.map(str::as_bytes).collect()
}

fn text(value: &Value) -> String {
    match value {
        Value::Nil => "nil".into(),
        Value::Okay => "OK".into(),
        Value::Int(number) => number.to_string(),
        Value::BulkString(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        Value::SimpleString(text) | Value::VerbatimString { text, .. } => text.clone(),
        Value::Array(items) => items.iter().map(text).collect::<Vec<_>>().join(" "),
        Value::ServerError(error) => {
            format!("{} {}", error.code(), error.details().unwrap_or_default())
        }
        other => format!("{other:?}"),
    }
}
