//! IDGEN.RESUME, which the setting `failover-skip` also runs. Every generator first skips ahead if SKIP is given, and
//! then the doubt ends.

use std::time::Duration;

use super::key_search::{KeySearch, write_seen_numbers};
use crate::engine::authority::Access;
use crate::engine::catalog::names::Walk;
use crate::engine::catalog::records::{Records, effect_on_own_key};
use crate::engine::context::Context;
use crate::engine::dataset::Dataset;
use crate::engine::model::call::{Answer, CallId};
use crate::engine::model::generator::{AdvanceTarget, Clock, Generator};
use crate::engine::model::key::KeyState;
use crate::engine::ports::store::{Ticket, Urgency};
use crate::id::error::{Cause, Error, Result, invalid, quoted, require};
use crate::stored::message::KeyEffect;
use crate::stored::name::Name;

const STEP: usize = 500;
/// Skipping pauses while the file has this many writes to sync, so that it cannot outrun the disk.
const MAX_UNSYNCED: u64 = 2000;
/// A remembered number skips no further than a plain sequence can, which is a tenth of all its IDs.
const MAX_REMEMBERED_SKIP: u64 = i64::MAX as u64 / 10;

#[derive(Default)]
pub struct Resume {
    stage: ResumeStage,
    /// The largest SKIP that has been asked for, and how much of that every generator has skipped.
    wanted_skip: u64,
    skipped: u64,
    callers: Vec<CallId>,
    deadline: Duration,
    /// The progress of the walk over listed keys, when it was last looked at.
    search_progress: u64,
    /// Keeps a `failover-skip` that has been refused from being tried again in every turn.
    has_refused_skip: bool,
    /// The reply of the last RESUME that has ended, for a caller that could not be blocked.
    last_reply: Option<Result<Answer>>,
}

#[derive(Clone, Default)]
enum ResumeStage {
    #[default]
    Idle,
    /// Nothing has changed yet. The server has yet to know whether it is in doubt, or which listed keys it has.
    Waiting,
    /// Each generator skips this many IDs.
    Skipping(Walk, u64),
    /// The doubt has ended, but that is not durable yet. The ticket is the file's write to wait for, once it is known.
    Saving(Option<Ticket>),
}

impl Resume {
    /// A client that gets TRYAGAIN repeats its RESUME SKIP. The repeated command joins the one that is under way, so
    /// that the generators do not skip twice.
    pub fn ask(&mut self, skip: u64, cx: &Context) -> Result<()> {
        require!(
            skip <= self.skipped || !matches!(self.stage, ResumeStage::Saving(_)),
            "an earlier IDGEN.RESUME has just ended the doubt, and has skipped only {} IDs. This command has skipped \
             nothing more. To go further, raise your generators with IDGEN.ADVANCE",
            self.skipped
        );
        self.join(skip, cx);
        Ok(())
    }

    fn join(&mut self, skip: u64, cx: &Context) {
        if let ResumeStage::Idle = self.stage {
            self.stage = ResumeStage::Waiting;
        }
        self.wanted_skip = self.wanted_skip.max(skip);
        self.deadline = cx.now.steady + cx.settings.timeout;
    }

    pub fn is_under_way(&self) -> bool {
        !matches!(self.stage, ResumeStage::Idle)
    }

    /// For a caller that has waited inside MULTI or a script.
    pub fn reply_now(&mut self, cx: &mut Context) -> Result<Answer> {
        match self.last_reply.take() {
            Some(last_reply) if !self.is_under_way() => last_reply,
            _ => Err(self.give_up(cx)),
        }
    }

    pub fn is_skipping(&self) -> bool {
        matches!(self.stage, ResumeStage::Skipping(..))
    }

    pub fn add_caller(&mut self, id: CallId) {
        self.callers.push(id);
    }

    /// The time at which the blocked callers get an error. Each step of progress moves it back.
    pub fn deadline(&self) -> Option<Duration> {
        (!self.callers.is_empty()).then_some(self.deadline)
    }

    pub fn time_out(&mut self, cx: &mut Context) {
        if self.deadline().is_some_and(|it| it <= cx.now.steady) {
            self.give_up(cx);
        }
    }

    /// Answers the callers with an error, and returns that error. A RESUME that has begun to change generators goes on
    /// without its callers. A RESUME that is still waiting is cancelled. Otherwise it could end a later doubt, which
    /// the operator has never seen.
    pub fn give_up(&mut self, cx: &mut Context) -> Error {
        let is_waiting = matches!(self.stage, ResumeStage::Waiting);
        let refusal = if is_waiting && cx.authority.doubt().is_some() && cx.is_store_usable() {
            Cause::Doubt.error(
                "IDGEN.RESUME SKIP has to wait until idgen has found all listed keys. Send the command again in a \
                 moment",
            )
        } else {
            cx.unconfirmed()
        };
        self.reply(&Err(refusal.clone()), cx);
        if is_waiting && self.skipped == 0 {
            *self = Self::default();
        }
        refusal
    }

    fn reply(&mut self, reply: &Result<Answer>, cx: &mut Context) {
        for id in std::mem::take(&mut self.callers) {
            cx.driver.unblock(id, reply.clone());
        }
    }

    pub fn end(&mut self, reply: &Result<Answer>, cx: &mut Context) {
        self.reply(reply, cx);
        *self = Self {
            last_reply: Some(reply.clone()),
            ..Self::default()
        };
    }

    /// Goes on as far as possible. Returns whether this step has moved the last generator and ended the doubt.
    pub fn step(
        &mut self,
        is_table_complete: bool,
        search: &KeySearch,
        data: &mut Dataset,
        cx: &mut Context,
    ) -> bool {
        let skip = cx.settings.failover_skip;
        if cx.authority.skips_ahead(cx.settings) && !self.is_under_way() && !self.has_refused_skip {
            cx.driver.warn(&format!(
                "this server was promoted, and idgen.failover-skip is set, so it runs IDGEN.RESUME SKIP {skip} by \
                 itself. IDs can repeat if it has missed more IDs than that. See \
                 docs/guarantees.md#failover-without-a-database"
            ));
            self.join(skip, cx);
        }
        if let ResumeStage::Waiting = self.stage {
            self.begin(search, data, cx);
        }
        if let ResumeStage::Idle | ResumeStage::Waiting = self.stage {
            return false;
        }
        cx.driver.file().submit(Urgency::Awaited);
        let file = cx.driver.file().progress();
        let ResumeStage::Saving(last_write) = &mut self.stage else {
            return file.queued - file.synced < MAX_UNSYNCED
                && self.skip_some(&mut data.records, cx);
        };
        let is_synced = file.synced >= *last_write.get_or_insert(file.queued);
        let is_in_table =
            is_table_complete && !cx.authority.is_filling_table() && cx.is_break_over();
        match cx.authority.access() {
            _ if !is_synced => {}
            Access::File => self.end(&Ok(Answer::Ok), cx),
            Access::Table(_) if is_in_table => self.end(&Ok(Answer::Ok), cx),
            Access::Doubt(doubt) => self.end(&Err(doubt.error()), cx),
            _ => {}
        }
        false
    }

    fn begin(&mut self, search: &KeySearch, data: &mut Dataset, cx: &mut Context) {
        if cx.authority.has_authority() {
            let reply = reply_without_doubt(cx);
            return self.end(&reply, cx);
        }
        if cx.authority.doubt().is_none() {
            return;
        }
        if self.wanted_skip > 0 {
            // SKIP has to raise every listed key, so it waits for the walk that finds them. The callers do not time out
            // while that walk makes progress.
            if std::mem::replace(&mut self.search_progress, search.progress()) != search.progress()
            {
                self.deadline = cx.now.steady + cx.settings.timeout;
            }
            if search.is_walking() || write_seen_numbers(Duration::MAX, STEP, data, cx) {
                return;
            }
            if let Err(refusal) = check_can_skip(data) {
                cx.driver.warn(&refusal.message);
                self.end(&Err(refusal), cx);
                self.has_refused_skip = true;
                return;
            }
        }
        self.begin_skipping();
    }

    fn begin_skipping(&mut self) {
        let mut walk = Walk::default();
        walk.start();
        self.stage = ResumeStage::Skipping(walk, self.wanted_skip - self.skipped);
    }

    fn skip_some(&mut self, records: &mut Records, cx: &mut Context) -> bool {
        // The walk advances only when the whole step is done, so that a panic cannot make it pass over a generator.
        let ResumeStage::Skipping(mut walk, ids) = self.stage.clone() else {
            return false;
        };
        for index in walk.step(records.names().len(), STEP) {
            let name = Name::from(records.names().name(index));
            let key = records.key_state(&name, cx);
            let before = records.names().record(index).into_owned();
            records.update(&name, cx, |it| skip(it, ids, cx.clock()));
            if *records.names().record(index) != before {
                let effect = match key {
                    Ok(KeyState::Generator) => effect_on_own_key(&before),
                    _ => KeyEffect::Leave,
                };
                records.save(index, cx.driver);
                records.publish(index, &before, effect, cx);
            }
        }
        self.deadline = cx.now.steady + cx.settings.timeout;
        if walk.is_running() {
            self.stage = ResumeStage::Skipping(walk, ids);
            return false;
        }
        self.skipped += ids;
        // A larger SKIP has come meanwhile.
        if self.skipped < self.wanted_skip {
            self.stage = ResumeStage::Waiting;
            cx.driver.ask_for_turn();
            return false;
        }
        cx.authority.resume(cx.driver);
        self.stage = ResumeStage::Saving(None);
        true
    }
}

/// The reply on a server that is not in doubt. OK promises that the server issues IDs, so a failing ledger is an error.
pub fn reply_without_doubt(cx: &mut Context) -> Result<Answer> {
    if cx.is_store_usable() && cx.is_break_over() {
        Ok(Answer::Ok)
    } else {
        Err(cx.unconfirmed())
    }
}

fn check_can_skip(data: &Dataset) -> Result<()> {
    match data.seen_numbers.left_out.keys().next() {
        None => Ok(()),
        Some(pattern) => Err(invalid!(
            "SKIP cannot raise every listed key under {}, because idgen has no room to remember them all. Nothing was \
             changed. Raise maxmemory, or raise your counters with IDGEN.ADVANCE and then send IDGEN.RESUME without \
             SKIP",
            quoted(pattern)
        )),
    }
}

fn skip(generator: &mut Generator, ids: u64, clock: Clock) {
    let record = generator.record();
    if let Some(remembered) = record.remembered.filter(|_| !record.is_live()) {
        let number = remembered
            .number
            .saturating_add(ids.min(MAX_REMEMBERED_SKIP) as i64);
        generator.remember(number, remembered.incarnation);
    }
    if ids > 0 {
        for state in generator.states_mut() {
            if let Some(target) = AdvanceTarget::past_high_water(state, ids, clock) {
                state.raise_high_water(target.position, target.span);
            }
        }
        generator.outdate_ranges();
    }
    generator.restart_above_high_water();
}
