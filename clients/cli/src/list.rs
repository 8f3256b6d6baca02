//! `idgen-cli list`.

use std::io::{self, BufWriter, Write};
use std::pin::pin;

use anyhow::{Context, Result, anyhow};
use futures_util::{StreamExt, future};
use redis::{FromRedisValue, RedisResult, Value, cmd};
use tabwriter::TabWriter;

use crate::arguments::ListOptions;
use crate::pool::{Connection, Pool, is_unknown_generator, matching_names};
use crate::servers::{Deployment, explain};
use crate::sheet::{self, Generator};
use crate::terminal::{printable, quoted};

pub async fn run(deployment: &Deployment, options: ListOptions) -> Result<()> {
    let primaries = deployment.primaries().await?;
    let names = matching_names(&primaries, &options.pattern).await?;
    let pool = Pool::open(deployment, &primaries, names.len()).await?;
    let mut results = pin!(pool.for_each("Reading", names.into_iter(), read_or_explain));
    // Nothing is printed before all has been read, so that a failure leaves no list that looks complete.
    let mut generators = Vec::new();
    while let Some(result) = results.next().await {
        generators.extend(result?);
    }
    let output = BufWriter::new(io::stdout().lock());
    if options.csv {
        sheet::write(output, &generators)?;
    } else {
        write_table(output, &generators)?;
    }
    explain_special_cases(&generators);
    Ok(())
}

/// `None` if the generator has been dropped since it was found.
async fn read_or_explain(connection: Connection, name: Vec<u8>) -> Result<Option<Generator>> {
    let shown = quoted(&name);
    match read(connection, name).await {
        Ok(generator) => generator
            .map(Some)
            .context("the server runs a release of idgen before 3.0"),
        Err(error) if is_unknown_generator(&error) => Ok(None),
        Err(error) => Err(anyhow!("cannot read {shown}: {}", explain(&error))),
    }
}

/// `None` if IDGEN.INFO lacks a field.
async fn read(mut connection: Connection, name: Vec<u8>) -> RedisResult<Option<Generator>> {
    // COUNT comes first, because it makes the server read what other primaries have written to the SQL ledger.
    let (today, info) = future::join(
        connection
            .clone()
            .send::<u64>(cmd("IDGEN.COUNT").arg(&name)),
        connection.send::<Value>(cmd("IDGEN.INFO").arg(&name)),
    )
    .await;
    let (mut last, mut arguments, mut has_conflict) = (None, None, false);
    for (field, value) in info?.into_map_iter().into_iter().flatten() {
        match String::from_redis_value(field)?.as_str() {
            "last" => last = Option::<String>::from_redis_value(value)?,
            "arguments" => arguments = Some(Vec::<String>::from_redis_value(value)?),
            "conflicts" => {
                has_conflict = value.as_sequence().is_some_and(|rivals| !rivals.is_empty())
            }
            _ => {}
        }
    }
    let Some(arguments) = arguments else {
        return Ok(None);
    };
    let last_seq = match &last {
        Some(code) if sheet::has_hidden_secret(&arguments) && !has_conflict => {
            Some(connection.decode_seq(&name, code).await?)
        }
        _ => None,
    };
    Ok(Some(Generator {
        // COUNT refuses a generator that has two definitions.
        today: if has_conflict { None } else { Some(today?) },
        is_scrambled: sheet::has_hidden_secret(&arguments),
        definition: shell_words::join(arguments),
        name,
        last,
        last_seq,
    }))
}

fn write_table(output: impl Write, generators: &[Generator]) -> io::Result<()> {
    let mut table = TabWriter::new(output);
    writeln!(table, "NAME\tLAST ID\tTODAY\tDEFINITION")?;
    for generator in generators {
        writeln!(
            table,
            "{}\t{}\t{}\t{}",
            printable(&generator.name),
            printable(generator.last.as_deref().unwrap_or("-").as_bytes()),
            generator.today.map_or("-".into(), |ids| ids.to_string()),
            printable(generator.definition.as_bytes())
        )?;
    }
    table.flush()
}

fn explain_special_cases(generators: &[Generator]) {
    if let Some(scrambled) = generators.iter().find(|it| it.is_scrambled) {
        eprintln!(
            "The secret of a scrambled generator, such as {}, is never exported. Before you import this list on another \
             server, create each such generator there with IDGEN.CREATE and its secret.",
            quoted(&scrambled.name)
        );
    }
    for in_conflict in generators.iter().filter(|it| it.today.is_none()) {
        eprintln!(
            "{} has two definitions, and only the first is listed. See IDGEN.INFO and IDGEN.REPAIR.",
            quoted(&in_conflict.name)
        );
    }
}
