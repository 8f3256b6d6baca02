//! Clients that keep taking IDs from every kind of generator during a fault, and record every reply.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, RwLock};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::{Client, Issued, KINDS, LISTED_KEY, wait_until};

/// The errors that a fault may cause. Any other fails the test.
const EXPECTED_ERRORS: [&str; 10] = [
    "MISCONF",
    "TRYAGAIN",
    "DISCONNECTED",
    "READONLY",
    "UNBLOCKED",
    "LOADING",
    "CLUSTERDOWN",
    "MOVED",
    "ASK",
    "REDIRECT",
];
const LEAST_SUCCESSES: usize = 200;

#[derive(Default)]
struct LoadState {
    is_over: AtomicBool,
    has_listed_key: AtomicBool,
    /// If this is not empty, the clients send nothing but INCR of these keys.
    counters: Vec<String>,
    calls: AtomicUsize,
    /// Each client holds a read lock from sending a call until it has recorded the reply. Taking the write lock
    /// therefore waits for all calls under way.
    in_call: RwLock<()>,
    issued: Mutex<Issued>,
    successes_by_port: Mutex<HashMap<u16, usize>>,
}

#[derive(Default)]
pub struct Load {
    shared: Arc<LoadState>,
    clients: Vec<JoinHandle<()>>,
}

impl Load {
    /// A load that sends only INCR of `keys`, so that it also works on servers without the module.
    pub fn of_counters(keys: &[&str]) -> Self {
        let counters = keys.iter().map(|&key| key.into()).collect();
        Self {
            shared: Arc::new(LoadState {
                counters,
                ..LoadState::default()
            }),
            clients: Vec::new(),
        }
    }

    /// Adds two clients. They follow redirections, and try a random one of `ports` after any other error.
    pub fn on(mut self, ports: &[u16]) -> Self {
        for seed in 0..2 {
            let (shared, ports) = (self.shared.clone(), ports.to_vec());
            self.clients
                .push(thread::spawn(move || run_client(&shared, &ports, seed)));
        }
        self
    }

    /// From now on a third of the calls are INCR and INCRBY on [`LISTED_KEY`].
    pub fn with_listed_key(self) -> Self {
        self.shared.has_listed_key.store(true, Ordering::Relaxed);
        self
    }

    /// Waits until the server at `port` has answered [`LEAST_SUCCESSES`] further calls with IDs.
    #[track_caller]
    pub fn wait_for_successes(&self, port: u16) {
        let successes = || {
            *self
                .shared
                .successes_by_port
                .lock()
                .unwrap()
                .entry(port)
                .or_default()
        };
        let target = successes() + LEAST_SUCCESSES;
        wait_until(&format!("port {port} issues IDs"), || {
            assert!(
                !self.clients.iter().any(JoinHandle::is_finished),
                "a client has failed"
            );
            successes() >= target
        });
    }

    /// Waits until the clients have made this many further calls, with any outcome.
    pub fn wait_for_calls(&self, calls: usize) {
        let target = self.shared.calls.load(Ordering::Relaxed) + calls;
        wait_until("the clients go on", || {
            self.shared.calls.load(Ordering::Relaxed) >= target
        });
    }

    /// Waits until every reply that is on its way has been recorded.
    pub fn wait_for_each_client(&self) {
        drop(self.shared.in_call.write().unwrap());
    }

    pub fn highest_ids(&self) -> Vec<(String, String)> {
        self.shared.issued.lock().unwrap().highest()
    }

    /// Sends over 16 KB in one pipeline. Each command must get a reply, which may be a refusal.
    pub fn pipeline(&self, client: &mut Client, command: &str) {
        for outcome in client.pipeline(command, 900) {
            match outcome {
                Ok(reply) => _ = self.shared.issued.lock().unwrap().record(command, &reply),
                Err(error) => assert!(
                    EXPECTED_ERRORS.iter().any(|it| error.starts_with(it)),
                    "{error}"
                ),
            }
        }
    }

    pub fn finish(mut self) -> Issued {
        self.shared.is_over.store(true, Ordering::Relaxed);
        self.clients
            .drain(..)
            .for_each(|client| client.join().unwrap());
        std::mem::take(&mut self.shared.issued.lock().unwrap())
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.shared.is_over.store(true, Ordering::Relaxed);
    }
}

fn run_client(shared: &LoadState, ports: &[u16], seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut clients = HashMap::new();
    let (mut port, mut is_asking) = (ports[0], false);
    let mut command = None;
    while !shared.is_over.load(Ordering::Relaxed) {
        // Leaves some CPU time for the servers on a small machine.
        thread::sleep(Duration::from_micros(200));
        let line = command.get_or_insert_with(|| {
            if let Some(key) = random.choice(&shared.counters) {
                return format!("INCR {key}");
            }
            let is_listed = shared.has_listed_key.load(Ordering::Relaxed) && random.u32(..3) == 0;
            match (KINDS[random.usize(..KINDS.len())].0, random.bool()) {
                (_, true) if is_listed => format!("INCR {LISTED_KEY}"),
                (_, false) if is_listed => format!("INCRBY {LISTED_KEY} {}", random.u32(1..8)),
                (name, true) => format!("IDGEN.NEXT {name}"),
                (name, false) => format!("IDGEN.SEGMENT {name} {}", random.u32(1..8)),
            }
        });
        let _in_call = shared.in_call.read().unwrap();
        let mut client = clients.remove(&port).or_else(|| Client::connect(port).ok());
        let outcome = client
            .as_mut()
            .map_or(Err("DISCONNECTED".into()), |client| {
                if std::mem::take(&mut is_asking) {
                    client.try_run("ASKING")?;
                }
                client.try_run(line)
            });
        shared.calls.fetch_add(1, Ordering::Relaxed);
        let error = match outcome {
            Ok(reply) => {
                shared.issued.lock().unwrap().record(line, &reply);
                *shared
                    .successes_by_port
                    .lock()
                    .unwrap()
                    .entry(port)
                    .or_default() += 1;
                clients.extend(client.map(|client| (port, client)));
                command = None;
                continue;
            }
            Err(error) => error,
        };
        let code = error.split(' ').next().unwrap();
        assert!(EXPECTED_ERRORS.contains(&code), "{line}: {error}");
        if !matches!(code, "DISCONNECTED" | "UNBLOCKED") {
            clients.extend(client.map(|client| (port, client)));
        }
        if let "MOVED" | "ASK" = code {
            (port, is_asking) = (
                error.rsplit(':').next().unwrap().parse().unwrap(),
                code == "ASK",
            );
        } else {
            (port, command) = (ports[random.usize(..ports.len())], None);
            thread::sleep(Duration::from_millis(2));
        }
    }
}
