//! Creating, advancing and dropping. Each replies once it is confirmed, and is safe to repeat.

use std::ffi::CStr;

use super::Module;
use super::answer::Answer;
use super::ffi::{Arg, Ctx};
use super::keys::{Found, KeyState};
use crate::core::decode::Parts;
use crate::core::definition::Definition;
use crate::core::error::{Cause, Result, invalid, require};
use crate::core::generator::{Generator, TuningChange};
use crate::core::state::Incarnation;

/// The longest value that INCR leaves: a sign and 19 digits.
const MAX_COUNTER_BYTES: usize = 20;

/// What CREATE does with an INCR key of the same name.
#[derive(Clone, Copy, Default)]
pub enum Existing {
    #[default]
    Refuse,
    Adopt,
}

pub fn new_incarnation() -> Result<Incarnation> {
    getrandom::u64().map_err(|error| {
        Cause::Internal.error(format!("the system has no random numbers: {error}"))
    })
}

impl Module {
    pub fn create(
        &mut self,
        ctx: Ctx,
        key: Arg,
        definition: &Definition,
        tuning: TuningChange,
        existing: Existing,
    ) -> Result<()> {
        self.begin_write()?;
        let found = self.find(ctx, key)?;
        let mut draft = self.draft(found);
        match existing {
            Existing::Refuse => _ = found.refuse_string()?,
            Existing::Adopt => require!(
                found.key == KeyState::String || draft.record().is_live(),
                "there is no counter to ADOPT under this name: check it, or CREATE without ADOPT and then IDGEN.ADVANCE"
            ),
        }
        let is_new = !draft.record().is_live();
        draft.create(self.table.share(definition), tuning, new_incarnation()?)?;
        if found.key == KeyState::String {
            let counter = (ctx.read_string(key, MAX_COUNTER_BYTES))
                .and_then(|text| String::from_utf8(text).ok()?.parse::<i64>().ok())
                .ok_or_else(|| {
                    invalid!("ADOPT needs a key that holds an integer, as INCR leaves it")
                })?;
            let now_ms = draft.record().sole()?.time_at(self.clock());
            if let Ok(seq) = u64::try_from(counter) {
                let time_ms = definition.limits().reset.map(|_| now_ms);
                draft.advance(&Parts {
                    time_ms,
                    node: None,
                    seq,
                })?;
            }
        }
        let event = (is_new || found.key == KeyState::String).then_some(c"idgen.create");
        self.commit(ctx, key, found, draft, event, Answer::Ok)
    }

    pub fn advance(&mut self, ctx: Ctx, key: Arg, id: &[u8]) -> Result<()> {
        self.begin_write()?;
        let found = self.find(ctx, key)?.refuse_string()?;
        let mut draft = self.draft(found);
        let parts = draft.record().sole()?.definition.decode(id)?;
        let event = draft.advance(&parts)?.then_some(c"idgen.advance");
        self.commit(ctx, key, found, draft, event, Answer::Ok)
    }

    pub fn drop_generator(&mut self, ctx: Ctx, key: Arg) -> Result<()> {
        self.begin_write()?;
        let found = self.find(ctx, key)?.refuse_string()?;
        if found.slot.is_none() {
            ctx.reply_integer(0);
            return Ok(());
        }
        let mut draft = self.draft(found);
        let was_live = draft.record().is_live();
        if was_live {
            draft.drop_all();
        }
        let event = was_live.then_some(c"idgen.drop");
        self.commit(
            ctx,
            key,
            found,
            draft,
            event,
            Answer::Integer(was_live.into()),
        )
    }

    /// Checks that this server may write, and brings what is confirmed up to date.
    pub(super) fn begin_write(&mut self) -> Result<()> {
        // The server itself refuses these commands only on a read-only replica.
        if self.is_replica {
            return Err(Cause::ReadOnly
                .error("a replica cannot issue IDs or change generators: use the primary"));
        }
        self.confirmer.refresh(&self.ledger);
        Ok(())
    }

    fn commit(
        &mut self,
        ctx: Ctx,
        key: Arg,
        found: Found,
        draft: Generator,
        event: Option<&CStr>,
        answer: Answer,
    ) -> Result<()> {
        if !self.confirmer.has_confirmed(draft.ticket()) {
            self.confirmer.check_health(&self.ledger)?;
        }
        let slot = self.keep_draft(ctx, key, draft);
        self.publish(ctx, key, slot, found.key);
        if let Some(event) = event {
            ctx.notify(event, key);
        }
        if self.confirm_unless_held(ctx, slot)? {
            self.send(ctx, &answer);
        } else {
            self.hold(ctx, slot, answer);
        }
        Ok(())
    }
}
