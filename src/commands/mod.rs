//! The IDGEN commands. Each one is declared in one place, beside the handler that parses its arguments, calls the host,
//! and replies. The stand-ins for INCR, GET and SET are in `host::counters`.
//!
//! This folder may call `host`, `engine`, `stored`, `id` and `ffi`.

pub mod args;
mod command;
pub mod definition;
mod internal;
mod issue;
mod look_up;
mod manage;
mod recover;
mod scan;
mod secrets;
mod status;

use std::marker::PhantomData;

use crate::engine::{Answer, Operation};
use crate::ffi::{self, Arg, Ctx, NewName, Setup, Spec};
use crate::host::calls::{self, run_command};
use crate::host::{Delivery, Host, Wait, counters};
use crate::id::error::Result;
use command::ModuleCommand;
use secrets::hide_secret;

/// Adds the steps that all commands share: borrowing the host, the ACL check, and the look-up in the SQL ledger.
struct Hosted<C>(PhantomData<C>);

impl<C: ModuleCommand> ffi::Command for Hosted<C> {
    const SPEC: Spec = C::SPEC;

    #[inline(always)]
    fn run(ctx: Ctx, words: &[Arg]) -> Option<&'static NewName> {
        run_command(ctx, |host| {
            if !host.permissions.admit(ctx, C::EFFECT, words) {
                return Ok(());
            }
            if let Some(interest) = C::INTEREST
                && let (engine, mut driver, name) = host.at_key(ctx, words[1])
                && engine.views(&mut driver).must_look_up(&name, interest)
            {
                hide_secret(ctx, &words[1..]);
                let wait = Wait::for_client(ctx, Delivery::Continue(Self::run_after_look_up));
                match calls::call(host, ctx, words[1], Operation::Read, wait) {
                    Some(answer) => check_look_up(host, ctx, words[1], answer)?,
                    None => return Ok(()),
                }
            }
            C::run(host, ctx, &words[1..])
        });
        None
    }
}

impl<C: ModuleCommand> Hosted<C> {
    fn run_after_look_up(ctx: Ctx, words: &[Arg], answer: Result<Answer>) {
        run_command(ctx, |host| {
            check_look_up(host, ctx, words[1], answer)?;
            C::run(host, ctx, &words[1..])
        });
    }
}

/// If the look-up has failed, the command still answers from memory, provided that this server knows the generator.
fn check_look_up(host: &mut Host, ctx: Ctx, key: Arg, answer: Result<Answer>) -> Result<()> {
    let (engine, mut driver, name) = host.at_key(ctx, key);
    match answer {
        Err(error) if !engine.views(&mut driver).knows(&name) => Err(error),
        _ => Ok(()),
    }
}

pub fn register(setup: &Setup) -> std::result::Result<(), String> {
    setup.add_command::<Hosted<issue::Next>>()?;
    setup.add_command::<Hosted<issue::Segment>>()?;
    setup.add_command::<Hosted<issue::Peek>>()?;
    counters::register(setup)?;
    setup.add_command::<Hosted<manage::Create>>()?;
    setup.add_command::<Hosted<manage::Alter>>()?;
    setup.add_command::<Hosted<manage::Advance>>()?;
    setup.add_command::<Hosted<manage::Repair>>()?;
    setup.add_command::<Hosted<manage::RewindCommand>>()?;
    setup.add_command::<Hosted<manage::Drop>>()?;
    setup.add_command::<Hosted<manage::ResumeCommand>>()?;
    setup.add_command::<Hosted<status::Info>>()?;
    setup.add_command::<Hosted<status::Count>>()?;
    setup.add_command::<Hosted<status::Doctor>>()?;
    setup.add_command::<Hosted<scan::Scan>>()?;
    setup.add_command::<Hosted<look_up::Decode>>()?;
    setup.add_command::<Hosted<look_up::Bounds>>()?;
    setup.add_command::<Hosted<recover::RecordsCommand>>()?;
    setup.add_command::<Hosted<recover::Recover>>()?;
    setup.add_command::<Hosted<internal::Sync>>()?;
    setup.add_command::<Hosted<internal::Merge>>()?;
    setup.add_command::<Hosted<internal::BarrierCommand>>()
}
