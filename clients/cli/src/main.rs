//! `idgen-cli`: the jobs of an operator that need a loop, a file or several servers. It is a client like any other.
//!
//! Each command has a file of its own. `servers` finds and reaches the servers, `pool` sends many commands at once, and
//! `sheet` has all that concerns CSV.

mod arguments;
mod doctor;
mod drop;
mod import;
mod list;
mod pool;
mod recover;
mod servers;
mod sheet;
mod terminal;

use std::io;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use arguments::{Arguments, Command, WrongUse};
use servers::Deployment;
use terminal::without_passwords;

const FINDING_OR_REFUSAL: u8 = 1;
const WRONG_USE: u8 = 2;

fn main() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(help) if !help.use_stderr() => help.exit(),
        Err(error) => {
            eprint!("{}", without_passwords(&error.to_string()));
            return ExitCode::from(WRONG_USE);
        }
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    let result = runtime
        .map_err(Into::into)
        .and_then(|it| it.block_on(run(arguments)));
    match result {
        Ok(()) => ExitCode::SUCCESS,
        // A reader such as `head` has seen enough.
        Err(error)
            if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("idgen-cli: {}", without_passwords(&format!("{error:#}")));
            ExitCode::from(if error.is::<WrongUse>() {
                WRONG_USE
            } else {
                FINDING_OR_REFUSAL
            })
        }
    }
}

async fn run(Arguments { server, command }: Arguments) -> Result<()> {
    let deployment = Deployment::new(server)?;
    match command {
        Command::Doctor => doctor::run(&deployment).await,
        Command::List(options) => list::run(&deployment, options).await,
        Command::Import(options) => import::run(&deployment, options).await,
        Command::Drop(options) => drop::run(&deployment, options).await,
        Command::Recover(options) => recover::run(&deployment, options).await,
    }
}
