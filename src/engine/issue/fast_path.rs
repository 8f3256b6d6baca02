//! The fast path: issues IDs from a range that is already reserved, while no ledger write is due. It needs no driver.

use super::waiting_calls::WaitingCalls;
use crate::engine::authority::Authority;
use crate::engine::catalog::names::{DecodedName, Names};
use crate::engine::model::definition_hash::DefinitionHash;
use crate::engine::model::generator::{
    Conditions, HotGeneration, Issued, Request, ReserveGeneration,
};
use crate::engine::model::settings::Settings;
use crate::id::definition::Definition;
use crate::stored::name::{Name, NameRef};
use crate::stored::packed::Packed;

/// Counts the hot generations. Once in each generation, a busy generator plans a call in full and opens its key, which
/// also keeps the key from eviction. Opening the key costs as much as all the rest of a call. Doing it so rarely is
/// safe, because the key holds only a copy of the record.
#[derive(Default)]
pub struct HotGenerations {
    present: HotGeneration,
    second: i64,
    reserve_generation: ReserveGeneration,
}

impl HotGenerations {
    #[inline(always)]
    fn at(&mut self, now_ms: i64, reserve_generation: ReserveGeneration) -> HotGeneration {
        if now_ms / 1000 != self.second || reserve_generation != self.reserve_generation {
            self.second = now_ms / 1000;
            self.reserve_generation = reserve_generation;
            self.begin_next();
        }
        self.present
    }

    pub fn begin_next(&mut self) {
        self.present = self.present.wrapping_add(1).max(1);
    }
}

pub struct FastPath<'a> {
    pub(in crate::engine) names: &'a mut Names,
    pub(in crate::engine) hot_generations: &'a mut HotGenerations,
    pub(in crate::engine) calls: &'a WaitingCalls,
    pub(in crate::engine) authority: &'a Authority,
    pub(in crate::engine) settings: &'a Settings,
}

/// How a call shows that its key, and any definition that it gives, fit the generator.
enum KeyCheck<Look> {
    /// `look` gives the key's value, if the key holds a generator.
    Generator {
        look: Look,
        definition_hash: Option<DefinitionHash>,
    },
    /// A listed key holds this number.
    String(i64),
}

impl FastPath<'_> {
    /// Passes the IDs to `send`. `false` if the command has to take the slow path, through `Engine::call`.
    /// `definition_hash` is `None` if the command has no AS.
    #[inline(always)]
    pub fn issue(
        self,
        name: NameRef,
        request: &Request,
        now_ms: i64,
        definition_hash: Option<DefinitionHash>,
        look: impl FnOnce() -> Option<Packed>,
        send: impl FnOnce(&Definition, &Issued),
    ) -> bool {
        let key = KeyCheck::Generator {
            look,
            definition_hash,
        };
        self.take(name, request, now_ms, key, send)
    }

    /// [`Self::issue`] for a listed key whose string holds `current`. `send` also writes the string.
    #[inline(always)]
    pub fn issue_for_listed_key(
        self,
        name: NameRef,
        current: i64,
        request: &Request,
        now_ms: i64,
        send: impl FnOnce(&Definition, &Issued),
    ) -> bool {
        let key = KeyCheck::<fn() -> Option<Packed>>::String(current);
        self.take(name, request, now_ms, key, send)
    }

    /// Makes the generator's next call check its key again.
    pub fn forget_key(self, name: NameRef) {
        self.names.forget_key(name);
    }

    /// The arguments after AS have this `hash`, and mean the definition `parsed`. If that definition fits the
    /// generator, later calls with the same hash may take the fast path.
    pub fn accept(self, name: NameRef, hash: DefinitionHash, parsed: &Definition) {
        if let Some(entry) = self
            .names
            .find(name)
            .and_then(|it| self.names.end_hot_entry(it))
            && let Ok(state) = entry.generator.record().sole()
            && state.definition.has_had(parsed.layout())
        {
            entry.generator.accepted_hash = Some(hash);
        }
    }

    #[inline(always)]
    fn take(
        self,
        name: NameRef,
        request: &Request,
        now_ms: i64,
        key: KeyCheck<impl FnOnce() -> Option<Packed>>,
        send: impl FnOnce(&Definition, &Issued),
    ) -> bool {
        let (current, definition_hash) = match key {
            KeyCheck::Generator {
                definition_hash, ..
            } => (None, definition_hash),
            KeyCheck::String(current) => (Some(current), None),
        };
        let conditions = Conditions {
            hot_generation: self
                .hot_generations
                .at(now_ms, self.authority.reserve_generation()),
            is_listed: current.is_some(),
            definition_hash,
        };
        if let Some((name, hot_entry)) = self.names.hot_entry(name)
            && (current.is_none() || current == hot_entry.last_number())
            && !self.calls.has_any_for(name)
            && self
                .authority
                .may_use_range(request, hot_entry.definition(), self.settings)
            && let Some(issued) = hot_entry.take(request, conditions, now_ms)
        {
            send(hot_entry.definition(), &issued);
            self.names.note_issued(issued.ids);
            return true;
        }
        self.plan_and_take(name, *request, conditions, now_ms, key, send)
    }

    /// Plans a call in full, takes its IDs, and begins a hot entry for the calls that follow.
    #[inline(never)]
    fn plan_and_take(
        self,
        name: NameRef,
        request: Request,
        conditions: Conditions,
        now_ms: i64,
        key: KeyCheck<impl FnOnce() -> Option<Packed>>,
        send: impl FnOnce(&Definition, &Issued),
    ) -> bool {
        let horizon = &self.settings.horizon;
        let Some(index) = self.names.find(name) else {
            return false;
        };
        let Some(entry) = self.names.end_hot_entry(index) else {
            return false;
        };
        entry
            .generator
            .refresh(self.authority.reserve_generation(), horizon, now_ms);
        let own_name = Name::from(name);
        if !key.passes(name, entry, conditions.hot_generation) || self.calls.has_any_for(&own_name)
        {
            return false;
        }
        let generator = &mut entry.generator;
        let Ok(grant) = generator.plan(&request, self.authority.clock_at(now_ms)) else {
            return false;
        };
        let definition = &generator.record().states[0].definition;
        if !generator.has_won(grant.end)
            || generator.is_running_low(grant.end, horizon, now_ms)
            || !self
                .authority
                .may_use_range(&request, definition, self.settings)
        {
            return false;
        }
        let issued = generator.take(grant);
        generator.add_to_daily_counts(&issued);
        if conditions.is_listed {
            generator.note_string(generator.last_number().unwrap_or(0));
        }
        let reached_ms = generator.reached_ms();
        let hot_entry = generator.begin_hot_entry(&issued, conditions, horizon, now_ms);
        self.names.note_reached(reached_ms);
        self.names.note_use(index);
        let hot_entry = self.names.keep_hot_entry(index, own_name, hot_entry);
        send(hot_entry.definition(), &issued);
        self.names.note_issued(issued.ids);
        true
    }
}

impl<Look: FnOnce() -> Option<Packed>> KeyCheck<Look> {
    fn passes(self, name: NameRef, entry: &mut DecodedName, hot_generation: HotGeneration) -> bool {
        match self {
            Self::String(current) => entry.generator.last_number() == Some(current),
            Self::Generator {
                definition_hash, ..
            } if definition_hash.is_some() && definition_hash != entry.generator.accepted_hash => {
                false
            }
            Self::Generator { .. } if entry.key_seen_in == hot_generation => true,
            Self::Generator { look, .. } => {
                let is_in_place = look().is_some_and(|value| value.name() == name);
                entry.key_seen_in = if is_in_place { hot_generation } else { 0 };
                is_in_place
            }
        }
    }
}
