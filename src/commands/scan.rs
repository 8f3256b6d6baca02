//! IDGEN.SCAN.

use super::args::{OptionParser, keyword, number};
use super::command::ModuleCommand;
use crate::engine::Trouble;
use crate::engine::glob::{self, MAX_PATTERN_BYTES};
use crate::ffi::{Arg, Argument, Ctx, KeyUse, Reply, Spec};
use crate::host::{Effect, Host};
use crate::id::error::{Result, require};

const DEFAULT_COUNT: u64 = 100;
const MAX_COUNT: u64 = 10_000;
/// A call ends early once it may have compared or copied this many bytes.
const MAX_WORK: usize = 8 << 20;
/// The work that is counted for each generator under STATE, which has to decode packed generators. So one call looks at
/// about 1,000 at most.
const STATE_WORK: usize = MAX_WORK / 1000;

/// Stands for position 0 in a reply, because a cursor of 0 would tell the client that the scan has ended.
const AT_THE_START: usize = u32::MAX as usize;

const STATES: &[Argument] = &[
    Argument::word(c"NEAR-END"),
    Argument::word(c"AHEAD"),
    Argument::word(c"CONFLICT"),
];

pub struct Scan;

impl ModuleCommand for Scan {
    const EFFECT: Effect = Effect::Reads;
    const SPEC: Spec = Spec {
        name: c"idgen.scan",
        summary:
            c"Iterates over the generators and remembered keys of this database, including those whose key has been deleted.",
        since: c"1.0.0",
        complexity: c"O(N) for a COUNT of N",
        arity: -2,
        flags: c"readonly",
        acl_categories: c"read keyspace slow",
        key: KeyUse::NoKey,
        arguments: &[
            Argument::integer(c"cursor"),
            Argument::string(c"pattern").option(c"MATCH"),
            Argument::integer(c"count").option(c"COUNT"),
            Argument::one_of(c"state", STATES).option(c"STATE"),
        ],
    };

    fn run(host: &mut Host, ctx: Ctx, args: &[Arg]) -> Result<()> {
        let mut cursor =
            number("the cursor", args[0].bytes(), 0..=u32::MAX.into())? as usize % AT_THE_START;
        let mut options = OptionParser::new(&args[1..], &["MATCH", "COUNT", "STATE"]);
        let mut pattern = &b"*"[..];
        let mut count = DEFAULT_COUNT;
        let mut trouble = None;
        while let Some(name) = options.next_name()? {
            match name {
                "MATCH" => pattern = options.value()?,
                "STATE" => {
                    let index = keyword(
                        "state",
                        options.value()?,
                        &["near-end", "ahead", "conflict"],
                    )?;
                    trouble = Some([Trouble::NearEnd, Trouble::Ahead, Trouble::Conflict][index]);
                }
                _ => count = options.number(1..=MAX_COUNT)?,
            }
        }
        require!(
            pattern.len() <= MAX_PATTERN_BYTES,
            "MATCH is longer than {MAX_PATTERN_BYTES} bytes"
        );

        let (engine, mut driver) = host.in_context(ctx);
        let expects_names =
            engine.is_reading_table(&mut driver) || engine.is_walking_keys(&mut driver);
        let views = engine.views(&mut driver);
        let mut names = views.names(cursor, trouble);
        let mut keys = Vec::new();
        let mut work = 0;
        for ((db, key), is_wanted) in names.by_ref().take(count as usize) {
            if db == ctx.db() && is_wanted && glob::matches(pattern, key) {
                keys.push(Reply::Bulk(key.to_vec()));
            }
            cursor += 1;
            work += key.len() * pattern.len() + trouble.map_or(0, |_| STATE_WORK);
            if work > MAX_WORK {
                break;
            }
        }
        // While the server is still reading the SQL ledger or walking over its keys, more generators may appear, so the
        // scan does not end. A script is the exception: that work cannot go on while the script runs, so its loop would
        // never end.
        let has_more = names.next().is_some() || expects_names && ctx.can_block();
        let next = match (has_more, cursor) {
            (false, _) => 0,
            (true, 0) => AT_THE_START,
            (true, _) => cursor,
        };
        ctx.reply(&Reply::Array(vec![Reply::text(next), Reply::Array(keys)]));
        Ok(())
    }
}
