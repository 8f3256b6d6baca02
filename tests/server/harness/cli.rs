//! Runs `idgen-cli`. `IDGEN_CLI` names the program (default: a debug build of this checkout).

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::{env, fs};

use super::Server;
use super::server::build;

pub static CLI_PATH: LazyLock<PathBuf> = LazyLock::new(|| match env::var_os("IDGEN_CLI") {
    Some(path) => fs::canonicalize(path).unwrap(),
    None => build(&["--package", "idgen-cli"]).join("idgen-cli"),
});

pub fn cli_command(url: &str, words: &[&str]) -> Command {
    let mut command = Command::new(&*CLI_PATH);
    command
        .args(["-u", url])
        .args(words)
        .env_remove("REDISCLI_AUTH");
    command
}

#[derive(Debug)]
pub struct CliOutput {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl CliOutput {
    pub fn of(command: &mut Command, input: &[u8]) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        // The write may fail: if the program refuses its arguments, it exits without reading its input.
        _ = child.stdin.take().unwrap().write_all(input);
        let output = child.wait_with_output().unwrap();
        Self {
            status: output.status.code().unwrap(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    /// Asserts that the program has succeeded, and returns its standard output.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.status, 0, "{self:?}");
        self.stdout
    }

    #[track_caller]
    pub fn assert_fails(&self, status: i32, cause: &str) {
        let has_cause = self.stderr.contains(cause) || self.stdout.contains(cause);
        assert!(
            self.status == status && has_cause,
            "no {status} with {cause:?}: {self:?}"
        );
    }
}

impl Server {
    pub fn cli(&self, words: &[&str]) -> CliOutput {
        CliOutput::of(&mut cli_command(&self.url(), words), b"")
    }

    pub fn import(&self, file: impl AsRef<[u8]>) -> CliOutput {
        CliOutput::of(
            &mut cli_command(&self.url(), &["import", "-"]),
            file.as_ref(),
        )
    }
}
