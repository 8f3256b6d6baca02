//! `idgen-cli drop`.

use std::pin::pin;

use anyhow::{Result, anyhow, bail};
use futures_util::StreamExt;
use redis::cmd;

use crate::arguments::{DropOptions, WrongUse};
use crate::pool::{Connection, Pool, matching_names};
use crate::servers::{Deployment, explain};
use crate::terminal::{can_ask, confirm, counted, quoted};

const SHOWN_NAMES: usize = 3;

pub async fn run(deployment: &Deployment, options: DropOptions) -> Result<()> {
    let primaries = deployment.primaries().await?;
    let names = matching_names(&primaries, &options.pattern).await?;
    let pattern = quoted(options.pattern.as_encoded_bytes());
    if names.is_empty() {
        println!("No generator matches {pattern}.");
        return Ok(());
    }
    let examples: Vec<_> = names
        .iter()
        .take(SHOWN_NAMES)
        .map(|name| quoted(name))
        .collect();
    println!(
        "{pattern} matches {}: {}{}. After the drop, their IDs can repeat.",
        counted(names.len(), "generator"),
        examples.join(", "),
        if names.len() > SHOWN_NAMES {
            " and others"
        } else {
            ""
        }
    );
    if !options.yes {
        if !can_ask() {
            bail!(WrongUse(
                "nothing was dropped. There is no terminal to ask on, so add --yes".into()
            ));
        }
        confirm("Drop them?")?;
    }

    let pool = Pool::open(deployment, &primaries, names.len()).await?;
    let mut results = pin!(
        pool.for_each("Dropping", names.iter(), |connection, name| drop_one(
            connection, name
        ))
    );
    while let Some(result) = results.next().await {
        result?;
    }
    println!("Dropped {}.", counted(names.len(), "generator"));
    Ok(())
}

async fn drop_one(mut connection: Connection, name: &[u8]) -> Result<()> {
    connection.send(cmd("IDGEN.DROP").arg(name)).await.map_err(|error| {
        anyhow!(
            "cannot drop {}: {}\nOther generators may have been dropped. Fix the cause, and run the same command again",
            quoted(name),
            explain(&error)
        )
    })
}
