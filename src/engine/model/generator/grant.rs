//! The IDs that one call gets: where they lie, and how they are rendered.

use crate::id::calendar::{Period, Span, Unit};
use crate::id::definition::{Definition, Kind, LOW_BITS, MAX_EXACT, Snowflake};
use crate::id::error::{Cause, Error, Result, invalid, require};
use crate::id::render::Values;
use crate::id::template::{Field, Template};
use crate::stored::state::{Position, State};

/// A single snowflake ID that opens a tick starts at a count that rotates through this many values. If it started at 0,
/// nearly all IDs of a slow generator would end in the same bits, and a table that is sharded by `id % n` would fill
/// one shard.
const SPREAD: u64 = 16;
/// Scrambling takes microseconds for each ID, on the server's thread.
const MAX_SCRAMBLED_IDS: u64 = 1000;

/// What one call asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request {
    pub ids: u64,
    /// A segment's IDs must be consecutive.
    pub is_segment: bool,
    pub node: Node,
    pub form: Form,
}

impl Request {
    pub const ONE: Self = Self {
        ids: 1,
        is_segment: false,
        node: Node::Server(0),
        form: Form::Text,
    };

    /// The request of an INCRBY.
    #[inline(always)]
    pub const fn counter(ids: u64) -> Self {
        Self {
            ids,
            is_segment: true,
            form: Form::Counter,
            ..Self::ONE
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Node {
    /// The server's `node-id`, which a generator without a node field ignores.
    Server(u64),
    Given(u64),
}

/// The form in which the client gets its IDs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Text,
    Integer,
    /// An integer for a Lua script, which would round a number of 2^53 or more.
    ExactInteger,
    /// The reply to INCR.
    Counter,
}

#[derive(Clone, Copy, Debug)]
pub struct Clock {
    pub now_ms: i64,
    /// The start of the first whole second after this server started or was promoted.
    pub fresh_second_ms: i64,
}

/// The IDs that one call would get. They may be sent only after `Cursor::take` has accepted them.
#[derive(Clone, Copy, Debug)]
pub struct Grant {
    /// The positions before the first ID and after the last.
    pub start: Position,
    pub end: Position,
    pub ids: u64,
    pub node: u64,
    pub time_ms: i64,
    /// The calendar period of the positions, if they have one.
    pub span: Option<Span>,
    pub day: Period,
}

impl State {
    /// The IDs that follow `cursor`.
    pub fn grant(&self, cursor: Position, request: &Request, clock: Clock) -> Result<Grant> {
        let definition = &*self.definition;
        let limits = definition.limits();
        let mut grant = Grant {
            start: cursor,
            end: cursor,
            ids: request.ids,
            node: definition.node_field(request.node)?,
            time_ms: clock.now_ms,
            span: self.span,
            day: Period::default(),
        };
        if let Some(lifetime) = limits.lifetime {
            grant.time_ms = self.time_at(clock);
            if clock.now_ms < lifetime.start_ms || grant.time_ms >= lifetime.end_ms {
                return Err(definition.outside_lifetime(clock.now_ms));
            }
        }
        if let Kind::Snowflake(snowflake) = definition.kind() {
            grant.place_in_ticks(definition, snowflake, request)?;
        } else {
            grant.start.period = self.high_water.period;
        }
        if let Some(unit) = limits.reset {
            let period = self.period_from(unit, grant.time_ms);
            grant.start.period = period.number().into();
            grant.span = Some(period.span);
            grant.day = self.day_within(unit, period, grant.time_ms);
        } else {
            grant.day = definition.zone().period_at(Unit::Day, grant.time_ms);
        }
        if !matches!(definition.kind(), Kind::Snowflake(_)) {
            grant.place_in_period(definition, cursor)?;
        }
        grant.check_form(definition, request)?;
        Ok(grant)
    }

    /// The time that an ID shows when the clock reads `clock`.
    pub fn time_at(&self, clock: Clock) -> i64 {
        let mut time_ms = clock.now_ms.max(self.earliest_ms());
        // A second line of defence, in case the ledger is lost: a new primary's timestamp IDs begin in the next second,
        // so they differ from those that were issued earlier in this second. The rule lapses if the clock is set back,
        // so that a clock that was wrong at start-up leaves no generator ahead.
        let is_first_second =
            clock.now_ms < clock.fresh_second_ms && clock.fresh_second_ms - clock.now_ms <= 1000;
        if is_first_second && matches!(self.definition.kind(), Kind::Timestamp(_)) {
            time_ms = time_ms.max(clock.fresh_second_ms);
        }
        time_ms
    }

    /// No later ID shows an earlier time.
    pub fn earliest_ms(&self) -> i64 {
        self.span
            .map_or(self.floor_ms, |span| span.start_ms.max(self.floor_ms))
    }
}

impl Grant {
    /// The IDs that follow `cursor`, without the calendar work of [`State::grant`]. The caller checks that their time
    /// still lies in `day`.
    #[inline(always)]
    pub fn on_same_day(
        definition: &Definition,
        cursor: Position,
        request: &Request,
        time_ms: i64,
        day: Period,
    ) -> Result<Self> {
        let mut grant = Self {
            start: cursor,
            end: cursor,
            ids: request.ids,
            node: definition.node_field(request.node)?,
            time_ms,
            span: None,
            day,
        };
        match definition.kind() {
            Kind::Snowflake(snowflake) => grant.place_in_ticks(definition, snowflake, request)?,
            _ => grant.place_in_period(definition, cursor)?,
        }
        grant.check_form(definition, request)?;
        Ok(grant)
    }

    #[inline(always)]
    fn check_form(&self, definition: &Definition, request: &Request) -> Result<()> {
        if request.form == Form::Counter {
            return definition.check_is_counter();
        }
        require!(
            request.form == Form::Text || definition.template().is_none(),
            "INTEGER does not apply to a generator with a FORMAT, because its IDs are text. Leave INTEGER out"
        );
        require!(
            request.form != Form::ExactInteger
                || self.number(definition, self.ids - 1) <= MAX_EXACT,
            "a script would round this ID, because it is 2^53 or more. Leave INTEGER out, to get the ID as a string"
        );
        if definition.scramble().is_some() {
            require!(
                !request.is_segment,
                "scrambled codes are not consecutive, so they have no segments. Use IDGEN.NEXT with COUNT"
            );
            require!(
                self.ids <= MAX_SCRAMBLED_IDS,
                "COUNT must be {MAX_SCRAMBLED_IDS} at most for a generator with SCRAMBLE"
            );
        }
        Ok(())
    }

    #[inline(always)]
    fn place_in_period(&mut self, definition: &Definition, cursor: Position) -> Result<()> {
        if self.start.period != cursor.period {
            self.start.count = 0;
        }
        self.end = Position {
            period: self.start.period,
            count: self.start.count.saturating_add(self.ids),
        };
        if self.end.count > definition.limits().capacity {
            let end_ms = self.span.unwrap_or_default().end_ms;
            return Err(definition.period_is_full(self.start.count, self.ids, end_ms));
        }
        Ok(())
    }

    #[inline(always)]
    fn place_in_ticks(
        &mut self,
        definition: &Definition,
        snowflake: &Snowflake,
        request: &Request,
    ) -> Result<()> {
        let limits = definition.limits();
        let cursor = self.start;
        let capacity = limits.capacity;
        require!(
            !request.is_segment || self.ids <= capacity,
            "a segment of a SNOWFLAKE must fit in one tick, which has {capacity} IDs. Ask for a smaller segment, or \
             use IDGEN.NEXT with COUNT"
        );
        if self.time_ms >= snowflake.tick_start_ms(cursor.period + 1) {
            let spread = cursor.count & (SPREAD.min(capacity) - 1);
            self.start = Position {
                period: snowflake.tick_at(self.time_ms),
                count: if self.ids == 1 { spread } else { 0 },
            };
        }
        let must_fit = if request.is_segment { self.ids } else { 1 };
        if self.start.count + must_fit > capacity {
            self.start = Position {
                period: self.start.period + 1,
                count: 0,
            };
        }
        let last = self.start.count + self.ids - 1;
        self.end = Position {
            period: self.start.period + (last >> snowflake.count_bits) as i64,
            count: (last & (capacity - 1)) + 1,
        };
        if snowflake.tick_start_ms(self.end.period) >= limits.lifetime.unwrap_or_default().end_ms {
            return Err(definition.outside_lifetime(self.time_ms));
        }
        self.time_ms = self.time_ms.max(snowflake.tick_start_ms(self.start.period));
        Ok(())
    }

    /// ID `index` of this grant as a number. For a generator with a FORMAT, that is the value of `{seq}`.
    #[inline(always)]
    pub fn number(&self, definition: &Definition, index: u64) -> u64 {
        let count = self.start.count + index;
        match definition.kind() {
            Kind::Sequence(sequence) => sequence.start + count * sequence.increment,
            Kind::Timestamp(timestamp) => {
                let seconds = (self.time_ms - timestamp.epoch_ms) as u64 / 1000;
                seconds << LOW_BITS | self.node << (LOW_BITS - timestamp.node_bits) | (count + 1)
            }
            Kind::Snowflake(snowflake) => {
                let tick = self.start.period as u64 + (count >> snowflake.count_bits);
                let count = count & ((1 << snowflake.count_bits) - 1);
                (tick << snowflake.node_bits | self.node) << snowflake.count_bits | count
            }
        }
    }

    /// Calls `each` with the text of the IDs at `indexes`. Only formatted IDs use `scratch`.
    #[inline(always)]
    pub fn render(
        &self,
        definition: &Definition,
        indexes: impl IntoIterator<Item = u64>,
        scratch: &mut Vec<u8>,
        mut each: impl FnMut(&[u8]),
    ) {
        let values = definition
            .template()
            .map(|template| (template, self.values(definition, template)));
        for index in indexes {
            let number = self.number(definition, index);
            match &values {
                None => each(itoa::Buffer::new().format(number).as_bytes()),
                Some((template, values)) => {
                    scratch.clear();
                    definition.render(template, values, number, self.start.period, scratch);
                    each(scratch);
                }
            }
        }
    }

    /// The fields that all of the grant's IDs share.
    #[inline(always)]
    fn values(&self, definition: &Definition, template: &Template) -> Values {
        let second = if template.has_time_of_day() {
            definition.zone().second_of_day(self.day.span, self.time_ms)
        } else {
            0
        };
        let mut values = definition.time_values(template, self.day.first_day, second);
        values[Field::Node] = self.node;
        values
    }

    pub fn text(&self, definition: &Definition, index: u64) -> Vec<u8> {
        let mut text = Vec::new();
        self.render(definition, [index], &mut Vec::new(), |id| text = id.into());
        text
    }
}

impl Definition {
    /// The number that a counter continues after at `position`. `None` if the generator is not a counter.
    #[inline(always)]
    pub fn last_number(&self, position: Position) -> Option<i64> {
        match self.kind() {
            Kind::Sequence(sequence) if self.is_counter() => {
                Some((sequence.start + position.count).wrapping_sub(1) as i64)
            }
            _ => None,
        }
    }

    #[inline(always)]
    pub fn check_is_counter(&self) -> Result<()> {
        require!(
            self.is_counter(),
            "INCR and GET accept only a plain SEQUENCE with an INCREMENT of 1, but this generator is {self}. Use \
             IDGEN.NEXT"
        );
        Ok(())
    }

    #[inline(always)]
    fn node_field(&self, node: Node) -> Result<u64> {
        match (node, self.limits().max_node) {
            (Node::Server(node) | Node::Given(node), Some(max)) if node <= max => Ok(node),
            (Node::Server(_) | Node::Given(0), None) => Ok(0),
            (Node::Given(node), None) => Err(invalid!(
                "NODE {node} does not fit, because this generator's IDs have no node field. Leave NODE out"
            )),
            (Node::Given(node), Some(max)) => Err(invalid!(
                "NODE {node} does not fit this generator's node field, which holds 0 to {max}"
            )),
            (Node::Server(node), Some(max)) => Err(invalid!(
                "idgen.node-id {node} does not fit this generator's node field, which holds 0 to {max}. Give this \
                 server a lower node-id, or give NODE in the call"
            )),
        }
    }

    #[cold]
    fn period_is_full(&self, used: u64, wanted: u64, end_ms: i64) -> Error {
        let limits = self.limits();
        let capacity = limits.capacity;
        let outlook = match limits.reset.and(limits.lifetime) {
            Some(_) if wanted > capacity => "Ask for fewer IDs, because no period has room for so many".to_owned(),
            Some(lifetime) if end_ms < lifetime.end_ms => {
                format!("It has room again at {}", self.zone().rfc3339(end_ms))
            }
            _ => "It will never have more, unless you can widen it with IDGEN.ALTER. See docs/errors.md".to_owned(),
        };
        Cause::Exhausted.error(format!(
            "the generator has {} of its {capacity} IDs left, and the call needs {wanted}. {outlook}",
            capacity.saturating_sub(used)
        ))
    }

    #[cold]
    fn outside_lifetime(&self, now_ms: i64) -> Error {
        let lifetime = self.limits().lifetime.unwrap_or_default();
        let zone = self.zone();
        if now_ms < lifetime.start_ms {
            return Cause::Clock.error(format!(
                "the server's clock ({}) is before this generator's EPOCH ({}). Correct the clock, or wait until that \
                 time",
                zone.rfc3339(now_ms),
                zone.rfc3339(lifetime.start_ms)
            ));
        }
        Cause::Exhausted.error(format!(
            "the generator's time field ends at {}, so it will never have more IDs. See EXHAUSTED in docs/errors.md",
            zone.rfc3339(lifetime.end_ms)
        ))
    }
}
