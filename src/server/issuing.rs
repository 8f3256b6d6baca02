//! Issuing IDs: from memory while the confirmed reserve lasts, otherwise after a reservation.

use super::answer::{Answer, Encoding, HeldIds, Shape, send_ids};
use super::ffi::{Arg, Ctx};
use super::managing::new_incarnation;
use super::table::Slot;
use super::{Module, settings};
use crate::core::calendar::Zone;
use crate::core::definition::{Definition, Kind, MAX_EXACT, Sequence, Timestamp};
use crate::core::error::{Result, require};
use crate::core::generator::{Generator, TuningChange};
use crate::core::grant::{Clock, Grant, Node, Request};

/// What NEXT or SEGMENT asks for.
pub struct Order {
    pub ids: u64,
    pub shape: Shape,
    pub node: Option<u64>,
    pub encoding: Encoding,
}

impl Order {
    #[inline(always)]
    fn plan(&self, ctx: Ctx, generator: &Generator, clock: Clock) -> Result<Grant> {
        let request = Request {
            ids: self.ids,
            is_segment: self.shape == Shape::FirstAndLast,
            node: (self.node).map_or_else(|| Node::Server(settings::NODE_ID.get()), Node::Given),
        };
        let grant = generator.plan(&request, clock)?;
        if self.encoding == Encoding::Integer {
            let definition = &generator.record().sole()?.definition;
            require!(
                definition.template().is_none(),
                "INTEGER does not apply to a generator with a FORMAT: leave it out"
            );
            require!(
                grant.number(definition, grant.ids - 1) <= MAX_EXACT || !ctx.is_script(),
                "a script would round this ID, which is 2^53 or more: leave out INTEGER to get it as a string"
            );
        }
        Ok(grant)
    }

    fn default_definition(&self) -> Result<Definition> {
        let kind = match self.shape {
            Shape::FirstAndLast => Kind::Sequence(Sequence::DEFAULT),
            Shape::One | Shape::Each => Kind::Timestamp(Timestamp::DEFAULT),
        };
        Definition::new(kind, Zone::default())
    }
}

impl Module {
    /// The fast path: no write, replication, system call, lock or allocation.
    #[inline]
    pub fn issue(&mut self, ctx: Ctx, key: Arg, order: &Order) -> Result<()> {
        let clock = self.clock();
        if let Some(slot) = self.find_present(ctx, key, clock.now_ms) {
            let generator = self.table.generator(slot);
            generator.catch_up(self.confirmer.progress());
            // A replica never has a confirmed reserve, so it needs no check here.
            if let Ok(grant) = order.plan(ctx, generator, clock)
                && generator.is_confirmed(&grant)
                && !generator.needs_reservation(&grant, clock.now_ms)
            {
                return self.send_confirmed(ctx, slot, &grant, order);
            }
        }
        self.reserve_and_issue(ctx, key, order, clock)
    }

    #[inline(always)]
    fn send_confirmed(&mut self, ctx: Ctx, slot: Slot, grant: &Grant, order: &Order) -> Result<()> {
        let generator = self.table.generator(slot);
        generator.take(grant);
        generator.count(grant);
        let definition = &generator.record().sole()?.definition;
        send_ids(
            ctx,
            definition,
            grant,
            order.shape,
            order.encoding,
            &mut self.scratch,
        );
        let reached_ms = generator.reached_ms();
        self.table.note_reached(reached_ms);
        self.stats.note_issued(grant.ids);
        Ok(())
    }

    #[cold]
    #[inline(never)]
    fn reserve_and_issue(&mut self, ctx: Ctx, key: Arg, order: &Order, clock: Clock) -> Result<()> {
        let found = self.find(ctx, key)?;
        self.begin_write()?;
        let mut draft = self.draft(found.refuse_string()?);
        let is_new = !draft.record().is_live();
        if is_new {
            require!(
                settings::AUTO_CREATE.get(),
                "no such generator, and idgen.auto-create is off: define it with IDGEN.CREATE"
            );
            let definition = self.table.share(&order.default_definition()?);
            draft.create(definition, TuningChange::default(), new_incarnation()?)?;
        }
        let grant = order.plan(ctx, &draft, clock)?;
        let is_confirmed = draft.is_confirmed(&grant);
        if !is_confirmed {
            self.confirmer.check_health(&self.ledger)?;
        }
        draft.reserve(&grant, clock.now_ms);
        self.stats.reservations += u64::from(draft.ticket().is_none());
        let slot = self.keep_draft(ctx, key, draft);
        self.publish(ctx, key, slot, found.key);
        if is_new {
            ctx.notify(c"idgen.create", key);
        }

        if is_confirmed || self.confirm_unless_held(ctx, slot)? {
            return self.send_confirmed(ctx, slot, &grant, order);
        }
        self.table.update(slot, |generator| generator.take(&grant));
        let record = self.table.entry(slot).generator.record();
        let ids = HeldIds {
            slot,
            incarnation: record.incarnations().last(),
            definition: record.sole()?.definition.clone(),
            grant,
            shape: order.shape,
            encoding: order.encoding,
        };
        self.hold(ctx, slot, Answer::Ids(ids));
        Ok(())
    }
}
