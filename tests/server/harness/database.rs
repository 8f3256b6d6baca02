//! A database server with its own port and directory, and a user for the module.
//!
//! `MYSQL_SERVER` names a `mysqld` to use in place of MariaDB. `POSTGRES_BIN` names the directory of PostgreSQL's
//! programs.

use std::io::Write;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::{env, fs, thread};

use mysql_async::prelude::Queryable;
use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;
use tokio::runtime::Runtime;
use tokio_postgres::{NoTls, SimpleQueryMessage};

use super::{copy_directory, free_port, wait_until};

pub const PASSWORD: &str = "hunter2-of-the-tests";
/// The user `nobody`, because PostgreSQL and PgBouncer refuse to run as root.
const NOBODY: u32 = 65534;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Backend {
    Postgres,
    Mysql,
}

impl Backend {
    pub fn pick<T>(self, postgres: T, mysql: T) -> T {
        if self == Self::Postgres {
            postgres
        } else {
            mysql
        }
    }
}

pub struct Database {
    pub backend: Backend,
    pub port: u16,
    dir: TempDir,
    process: Option<Child>,
    pooler: Option<Child>,
}

/// An open connection to the database.
pub struct Session(Connection, Runtime);

enum Connection {
    Postgres(tokio_postgres::Client),
    Mysql(mysql_async::Conn),
}

impl Session {
    fn open(url: &str) -> Option<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        let connection = runtime.block_on(async {
            if url.starts_with("mysql") {
                return mysql_async::Conn::from_url(url)
                    .await
                    .ok()
                    .map(Connection::Mysql);
            }
            let (client, socket) = tokio_postgres::connect(url, NoTls).await.ok()?;
            tokio::spawn(socket);
            Some(Connection::Postgres(client))
        });
        Some(Self(connection?, runtime))
    }

    /// Runs `sql`, and returns the first column of each row. That column must be text.
    pub fn run(&mut self, sql: &str) -> Vec<String> {
        self.1.block_on(async {
            match &mut self.0 {
                Connection::Mysql(connection) => {
                    let first = |mut row: mysql_async::Row| row.take(0).unwrap();
                    connection.query_map(sql, first).await.unwrap()
                }
                Connection::Postgres(client) => {
                    let first = |message: &_| match message {
                        SimpleQueryMessage::Row(row) => row.get(0).map(String::from),
                        _ => None,
                    };
                    client
                        .simple_query(sql)
                        .await
                        .unwrap()
                        .iter()
                        .filter_map(first)
                        .collect()
                }
            }
        })
    }
}

pub fn postgres_program(name: &str) -> PathBuf {
    if let Some(directory) = env::var_os("POSTGRES_BIN") {
        return PathBuf::from(directory).join(name);
    }
    let versions = fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten()
        .flatten();
    let programs = versions.map(|version| version.path().join("bin").join(name));
    programs
        .filter(|path| path.exists())
        .max()
        .unwrap_or(name.into())
}

impl Database {
    /// Starts a server with the database `ids`, and the user `idgen` with the grants that the manual asks for.
    pub fn start(backend: Backend) -> Self {
        let mut database = Self {
            backend,
            port: free_port(),
            dir: TempDir::new().unwrap(),
            process: None,
            pooler: None,
        };
        if geteuid().is_root() {
            chown(database.dir.path(), Some(NOBODY), None).unwrap();
        }
        database.make_certificates();
        database.unpack_data_directory();
        database.launch();
        let mut admin =
            Session::open(&database.admin_url(backend.pick("postgres", "mysql"))).unwrap();
        admin.run("CREATE DATABASE ids");
        database.sql(&backend.pick(
            format!("CREATE USER idgen PASSWORD '{PASSWORD}'; GRANT CREATE ON SCHEMA public TO idgen"),
            format!("CREATE USER idgen IDENTIFIED BY '{PASSWORD}'; GRANT CREATE, SELECT, INSERT, UPDATE ON ids.* TO idgen"),
        ));
        database
    }

    pub fn path(&self, name: &str) -> String {
        self.dir.path().join(name).display().to_string()
    }

    pub fn url_at(&self, port: u16) -> String {
        format!(
            "{}://idgen:{PASSWORD}@127.0.0.1:{port}/ids",
            self.backend.pick("postgres", "mysql")
        )
    }

    pub fn url(&self) -> String {
        self.url_at(self.port)
    }

    /// The `ledger-url` line for redis.conf.
    pub fn config(&self) -> String {
        format!("idgen.ledger-url {}\n", self.url())
    }

    fn admin_url(&self, name: &str) -> String {
        let (start, end) = self.backend.pick(
            ("postgres://postgres", ""),
            ("mysql://root", "?prefer_socket=false"),
        );
        format!("{start}@127.0.0.1:{}/{name}{end}", self.port)
    }

    /// Runs `sql` as the administrator outside the database `ids`, so that it can drop or create that database.
    pub fn server_sql(&self, sql: &str) {
        Session::open(&self.admin_url(self.backend.pick("postgres", "mysql")))
            .unwrap()
            .run(sql);
    }

    pub fn admin_session(&self) -> Session {
        Session::open(&self.admin_url("ids")).unwrap()
    }

    pub fn sql(&self, sql: &str) -> Vec<String> {
        self.admin_session().run(sql)
    }

    pub fn session_of_the_modules_user(&self) -> Session {
        Session::open(&format!(
            "{}{}",
            self.url(),
            self.backend.pick("", "?prefer_socket=false")
        ))
        .unwrap()
    }

    /// An SQL literal for the bytes that `hex` spells.
    pub fn bytes(&self, hex: &str) -> String {
        self.backend
            .pick(format!("'\\x{hex}'"), format!("x'{hex}'"))
    }

    fn command(&self, program: impl Into<PathBuf>, args: &str) -> Command {
        let log = || {
            fs::File::options()
                .append(true)
                .create(true)
                .open(self.path("log"))
                .unwrap()
        };
        let mut command = Command::new(program.into());
        command
            .args(args.split_whitespace())
            .current_dir(&self.dir)
            .stdin(Stdio::null())
            .stdout(log())
            .stderr(log());
        command.env("PATH", format!("{}:/usr/sbin", env::var("PATH").unwrap()));
        if geteuid().is_root() && self.backend == Backend::Postgres {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    fn run(&self, program: impl Into<PathBuf>, args: &str) {
        assert!(
            self.command(program, args)
                .status()
                .expect("no database: run `make test`")
                .success(),
            "{args}"
        );
    }

    /// `ca.pem` has signed `server.pem`, `client.pem` and `nameless.pem`. The last one names no host, like the
    /// certificates that MySQL generates. `other.pem` is self-signed.
    fn make_certificates(&self) {
        let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
        for name in ["ca", "other"] {
            self.run(
                "openssl",
                &format!("{request} -subj /CN={name} -keyout {name}.key -out {name}.pem"),
            );
        }
        let leaf = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false -CA ca.pem -CAkey ca.key";
        self.run(
            "openssl",
            &format!("{request} -subj /CN=server -keyout server.key -out server.pem {leaf}"),
        );
        self.run(
            "openssl",
            &format!("{request} -subj /CN=idgen -keyout client.key -out client.pem {leaf}"),
        );
        let nameless = leaf.split_once(" -addext").unwrap().1;
        self.run("openssl", &format!("{request} -subj /CN=nameless -keyout nameless.key -out nameless.pem -addext{nameless}"));
    }

    fn mysql_options(&self) -> String {
        let (data, temporary) = (self.path("data"), self.path(""));
        let user = if geteuid().is_root() {
            "--user=root"
        } else {
            ""
        };
        format!(
            "--no-defaults {user} --datadir={data} --tmpdir={temporary} --innodb-buffer-pool-size=32M \
             --loose-innodb-redo-log-capacity=8M"
        )
    }

    /// Creating a data directory takes seconds. So the test process creates one for each backend, keeps it as an
    /// archive, and unpacks that for every database.
    fn unpack_data_directory(&self) {
        static ARCHIVES: [OnceLock<Vec<u8>>; 2] = [const { OnceLock::new() }; 2];
        let archive = ARCHIVES[self.backend as usize].get_or_init(|| {
            self.make_data_directory();
            let mut tar = self.command("tar", "-c --remove-files data");
            tar.stdout(Stdio::piped()).output().unwrap().stdout
        });
        let mut tar = self
            .command("tar", "-x")
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        tar.stdin.take().unwrap().write_all(archive).unwrap();
        assert!(tar.wait().unwrap().success());
    }

    fn make_data_directory(&self) {
        let options = self.mysql_options();
        match (self.backend, env::var_os("MYSQL_SERVER")) {
            (Backend::Postgres, _) => {
                self.run(
                    postgres_program("initdb"),
                    "--no-sync --no-locale -U postgres data",
                );
                let rules = "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n";
                fs::write(self.path("data/pg_hba.conf"), rules).unwrap();
            }
            (Backend::Mysql, Some(mysqld)) => {
                self.run(mysqld, &format!("{options} --initialize-insecure"))
            }
            (Backend::Mysql, None) => {
                let rest = "--skip-test-db --auth-root-authentication-method=normal --innodb-log-file-size=8M";
                self.run("mariadb-install-db", &format!("{options} {rest}"));
            }
        }
    }

    pub fn launch(&mut self) {
        self.launch_with("");
    }

    pub fn launch_with(&mut self, options: &str) {
        let (port, [certificate, key, socket]) = (
            self.port,
            ["server.pem", "server.key", "socket"].map(|it| self.path(it)),
        );
        let directory = self.path("");
        let mut command = match self.backend {
            Backend::Postgres => self.command(
                postgres_program("postgres"),
                &format!(
                    "-D data -h 127.0.0.1 -p {port} -k {directory} --ssl=on --ssl_cert_file={certificate} \
                     --ssl_key_file={key} {options}"
                ),
            ),
            Backend::Mysql => self.command(
                env::var_os("MYSQL_SERVER").unwrap_or("mariadbd".into()),
                &format!(
                    "{} --bind-address=127.0.0.1 --port={port} --socket={socket} --loose-mysqlx=0 \
                     --loose-innodb-log-file-size=8M --ssl-cert={certificate} --ssl-key={key} {options}",
                    self.mysql_options()
                ),
            ),
        };
        let url = self.admin_url(self.backend.pick("postgres", "mysql"));
        let process = self
            .process
            .insert(command.spawn().expect("no database: run `make test`"));
        wait_until("the database starts", || {
            assert!(
                process.try_wait().unwrap().is_none(),
                "the database has exited"
            );
            Session::open(&url).is_some()
        });
    }

    /// Stops the database as a crash does: it writes nothing more.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            // SIGKILL would leave PostgreSQL's child processes running. SIGQUIT is its immediate shutdown.
            let _ = kill_process(
                Pid::from_child(&process),
                self.backend.pick(Signal::QUIT, Signal::KILL),
            );
            process.wait().unwrap();
        }
    }

    /// Stops the database's process during `work`. Only for MySQL and MariaDB, because PostgreSQL has several
    /// processes.
    pub fn while_frozen(&self, work: impl FnOnce()) {
        let pid = Pid::from_child(self.process.as_ref().unwrap());
        kill_process(pid, Signal::STOP).unwrap();
        work();
        kill_process(pid, Signal::CONT).unwrap();
    }

    pub fn relaunch_with(&mut self, options: &str) {
        self.kill();
        self.launch_with(options);
    }

    /// A command for one of the database's own client programs, with the options that connect it to this server.
    pub fn tool(&self, postgres: &str, mysql: &str) -> Command {
        let program = match (self.backend, env::var_os("MYSQL_SERVER")) {
            (Backend::Postgres, _) => postgres_program(postgres),
            (Backend::Mysql, Some(mysqld)) => PathBuf::from(mysqld).with_file_name(mysql),
            (Backend::Mysql, None) => mysql.into(),
        };
        let port = self.port;
        self.command(
            program,
            &self.backend.pick(
                format!("-h 127.0.0.1 -p {port} -U postgres"),
                format!("--no-defaults -h 127.0.0.1 -P {port} -u root"),
            ),
        )
    }

    pub fn dump(&self) {
        let args = self.backend.pick(
            "-Fc -f dump ids",
            "--result-file=dump --loose-set-gtid-purged=OFF ids",
        );
        assert!(
            self.tool("pg_dump", "mysqldump")
                .args(args.split(' '))
                .status()
                .unwrap()
                .success()
        );
    }

    /// Restores the last dump over the live tables. The module's connection stays open meanwhile.
    pub fn restore_dump(&self) {
        let mut tool = self.tool("pg_restore", "mysql");
        tool.args(
            self.backend
                .pick("--clean --if-exists -d ids", "ids")
                .split(' '),
        );
        assert!(
            tool.stdin(fs::File::open(self.path("dump")).unwrap())
                .status()
                .unwrap()
                .success()
        );
    }

    /// Restores a dump of `original` here.
    pub fn copy_from(&self, original: &Self) {
        // The module recognises a copy by its system identifier and OIDs. All test databases come from one archive, so
        // they share the identifier. Use up some OIDs, so that the copied table gets another OID than the original.
        self.sql("CREATE TABLE unrelated (n int); DROP TABLE unrelated");
        original.dump();
        fs::copy(original.path("dump"), self.path("dump")).unwrap();
        self.restore_dump();
    }

    /// Makes the database refuse or accept the module's writes. On PostgreSQL this affects only new connections.
    pub fn set_read_only(&self, is_read_only: bool) {
        let mut admin = self.admin_session();
        if self.backend == Backend::Mysql {
            admin.run(&format!("SET GLOBAL read_only = {is_read_only}"));
            return;
        }
        admin.run(&format!(
            "ALTER ROLE idgen SET default_transaction_read_only = {is_read_only}"
        ));
    }

    /// How many connections the module's user has, including those that the module has abandoned.
    pub fn connections(&self) -> usize {
        match self.backend {
            Backend::Postgres => self
                .sql("SELECT 'x' FROM pg_stat_activity WHERE usename = 'idgen'")
                .len(),
            Backend::Mysql => self.mysql_connections("").len(),
        }
    }

    /// The IDs of the module's connections whose state in SHOW PROCESSLIST contains `state`.
    pub fn mysql_connections(&self, state: &str) -> Vec<String> {
        let Session(Connection::Mysql(connection), runtime) = &mut self.admin_session() else {
            unreachable!("this is PostgreSQL");
        };
        // MySQL's information_schema.processlist fails while a statement has binary values in it.
        let rows: Vec<mysql_async::Row> = runtime
            .block_on(connection.query("SHOW PROCESSLIST"))
            .unwrap();
        let text = |row: &mysql_async::Row, column: &str| {
            row.get::<Option<String>, _>(column)
                .unwrap()
                .unwrap_or_default()
        };
        let is_wanted =
            |row: &&_| text(row, "User") == "idgen" && text(row, "State").contains(state);
        rows.iter()
            .filter(is_wanted)
            .map(|row| text(row, "Id"))
            .collect()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap_or_default()
    }

    pub fn back_up(&mut self) {
        self.copy_while_stopped("data", "backup");
    }

    pub fn restore_backup(&mut self) {
        self.copy_while_stopped("backup", "data");
    }

    fn copy_while_stopped(&mut self, from: &str, to: &str) {
        self.kill();
        let _ = fs::remove_dir_all(self.path(to));
        copy_directory(self.path(from).as_ref(), self.path(to).as_ref());
        self.launch();
    }

    /// Starts PgBouncer in transaction mode, and returns its port.
    pub fn start_pooler(&mut self) -> u16 {
        let port = free_port();
        let config = format!(
            "[databases]\nids = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
             unix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\n\
             default_pool_size = 2\nserver_round_robin = 1\n",
            self.port
        );
        fs::write(self.path("pooler.ini"), config).unwrap();
        fs::write(self.path("users"), format!("\"idgen\" \"{PASSWORD}\"\n")).unwrap();
        self.pooler = Some(
            self.command("pgbouncer", "pooler.ini")
                .spawn()
                .expect("no PgBouncer: run `make test`"),
        );
        wait_until("PgBouncer starts", || {
            Session::open(&self.url_at(port)).is_some()
        });
        port
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if let Some(mut pooler) = self.pooler.take() {
            let _ = (pooler.kill(), pooler.wait());
        }
        self.kill();
        if thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!(
                "--- {:?}\n{}",
                self.backend,
                lines[lines.len().saturating_sub(20)..].join("\n")
            );
        }
    }
}
