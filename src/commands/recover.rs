//! IDGEN.RECORDS and IDGEN.RECOVER, by which `idgen-cli recover` copies a former primary's ledger.

use super::args::{OptionParser, number};
use super::command::ModuleCommand;
use crate::ffi::{Arg, Argument, Ctx, KeyUse, Reply, Spec};
use crate::host::{Effect, Host, calls, wait_mode};
use crate::id::error::{Result, invalid};
use crate::stored::Stored;
use crate::stored::recovery::RecordPage;

pub struct RecordsCommand;

impl ModuleCommand for RecordsCommand {
    // This command changes nothing. It counts as dangerous because a record can hold the secret key of SCRAMBLE.
    const EFFECT: Effect = Effect::EndangersAll;
    const SPEC: Spec = Spec {
        name: c"idgen.records",
        summary:
            c"Internal: returns a page of this server's ledger records, for idgen-cli recover.",
        since: c"3.0.0",
        complexity: c"O(1) for each page",
        arity: 2,
        flags: c"readonly allow-stale",
        acl_categories: c"read slow dangerous",
        key: KeyUse::NoKey,
        arguments: &[Argument::integer(c"cursor")],
    };

    fn run(host: &mut Host, ctx: Ctx, args: &[Arg]) -> Result<()> {
        let cursor = number("the cursor", args[0].bytes(), 0..=u32::MAX.into())?;
        let page = host.engine.record_page(cursor as usize);
        let next_cursor = if page.is_last { 0 } else { page.end };
        ctx.reply(&Reply::Array(vec![
            Reply::text(next_cursor),
            Reply::Integer(page.records.len() as i64),
            Reply::Bulk(page.encode()),
        ]));
        Ok(())
    }
}

pub struct Recover;

impl ModuleCommand for Recover {
    const EFFECT: Effect = Effect::EndangersAll;
    const SPEC: Spec = Spec {
        name: c"idgen.recover",
        summary: c"Internal: merges a page of a former primary's records, for idgen-cli recover. The last page ends the doubt.",
        arity: -2,
        flags: c"write",
        acl_categories: c"write slow dangerous",
        arguments: &[Argument::string(c"page"), Argument::word(c"CHECK").optional()],
        ..RecordsCommand::SPEC
    };

    fn run(host: &mut Host, ctx: Ctx, args: &[Arg]) -> Result<()> {
        ctx.redact(1);
        let only_checks = OptionParser::new(&args[1..], &["CHECK"])
            .next_name()?
            .is_some();
        let page = RecordPage::decode(args[0].bytes()).ok_or_else(|| {
            invalid!("the page of records is damaged, or comes from another version of idgen. Run the same version on both \
                 servers")
        })?;
        if only_checks {
            host.engine.check_recovery(&page)?;
            ctx.reply_ok();
            return Ok(());
        }
        calls::manage_server(host, ctx, |engine, driver| {
            engine.recover(&page, wait_mode(ctx), driver)
        })
    }
}
