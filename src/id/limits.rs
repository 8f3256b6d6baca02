//! Validates a layout, and works out its limits.
//!
//! Stored generators pass through these rules at each load. A rule for new generators alone belongs in `mistakes.rs`.

use super::alphabet::{MAX_ID, MAX_WIDTH};
use super::calendar::{Span, TIMES_MS, Unit, YearStart};
use super::check_rules::{Largest, require_valid_numbers};
use super::error::{Result, require};
use super::layout::{
    ID_BITS, Kind, LOW_BITS, Layout, MAX_EXACT, MAX_TICK_MS, SECOND_BITS, Sequence, Snowflake,
    Timestamp,
};
use super::scramble::MIN_VALUES;
use super::template::{Field, NumberField, Template, identifies_period};
use super::zone::Zone;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// How many IDs one period holds. For a SNOWFLAKE the period is a tick, and without RESET it never ends.
    pub capacity: u64,
    /// `None` if the IDs have no node field.
    pub max_node: Option<u64>,
    /// The times that the IDs can show; `None` if they show none.
    pub lifetime: Option<Span>,
    /// The calendar period after which the count starts again.
    pub reset: Option<Unit>,
}

impl Limits {
    pub fn of(layout: &Layout) -> Result<Self> {
        let (limits, id_bits) = match &layout.kind {
            Kind::Sequence(sequence) => return sequence_limits(sequence, layout),
            Kind::Timestamp(timestamp) => (timestamp_limits(timestamp)?, ID_BITS),
            Kind::Snowflake(s) => (
                snowflake_limits(s)?,
                s.time_bits + s.node_bits + s.count_bits,
            ),
        };
        require!(
            layout.scramble.is_none(),
            "SCRAMBLE applies only to a SEQUENCE: leave out SCRAMBLE, or create a SEQUENCE"
        );
        if let Some(format) = &layout.format {
            check_id_template(format, (1 << id_bits) - 1)?;
        }
        Ok(limits)
    }
}

fn check_id_template(format: &Template, largest_id: u64) -> Result<()> {
    require!(
        format.number_field() == NumberField::Id && !format.has(Field::Node),
        "the FORMAT of a TIMESTAMP or SNOWFLAKE takes {{id}}, and not {{seq}} or {{node}}: write {{id}}, which already \
         holds the node and the count"
    );
    require!(
        !format.has_any([Field::FiscalYear, Field::FiscalEnd]),
        "{{fy}} and {{fyend}} need a SEQUENCE with RESET YEARLY: in a TIMESTAMP or SNOWFLAKE, write {{yyyy}}"
    );
    require!(
        format.alphabet().width_of(largest_id) <= MAX_WIDTH,
        "with so few CHARACTERS, {{id}} would be over {MAX_WIDTH} characters long: give more CHARACTERS"
    );
    require!(
        format.limit(Field::Number) >= Some(largest_id),
        "{{id}} is too narrow for this generator's IDs in {}: write {{id:{}}}",
        format.alphabet().keyword(),
        format.alphabet().width_of(largest_id)
    );
    let largest = Largest {
        number: largest_id,
        node: 0,
    };
    require_valid_numbers(format, largest)
}

fn max_node(node_bits: u32) -> Option<u64> {
    (node_bits > 0).then(|| ((1 << node_bits) - 1).min(MAX_EXACT))
}

/// The time from the epoch until the time bits are used up or the year 9998 ends, in whole ticks.
fn lifetime(epoch_ms: i64, tick_ms: u32, time_bits: u32) -> Result<Span> {
    require!(
        TIMES_MS.contains(&epoch_ms),
        "EPOCH must lie in the years 1000 to 9998"
    );
    let ticks = ((TIMES_MS.end - epoch_ms) / i64::from(tick_ms)).min(1 << time_bits);
    Ok(Span {
        start_ms: epoch_ms,
        end_ms: epoch_ms + ticks * i64::from(tick_ms),
    })
}

fn timestamp_limits(timestamp: &Timestamp) -> Result<Limits> {
    let Timestamp {
        epoch_ms,
        node_bits,
    } = *timestamp;
    require!(node_bits < LOW_BITS, "NODEBITS must be below {LOW_BITS}");
    require!(
        epoch_ms % 1000 == 0,
        "the EPOCH of a TIMESTAMP must be a whole second: leave out the milliseconds"
    );
    Ok(Limits {
        capacity: (1 << (LOW_BITS - node_bits)) - 1,
        max_node: max_node(node_bits),
        lifetime: Some(lifetime(epoch_ms, 1000, SECOND_BITS)?),
        reset: Some(Unit::Day),
    })
}

fn snowflake_limits(snowflake: &Snowflake) -> Result<Limits> {
    let Snowflake {
        time_bits,
        node_bits,
        count_bits,
        ..
    } = *snowflake;
    let low_bits = u64::from(node_bits) + u64::from(count_bits);
    require!(
        u64::from(time_bits) + low_bits <= ID_BITS.into(),
        "BITS must add up to {ID_BITS} at most, because the top bit of 64 is the sign: write {}",
        match u64::from(ID_BITS).saturating_sub(low_bits) {
            0 => "BITS 41 10 12".to_owned(),
            time_bits => format!("BITS {time_bits} {node_bits} {count_bits}"),
        }
    );
    require!(
        time_bits > 0 && count_bits > 0,
        "BITS needs at least one bit for the time and one for the count: write, for example, BITS 41 10 12"
    );
    require!(
        (1..=MAX_TICK_MS).contains(&snowflake.tick_ms.into()),
        "TICK must be 1 to {MAX_TICK_MS} ms"
    );
    Ok(Limits {
        capacity: 1 << count_bits,
        max_node: max_node(node_bits),
        lifetime: Some(lifetime(snowflake.epoch_ms, snowflake.tick_ms, time_bits)?),
        reset: None,
    })
}

fn sequence_limits(sequence: &Sequence, layout: &Layout) -> Result<Limits> {
    let format = layout.format.as_ref();
    let start = sequence.start;
    let limit = sequence.limit(format);
    let has = |field| format.is_some_and(|format| format.has(field));
    require!(
        (1..=MAX_ID).contains(&sequence.increment) && sequence.max <= MAX_ID,
        "INCREMENT must be 1 to {MAX_ID}, and MAX must be {MAX_ID} at most"
    );
    require!(
        format.is_none_or(|format| format.number_field() == NumberField::Seq),
        "the FORMAT of a SEQUENCE takes {{seq}}: write {{seq}} in place of {{id}}"
    );
    require!(
        start <= limit,
        "START {start} is above {limit}, the most that MAX and the width of {{seq}} allow: lower START, \
         raise MAX or widen {{seq}}"
    );
    if let Some(unit) = sequence.reset {
        let fields = match unit {
            Unit::Day => "{yyyy} or {yy}, and either {MM} and {dd} or {doy}",
            Unit::Week => "{isoyear} and {week}",
            Unit::Month => "{yyyy} or {yy}, and {MM}",
            Unit::YEAR => "{yyyy} or {yy}",
            Unit::Year(_) => "{fy} or {fyend}",
        };
        require!(
            identifies_period(unit, has),
            "RESET {} needs a FORMAT with {fields}, or its IDs would repeat",
            unit.keyword()
        );
    }
    let shows_fiscal_year = has(Field::FiscalYear) || has(Field::FiscalEnd);
    let resets_yearly = matches!(sequence.reset, Some(Unit::Year(_)));
    require!(
        !shows_fiscal_year || resets_yearly,
        "{{fy}} and {{fyend}} need RESET YEARLY: add it, and give the fiscal year's first day, as in YEARSTART 04-01"
    );
    if layout.scramble.is_some() {
        let alphabet = format.map(Template::alphabet).unwrap_or_default();
        let least = alphabet.width_of(MIN_VALUES - 1);
        require!(
            format.and_then(|format| format.width(Field::Number)) >= Some(least),
            "SCRAMBLE needs a padded {{seq}} with at least {MIN_VALUES} values: in {}, give a FORMAT with {{seq:{least}}} or wider",
            alphabet.keyword()
        );
    }
    if let Some(format) = format {
        let largest = Largest {
            number: limit,
            node: MAX_EXACT,
        };
        require_valid_numbers(format, largest)?;
    }
    Ok(Limits {
        capacity: (limit - start) / sequence.increment + 1,
        max_node: (format.and_then(|format| format.limit(Field::Node)))
            .map(|limit| limit.min(MAX_EXACT)),
        lifetime: (format.filter(|format| format.has_time()))
            .map(|format| years_shown(format, sequence.reset, &layout.zone)),
        reset: sequence.reset,
    })
}

/// The times that a SEQUENCE with date fields can issue in. With a year of only two digits, that is 2000 to 2099,
/// because the IDs of 2100 would repeat those of 2000. No period begins before 1970.
fn years_shown(format: &Template, reset: Option<Unit>, zone: &Zone) -> Span {
    let from = |start: YearStart, years: [i32; 2]| years.map(|year| start.in_year(year));
    let mut years = match reset {
        Some(Unit::Year(start)) => from(start, [1970, 9998]),
        Some(Unit::Week) => from(YearStart::JANUARY, [1971, 9998]),
        _ => from(YearStart::JANUARY, [1970, 9998]),
    };
    let mut narrow = |[first, end]: [_; 2]| years = [years[0].max(first), years[1].min(end)];
    narrow(from(YearStart::JANUARY, [1970, 9998]));
    if format.has(Field::ShortYear) && !format.has(Field::Year) {
        narrow(from(YearStart::JANUARY, [2000, 2100]));
    }
    let fiscal_width = (format.width(Field::FiscalYear)).max(format.width(Field::FiscalEnd));
    if let (Some(Unit::Year(start)), Some(2)) = (reset, fiscal_width) {
        narrow(from(start, [2000, 2099]));
    }
    let [start_ms, end_ms] = years.map(|day| zone.day_start_ms(day));
    Span { start_ms, end_ms }
}
