//! `idgen-cli import`. It first asks the server, row by row, what the import would do. Only if every row is accepted does
//! it change anything.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::pin::pin;

use anyhow::{Context, Result, anyhow, bail};
use futures_util::StreamExt;
use redis::{Cmd, RedisResult, cmd};

use crate::arguments::ImportOptions;
use crate::pool::{Connection, Pool, is_unknown_generator};
use crate::servers::{Deployment, explain};
use crate::sheet::{self, Contents, Problem, Row, Wanted};
use crate::terminal::{counted, quoted};

const SHOWN_LINES: usize = 20;

/// What the import does for one row.
#[derive(Clone, Copy)]
struct Step<'a> {
    row: &'a Row,
    /// The words to create the generator with. `None` if the generator exists.
    creation: Option<&'a str>,
}

pub async fn run(deployment: &Deployment, options: ImportOptions) -> Result<()> {
    let wanted = if options.definitions_only {
        Wanted::Definitions
    } else {
        Wanted::LastIds
    };
    let Contents {
        mut rows,
        mut problems,
        roundings,
    } = sheet::read(open(&options.file)?, wanted)?;
    problems.extend(share_definitions(&mut rows));
    refuse_if_any(problems)?;

    let primaries = deployment.primaries().await?;
    let pool = Pool::open(deployment, &primaries, rows.len()).await?;
    let steps = check_all(&pool, &rows).await?;
    for line in shown(&roundings) {
        eprintln!("{line}");
    }
    if !options.dry_run {
        let mut results = pin!(pool.for_each("Importing", steps.iter().copied(), carry_out));
        while let Some(result) = results.next().await {
            result?;
        }
    }
    report(&steps, &options);
    Ok(())
}

fn open(path: &Path) -> Result<Box<dyn Read>> {
    if path == Path::new("-") {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(File::open(path).with_context(|| {
        format!("cannot read {}", path.display())
    })?))
}

/// A generator may have several rows, as when two tables use its IDs. All of them get its one definition.
fn share_definitions(rows: &mut [Row]) -> Vec<Problem> {
    let mut defined_in = HashMap::new();
    for (index, row) in rows
        .iter()
        .enumerate()
        .filter(|(_, row)| row.definition.is_some())
    {
        defined_in.entry(row.name.clone()).or_insert(index);
    }
    let mut problems = Vec::new();
    for index in 0..rows.len() {
        let Some(&first) = defined_in.get(&rows[index].name) else {
            continue;
        };
        if rows[index].definition.is_none() {
            rows[index].definition = rows[first].definition.clone();
        } else if rows[index].definition != rows[first].definition {
            problems.push(rows[index].problem(&format!(
                "line {} gives it another definition",
                rows[first].line
            )));
        }
    }
    problems
}

async fn check_all<'a>(pool: &Pool, rows: &'a [Row]) -> Result<Vec<Step<'a>>> {
    let (mut steps, mut problems) = (Vec::with_capacity(rows.len()), Vec::new());
    let check_row = async |connection, row| (row, check(connection, row).await);
    let mut results = pin!(pool.for_each("Checking", rows.iter(), check_row));
    while let Some((row, result)) = results.next().await {
        match result {
            Ok(Ok(step)) => steps.push(step),
            Ok(Err(reason)) => problems.push(row.problem(&reason)),
            Err(error) if is_about_the_row(&error) => problems.push(row.problem(&explain(&error))),
            Err(error) => bail!("nothing was imported: {}", explain(&error)),
        }
    }
    refuse_if_any(problems)?;
    Ok(steps)
}

fn is_about_the_row(error: &redis::RedisError) -> bool {
    let is_unknown_command = error
        .detail()
        .is_some_and(|it| it.starts_with("unknown command"));
    matches!(error.code(), Some("ERR" | "WRONGTYPE")) && !is_unknown_command
}

/// Changes nothing. The inner error is why this tool refuses the row, and the outer one why the server does.
async fn check(mut connection: Connection, row: &Row) -> RedisResult<Result<Step<'_>, String>> {
    let exists = match connection
        .send::<()>(cmd("IDGEN.INFO").arg(&row.name))
        .await
    {
        Ok(()) => true,
        // A listed key that idgen has not remembered holds a string. PEEK says whether that is in the way.
        Err(error) if is_unknown_generator(&error) || error.code() == Some("WRONGTYPE") => false,
        Err(error) => return Err(error),
    };
    if let Some(doubt) = row.doubt_about_name.filter(|_| !exists) {
        return Ok(Err(format!(
            "{doubt}, and no generator has this name. If the name is right, give its bytes in a column name_hex"
        )));
    }
    let words = words_of(row.definition.as_deref());
    let is_secret_hidden = sheet::has_hidden_secret(&words);
    if is_secret_hidden && !exists {
        return Ok(Err("it is scrambled, and its secret is never exported. Create it first with IDGEN.CREATE, this \
                       line's definition and the secret in place of (hidden). Then run this import again"
            .into()));
    }
    // With another secret the same numbers give other codes, some of which are in use.
    if let (true, Some(code), Some(seq)) = (exists, &row.last, row.last_seq)
        && connection.decode_seq(&row.name, code).await? != seq
    {
        return Ok(Err("on this server the code in `last` does not stand for the number in `last_seq`. The generator \
                       was created with another secret, so its codes could repeat"
            .into()));
    }

    let creation = (!exists).then(|| row.definition.as_deref().unwrap_or("SEQUENCE"));
    let mut peek = cmd("IDGEN.PEEK");
    peek.arg(&row.name).arg("NODE").arg(0);
    if let (Some(last), None) = (&row.last, row.last_seq) {
        peek.arg("AFTER").arg(last);
    }
    add_definition(
        &mut peek,
        creation.or(row.definition.as_deref().filter(|_| !is_secret_hidden)),
    );
    match connection.send::<()>(&peek).await {
        // A generator that has given its very last ID can be imported too.
        Err(error) if error.code() != Some("EXHAUSTED") => Err(error),
        _ => Ok(Ok(Step { row, creation })),
    }
}

/// One command creates and raises, so that no client can take a low ID from a generator that has just been created.
async fn carry_out(mut connection: Connection, Step { row, creation }: Step<'_>) -> Result<()> {
    let mut command = cmd("IDGEN.ADVANCE");
    command.arg(&row.name);
    match (row.last_seq, &row.last, creation) {
        (Some(seq), _, _) => add_definition(command.arg("SEQ").arg(seq), creation),
        (None, Some(last), _) => add_definition(command.arg(last), creation),
        (None, None, Some(_)) => {
            command = cmd("IDGEN.CREATE")
                .arg(&row.name)
                .arg(words_of(creation))
                .take()
        }
        (None, None, None) => return Ok(()),
    }
    connection.send(&command).await.map_err(|error| {
        anyhow!(
            "line {}: cannot import {}: {}\nOther lines have been imported. Fix the cause, and run the same command again",
            row.line,
            quoted(&row.name),
            explain(&error)
        )
    })
}

fn add_definition(command: &mut Cmd, definition: Option<&str>) {
    if definition.is_some() {
        command.arg("AS").arg(words_of(definition));
    }
}

fn words_of(definition: Option<&str>) -> Vec<String> {
    shell_words::split(definition.unwrap_or_default())
        .expect("it was checked when the file was read")
}

fn refuse_if_any(mut problems: Vec<Problem>) -> Result<()> {
    if problems.is_empty() {
        return Ok(());
    }
    problems.sort_by_key(|problem| problem.line);
    bail!(
        "nothing was imported, because of {}:\n{}",
        counted(problems.len(), "problem"),
        shown(&problems).join("\n")
    )
}

fn shown(problems: &[Problem]) -> Vec<String> {
    let first = problems.iter().take(SHOWN_LINES);
    let mut lines: Vec<_> = first
        .map(|it| format!("line {}: {}", it.line, it.text))
        .collect();
    if problems.len() > SHOWN_LINES {
        lines.push(format!("... and {} more", problems.len() - SHOWN_LINES));
    }
    lines
}

fn report(steps: &[Step], options: &ImportOptions) {
    let generators = |is_counted: fn(&Step) -> bool| {
        let names: HashSet<_> = steps
            .iter()
            .filter(|it| is_counted(it))
            .map(|it| &it.row.name)
            .collect();
        names.len()
    };
    let (all, created) = (generators(|_| true), generators(|it| it.creation.is_some()));
    let raised = generators(|it| it.row.last.is_some() || it.row.last_seq.is_some());
    let (create, go_on) = if options.dry_run {
        ("would be created", "would go on")
    } else {
        ("created", "now go on")
    };
    print!(
        "{} in the file: {created} {create}",
        counted(all, "generator")
    );
    if options.definitions_only {
        println!(".");
    } else if raised == all {
        println!(", and all {go_on} above their last ID.");
    } else {
        println!(
            ", {raised} {go_on} above their last ID, and the file has no last ID for {}.",
            all - raised
        );
    }
    let plain = generators(|it| it.creation.is_some() && it.row.definition.is_none());
    if plain > 0 {
        println!(
            "The file has no definition for {plain} of the new generators. Each of those is a plain SEQUENCE."
        );
    }
    if options.dry_run {
        println!("This was a dry run. Nothing was changed.");
    }
}
