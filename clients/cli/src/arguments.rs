//! The command line. The comments here are the text of `--help`.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

/// Checks, lists, imports, drops and recovers the generators of idgen.
#[derive(Parser)]
#[command(
    name = "idgen-cli",
    version,
    after_help = "Examples:
  idgen-cli doctor
  idgen-cli -u redis://redis-1:6379/2 list 'invoice:*'
  idgen-cli import highest-ids.csv
  idgen-cli drop 'tenant:7:*'
  idgen-cli -u redis://sentinel-1:26379 --master mymaster recover --from redis://redis-1:6379

Exit status: 0 for success, 1 for a finding or a refusal, 2 for wrong use."
)]
pub struct Arguments {
    #[command(flatten)]
    pub server: ServerOptions,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Args)]
#[command(next_help_heading = "Connection")]
pub struct ServerOptions {
    /// Any server or cluster node, or with --master a Sentinel: redis://[user:password@]host:port[/database].
    /// Write rediss:// for TLS. The password can also come from the variable REDISCLI_AUTH
    #[arg(short, long, global = true, default_value = "redis://127.0.0.1:6379")]
    pub url: String,
    /// The name under which Sentinel knows the group. If Sentinel has a password of its own, put it into the
    /// variable IDGEN_SENTINEL_AUTH
    #[arg(long, global = true, value_name = "NAME")]
    pub master: Option<String>,
    /// For TLS: the certificate authorities to trust, in place of the system's
    #[arg(long, global = true, value_name = "FILE")]
    pub cacert: Option<PathBuf>,
    /// For TLS: a client certificate
    #[arg(long, global = true, value_name = "FILE", requires = "key")]
    pub cert: Option<PathBuf>,
    /// For TLS: the private key of the client certificate
    #[arg(long, global = true, value_name = "FILE", requires = "cert")]
    pub key: Option<PathBuf>,
    /// For TLS: do not check the servers' certificates
    #[arg(long, global = true)]
    pub insecure: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Asks every primary and replica whether it is safe, and compares them with each other
    #[command(
        after_help = "Example:\n  idgen-cli -u redis://sentinel-1:26379 --master mymaster doctor"
    )]
    Doctor,
    /// Lists the generators, each with its last ID, today's count and its definition
    #[command(
        after_help = "Examples:\n  idgen-cli list 'invoice:*'\n  idgen-cli list --csv > generators.csv"
    )]
    List(ListOptions),
    /// Creates generators from a CSV file, and raises each above its last ID. It never lowers one
    #[command(
        after_help = "The file needs a header with the columns `name` and `last`. With a column `definition`, a
new generator gets that definition, and otherwise it becomes a SEQUENCE. The whole file is checked
before anything is changed.

Examples:
  idgen-cli import generators.csv --dry-run
  psql --csv -c \"SELECT 'customer' AS name, max(id) AS last FROM customers\" | idgen-cli import -"
    )]
    Import(ImportOptions),
    /// Erases every generator that matches a pattern. Their IDs can then be issued again
    #[command(after_help = "Example:\n  idgen-cli drop 'tenant:7:*'")]
    Drop(DropOptions),
    /// Ends the doubt of a promoted replica, by copying the ledger of the former primary
    #[command(
        after_help = "The former primary has to be running again, as a replica, on its own ledger file.

Example:
  idgen-cli -u redis://sentinel-1:26379 --master mymaster recover --from redis://redis-1:6379"
    )]
    Recover(RecoverOptions),
}

#[derive(Args)]
pub struct ListOptions {
    /// Which generators to list, written as for the MATCH of SCAN
    #[arg(default_value = "*")]
    pub pattern: OsString,
    /// Writes CSV, which `import` and spreadsheets read
    #[arg(long)]
    pub csv: bool,
}

#[derive(Args)]
pub struct ImportOptions {
    /// A CSV file, or - for standard input
    pub file: PathBuf,
    /// Creates the generators, and ignores the column `last`
    #[arg(long)]
    pub definitions_only: bool,
    /// Checks the file against the server, and changes nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Args)]
pub struct DropOptions {
    /// Which generators to drop, written as for the MATCH of SCAN
    pub pattern: OsString,
    /// Does not ask first. This is needed when there is no terminal
    #[arg(long)]
    pub yes: bool,
}

#[derive(Args)]
pub struct RecoverOptions {
    /// The former primary. If this URL has no user or password, those of --url are used
    #[arg(long, value_name = "URL")]
    pub from: String,
    /// Does not ask first
    #[arg(long)]
    pub yes: bool,
}

/// A mistake on the command line that shows only after it has been parsed.
#[derive(Debug)]
pub struct WrongUse(pub String);

impl fmt::Display for WrongUse {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for WrongUse {}
