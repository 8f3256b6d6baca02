//! IDGEN.RESUME, and the bet of `failover-skip`: every generator moves on, and then the doubt ends.

use std::time::Duration;

use super::calls::{Answer, CallId};
use super::context::Context;
use super::generator::{AdvanceTarget, Clock, Generator};
use super::key::KeyState;
use super::names::Walk;
use super::records::{Records, effect_on_own_key};
use super::right::Access;
use super::store::Ticket;
use crate::id::error::Result;
use crate::stored::message::KeyEffect;
use crate::stored::name::Name;

const STEP: usize = 500;
/// It goes no faster than the file takes the records.
const MAX_UNSYNCED: u64 = 2000;

#[derive(Default)]
pub struct Resume {
    skip: u64,
    walk: Walk,
    /// From its start until what it has done is durable.
    is_under_way: bool,
    /// The write that has ended the doubt.
    last_write: Option<Ticket>,
    callers: Vec<CallId>,
    deadline: Duration,
}

impl Resume {
    /// A repeated command joins the one that is under way, so that it does not skip twice.
    pub fn ask(&mut self, skip: u64, cx: &Context) {
        if cx.right.doubt().is_some() && !self.is_skipping() {
            self.skip = skip;
            self.is_under_way = true;
            self.last_write = None;
            self.walk.start();
        }
        self.deadline = cx.now.steady + cx.settings.timeout;
    }

    pub fn is_under_way(&self) -> bool {
        self.is_under_way
    }

    pub fn is_skipping(&self) -> bool {
        self.walk.is_running()
    }

    pub fn add_caller(&mut self, id: CallId) {
        self.callers.push(id);
    }

    /// When its callers have waited too long since its last step.
    pub fn deadline(&self) -> Option<Duration> {
        (!self.callers.is_empty()).then_some(self.deadline)
    }

    /// The work goes on without the callers.
    pub fn time_out(&mut self, cx: &mut Context) {
        if self.deadline().is_some_and(|it| it <= cx.now.steady) {
            self.reply(&Err(cx.unconfirmed()), cx);
        }
    }

    fn reply(&mut self, reply: &Result<Answer>, cx: &mut Context) {
        for id in std::mem::take(&mut self.callers) {
            cx.driver.release(id, reply.clone());
        }
    }

    pub fn end(&mut self, reply: &Result<Answer>, cx: &mut Context) {
        self.reply(reply, cx);
        *self = Self::default();
    }

    /// Goes on as far as it can. Says whether it has just moved the last generator, and ended the doubt.
    pub fn step(
        &mut self,
        is_table_complete: bool,
        records: &mut Records,
        cx: &mut Context,
    ) -> bool {
        let skip = cx.settings.failover_skip;
        if skip > 0 && cx.right.may_bet() && !self.is_under_way {
            cx.driver.warn(&format!(
                "idgen.failover-skip: sending IDGEN.RESUME SKIP {skip}"
            ));
            self.ask(skip, cx);
        }
        if !self.is_under_way {
            return false;
        }
        cx.driver.file().submit(true);
        let file = cx.driver.file().progress();
        if self.is_skipping() {
            return file.queued - file.synced < MAX_UNSYNCED && self.skip_some(records, cx);
        }
        let last_write = *self.last_write.get_or_insert(file.queued);
        let is_in_table = is_table_complete && !cx.right.is_filling_table();
        match cx.right.access() {
            _ if file.synced < last_write => {}
            Access::File => self.end(&Ok(Answer::Ok), cx),
            Access::Table(_) if is_in_table => self.end(&Ok(Answer::Ok), cx),
            Access::Doubt(doubt) => self.end(&Err(doubt.error()), cx),
            _ => {}
        }
        false
    }

    fn skip_some(&mut self, records: &mut Records, cx: &mut Context) -> bool {
        // The walk moves only when the step is done, so that a panic leaves no generator behind.
        let mut walk = self.walk.clone();
        for index in walk.step(records.names().len(), STEP) {
            let name = Name::from(records.names().name(index));
            let key = records.key_state(&name, cx);
            let before = records.names().record(index).into_owned();
            records.update(&name, cx, |it| skip(it, self.skip, cx.clock()));
            if *records.names().record(index) != before {
                let effect = match key {
                    Ok(KeyState::Generator) => effect_on_own_key(&before),
                    _ => KeyEffect::Leave,
                };
                records.save(index, cx.driver);
                records.publish(index, &before, effect, cx);
            }
        }
        self.walk = walk;
        self.deadline = cx.now.steady + cx.settings.timeout;
        if self.is_skipping() {
            return false;
        }
        cx.right.resume(cx.driver);
        true
    }
}

fn skip(generator: &mut Generator, ids: u64, clock: Clock) {
    if ids > 0 {
        for state in generator.states_mut() {
            if let Some(target) = AdvanceTarget::past_ceiling(state, ids, clock) {
                state.raise_ceiling(target.position, target.span);
            }
        }
        generator.outdate_ranges();
    }
    generator.restart_above_ceiling();
}
