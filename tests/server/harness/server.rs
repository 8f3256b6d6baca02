//! A server process with its own port and directory.

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::SystemTime;
use std::{env, fs, thread};

use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use tempfile::TempDir;

use super::{Client, unix, wait_until};

/// Cargo builds no cdylib for integration tests, so they ask for one.
static BUILD_DIR: LazyLock<PathBuf> = LazyLock::new(|| build(&["--lib", "--examples"]));

/// Builds `targets` with Cargo, and returns the directory with the results.
pub(super) fn build(targets: &[&str]) -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--quiet"]).args(targets);
    // Cargo has set these variables for the test. Build scripts watch them, and would run again if the nested build
    // inherited them.
    for (name, _) in env::vars()
        .filter(|(name, _)| name.starts_with("CARGO_PKG") || name.starts_with("CARGO_MANIFEST"))
    {
        cargo.env_remove(name);
    }
    assert!(cargo.status().unwrap().success());
    Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("debug")
}

pub fn module_path() -> PathBuf {
    let built = || BUILD_DIR.join(format!("libidgen{}", env::consts::DLL_SUFFIX));
    env::var_os("IDGEN_MODULE").map_or_else(built, |path| fs::canonicalize(path).unwrap())
}

/// The path of one of the example libraries in Cargo.toml, such as `faulty_disk`.
pub fn example_path(name: &str) -> String {
    BUILD_DIR
        .join(format!("examples/lib{name}.so"))
        .display()
        .to_string()
}

fn server_program() -> PathBuf {
    env::var_os("REDIS_SERVER").map_or("redis-server".into(), PathBuf::from)
}

/// A program that comes with the server under test, such as `redis-cli`.
pub fn program(name: &str) -> PathBuf {
    server_program().with_file_name(name)
}

/// A free port below the ephemeral range, so that no outgoing connection takes the port while its server restarts.
pub fn free_port() -> u16 {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let candidate =
        |_| 10_000 + (std::process::id() * 997 + NEXT.fetch_add(1, Ordering::Relaxed)) % 20_000;
    let mut ports = (0..20_000).map(candidate).map(|port| port as u16);
    ports
        .find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok())
        .expect("a free port")
}

pub fn copy_directory(from: &Path, to: &Path) {
    assert!(
        Command::new("cp")
            .arg("-aT")
            .args([from, to])
            .status()
            .unwrap()
            .success()
    );
}

pub struct Server {
    pub port: u16,
    pub dir: TempDir,
    /// Lines of redis.conf, read at each start.
    pub config: String,
    /// The module's load arguments; `None` starts without the module.
    pub module_args: Option<String>,
    pub environment: Vec<(&'static str, String)>,
    is_sentinel: bool,
    preload: Vec<String>,
    process: Option<Child>,
}

impl Server {
    /// A server that is not started yet. It has no persistence unless `config` turns that on.
    ///
    /// `appendfsync` is `no` because tests look at the AOF's size, and a server postpones its writes to the AOF while a
    /// background sync is running.
    pub fn new(config: &str) -> Self {
        Self {
            port: free_port(),
            dir: TempDir::new().unwrap(),
            config: format!(
                "save ''\nappendfsync no\nenable-debug-command yes\nenable-module-command yes\nrepl-diskless-sync-delay 0\n{config}\n"
            ),
            module_args: Some(String::new()),
            environment: Vec::new(),
            is_sentinel: false,
            preload: Vec::new(),
            process: None,
        }
    }

    pub fn start(config: &str) -> Self {
        Self::new(config).started()
    }

    pub fn sentinel(config: &str) -> Self {
        let mut sentinel = Self::new("").without_module();
        (sentinel.config, sentinel.is_sentinel) = (config.to_owned(), true);
        sentinel.started()
    }

    pub fn cluster_node(config: &str) -> Self {
        Self::new_cluster_node(config).started()
    }

    pub fn new_cluster_node(config: &str) -> Self {
        Self::new(&format!(
            "cluster-enabled yes\ncluster-port {}\n{config}",
            free_port()
        ))
    }

    pub fn without_module(mut self) -> Self {
        self.module_args = None;
        self
    }

    /// Gives the server a wall clock that starts at `time` and that [`Self::set_clock`] can step.
    pub fn with_clock(mut self, time: &str) -> Self {
        self.preload.push(example_path("faulty_clock"));
        self.set_clock(time);
        self
    }

    /// Gives the ledger a disk that [`Self::set_disk`] can break.
    pub fn with_faulty_disk(mut self) -> Self {
        self.preload.insert(0, example_path("faulty_disk"));
        self
    }

    pub fn started(mut self) -> Self {
        self.launch();
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// The stamp files: empty files beside the ledger file, by which idgen notices a copy or a restored backup.
    pub fn stamps(&self) -> Vec<PathBuf> {
        let files = fs::read_dir(&self.dir)
            .unwrap()
            .map(|file| file.unwrap().path());
        files
            .filter(|path| path.to_string_lossy().contains(".stamp"))
            .collect()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.path("log")).unwrap_or_default()).into_owned()
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    pub fn client(&self) -> Client {
        Client::connect(self.port).unwrap()
    }

    pub fn cluster_id(&self) -> String {
        self.client().run("CLUSTER MYID")
    }

    pub fn launch(&mut self) {
        assert!(self.try_launch(), "the server did not start");
    }

    /// Writes redis.conf and starts the server. Returns `false` if the server exits before it answers PING.
    pub fn try_launch(&mut self) -> bool {
        assert!(self.process.is_none());
        let module = (self.module_args.as_ref()).map_or(String::new(), |args| {
            format!("loadmodule {} {args}\n", module_path().display())
        });
        let config = format!(
            "{module}{}\nport {}\nbind 127.0.0.1\nlogfile log\n",
            self.config, self.port
        );
        fs::write(self.path("redis.conf"), config).unwrap();
        self.try_launch_on_own_config()
    }

    /// Starts on redis.conf as the server or the test has left it.
    pub fn try_launch_on_own_config(&mut self) -> bool {
        let mut command = Command::new(server_program());
        command
            .arg(self.path("redis.conf"))
            .current_dir(&self.dir)
            .stdout(Stdio::null());
        command.args(self.is_sentinel.then_some("--sentinel"));
        command.stderr(
            fs::File::options()
                .append(true)
                .create(true)
                .open(self.path("log"))
                .unwrap(),
        );
        command
            .env("LD_PRELOAD", self.preload.join(" "))
            .env("FAULTY_DISK", self.path("disk"));
        command.env("FAULTY_CLOCK", self.path("clock"));
        command.env("TZ", "UTC").envs(self.environment.clone());
        let mut process = command
            .spawn()
            .expect("no server: run `make test`, or set REDIS_SERVER");
        let mut has_exited = false;
        let answers_ping =
            || Client::connect(self.port).is_ok_and(|mut client| client.try_run("PING").is_ok());
        wait_until("the server starts or exits", || {
            has_exited = process.try_wait().unwrap().is_some();
            has_exited || answers_ping()
        });
        self.process = (!has_exited).then_some(process);
        !has_exited
    }

    /// kill -9.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    pub fn shut_down(&mut self) {
        assert!(self.client().try_run("SHUTDOWN").is_err());
        self.wait_for_exit();
    }

    pub fn wait_for_exit(&mut self) {
        let mut process = self.process.take().unwrap();
        wait_until("the server exits", || process.try_wait().unwrap().is_some());
        assert!(process.wait().unwrap().success());
    }

    pub fn crash_and_restart(&mut self) {
        self.kill();
        self.launch();
    }

    pub fn restart(&mut self) {
        self.shut_down();
        self.launch();
    }

    /// kill -9, and a start on an empty disk.
    pub fn wipe_and_restart(&mut self) {
        self.kill();
        for name in ["idgen.ledger", "dump.rdb"] {
            let _ = fs::remove_file(self.path(name));
        }
        self.stamps()
            .into_iter()
            .for_each(|it| fs::remove_file(it).unwrap());
        let _ = fs::remove_dir_all(self.path("appendonlydir"));
        self.launch();
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        wait_until(&format!("the log has {text}"), || self.log().contains(text));
    }

    /// Waits until the server is in doubt. Then asserts that it refuses both known and new generators with this
    /// `cause`.
    #[track_caller]
    pub fn assert_in_doubt(&self, cause: &str) {
        let mut client = self.client();
        client.wait_for("idgen_in_doubt", "1");
        for line in [
            "IDGEN.SEGMENT plain 100000000",
            "IDGEN.NEXT unseen",
            "IDGEN.INCR unseen",
        ] {
            client.refuses(line, "TRYAGAIN", cause);
            client.refuses(line, "TRYAGAIN", "IDGEN.RESUME");
        }
    }

    /// Stops the server's process during `work`, so that it changes no file and reads no command meanwhile.
    pub fn while_frozen<T>(&self, work: impl FnOnce() -> T) -> T {
        let pid = Pid::from_child(self.process.as_ref().unwrap());
        kill_process(pid, Signal::STOP).unwrap();
        waitpid(Some(pid), WaitOptions::UNTRACED).unwrap();
        let result = work();
        kill_process(pid, Signal::CONT).unwrap();
        result
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().unwrap().id()
    }

    pub fn set_clock(&self, time: &str) {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros() as i64;
        self.replace_file("clock", &format!("{:+}", unix(time) * 1_000_000 - now));
        if self.process.is_some() {
            let mut client = self.client();
            wait_until("the server sees its clock", || {
                (0..3).contains(&(client.unix_time() - unix(time)))
            });
        }
    }

    /// Stops the clock at a UTC time such as `2026-12-25 08:00:00`.
    pub fn freeze_clock(&self, time: &str) {
        let seconds = unix(&format!("{time}Z"));
        self.replace_file("clock", &(seconds * 1_000_000).to_string());
        // Valkey 9.1 can keep using its last reading of the clock for a moment.
        let mut client = self.client();
        wait_until("the server sees its clock", || {
            client.unix_time() == seconds
        });
    }

    /// Sets the disk's fault: `hang`, `slow`, `ordinary`, `fail`, `full`, `directory` or `no-birth`. Any other word
    /// gives a healthy disk. tests/support/faulty_disk.rs describes the faults.
    pub fn set_disk(&self, fault: &str) {
        self.replace_file("disk", fault);
    }

    pub fn wait_until_a_sync_hangs(&self) {
        wait_until("a sync hangs", || self.path("disk.hanging").exists());
    }

    /// Truncates the AOF as a power loss would. kill -9 alone loses nothing that the server has written.
    pub fn cut_aof_to(&self, bytes: u64) {
        fs::File::options()
            .write(true)
            .open(self.aof_tail())
            .unwrap()
            .set_len(bytes)
            .unwrap();
    }

    pub fn aof_bytes(&self) -> u64 {
        fs::metadata(self.aof_tail()).unwrap().len()
    }

    fn aof_tail(&self) -> PathBuf {
        let files = fs::read_dir(self.path("appendonlydir"))
            .unwrap()
            .map(|file| file.unwrap().path());
        files
            .filter(|path| path.to_string_lossy().ends_with("incr.aof"))
            .max()
            .unwrap()
    }

    fn replace_file(&self, name: &str, text: &str) {
        fs::write(self.path("next"), text).unwrap();
        fs::rename(self.path("next"), self.path(name)).unwrap();
    }
}

impl Drop for Server {
    /// Every test also checks that its servers neither crashed nor logged a fault of the module.
    fn drop(&mut self) {
        self.kill();
        let log = self.log();
        if thread::panicking() {
            let lines: Vec<_> = log.lines().collect();
            eprintln!(
                "--- port {}\n{}",
                self.port,
                lines[lines.len().saturating_sub(60)..].join("\n")
            );
            return;
        }
        for sign in ["BUG REPORT", "internal error", "== CRITICAL =="] {
            assert!(!log.contains(sign), "{log}");
        }
    }
}
