//! `idgen-cli recover`. The tool only carries pages of records. The promoted replica checks that they come from the right
//! ledger and that none is missing, and it resumes by itself after the last one.

use anyhow::{Result, bail};
use redis::aio::MultiplexedConnection;
use redis::cmd;

use crate::arguments::RecoverOptions;
use crate::servers::{Deployment, Primaries, Server};
use crate::terminal::{can_ask, confirm, counted, progress};

struct Page {
    next_cursor: u64,
    records: usize,
    bytes: Vec<u8>,
}

pub async fn run(deployment: &Deployment, options: RecoverOptions) -> Result<()> {
    let former = deployment.server_at("--from", &options.from)?;
    let Primaries::One(promoted) = deployment.primaries().await? else {
        bail!(
            "a cluster keeps its ledger in a database, so no node has a ledger of its own to recover from"
        );
    };
    let (mut source, mut target) = (former.connect().await?, promoted.connect().await?);
    let mut page = read_page(&former, &mut source, 0).await?;
    let check = cmd("IDGEN.RECOVER")
        .arg(&page.bytes)
        .arg("CHECK")
        .exec_async(&mut target)
        .await;
    check.map_err(|error| promoted.failed(&error))?;

    println!(
        "The ledger of {former} covers the doubt of {promoted}.\n\
         This is safe only if no third server has issued IDs since {former} was the primary. A third server can \
         have done so if it got IDGEN.RESUME, was promoted with failover-skip, or took over by the command FAILOVER."
    );
    if can_ask() && !options.yes {
        confirm(&format!("Was {former} the last server that issued IDs?"))?;
    }

    let generators = former.info(&mut source).await?.get("idgen_generators");
    let bar = progress("Copying", generators.unwrap_or(0));
    let mut copied = 0;
    loop {
        let merged = cmd("IDGEN.RECOVER")
            .arg(&page.bytes)
            .exec_async(&mut target)
            .await;
        merged.map_err(|error| promoted.failed(&error))?;
        copied += page.records;
        bar.set_position(copied as u64);
        if page.next_cursor == 0 {
            break;
        }
        page = read_page(&former, &mut source, page.next_cursor).await?;
    }
    bar.finish_and_clear();
    println!(
        "Copied {}. {promoted} issues IDs again.",
        counted(copied, "generator")
    );
    Ok(())
}

async fn read_page(
    server: &Server,
    connection: &mut MultiplexedConnection,
    cursor: u64,
) -> Result<Page> {
    let reply = cmd("IDGEN.RECORDS")
        .arg(cursor)
        .query_async(connection)
        .await;
    let (next_cursor, records, bytes) = reply.map_err(|error| server.failed(&error))?;
    Ok(Page {
        next_cursor,
        records,
        bytes,
    })
}
