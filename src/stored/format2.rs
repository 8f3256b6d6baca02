//! Stored format 2: format 1 with a definition that is a list of layouts, from CREATE's layout to the last ALTER's.
//! Frozen: the order of these fields and variants is the stored format.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::format1::{self, Numbers, Snowflake, StoredDefinition, Timestamp};
use crate::id::alphabet::Alphabet;
use crate::id::alter::MAX_HISTORY;
use crate::id::calendar::{Unit, YearStart};
use crate::id::definition::{self as id, Definition};
use crate::id::scramble::Scramble;
use crate::id::template::Template;
use crate::id::zone::Zone;

pub type Record = format1::Record<Vec<Layout<u8>>>;

/// An alphabet is stored as its index here.
pub const ALPHABETS: [Alphabet; 5] = [
    Alphabet::Decimal,
    Alphabet::Hex,
    Alphabet::Base32,
    Alphabet::Base36,
    Alphabet::Base62,
];

#[derive(Serialize, Deserialize)]
pub struct Layout<A> {
    kind: Kind,
    zone: String,
    format: Option<String>,
    alphabet: A,
    scramble_key: Option<[u8; 32]>,
}

#[derive(Serialize, Deserialize)]
enum Kind {
    Timestamp(Timestamp),
    Sequence(Numbers, Option<Reset>),
    Snowflake(Snowflake),
}

#[derive(Serialize, Deserialize)]
enum Reset {
    Day,
    Month,
    Year { month: u8, day: u8 },
    Week,
}

/// How a format stores an alphabet.
pub trait StoredAlphabet: Sized {
    fn thaw(self) -> Option<Alphabet>;
}

impl StoredAlphabet for u8 {
    fn thaw(self) -> Option<Alphabet> {
        ALPHABETS.get(usize::from(self)).copied()
    }
}

impl<A: StoredAlphabet> StoredDefinition for Vec<Layout<A>> {
    fn thaw(self) -> Option<Definition> {
        if self.len() > MAX_HISTORY {
            return None;
        }
        self.into_iter().try_fold(None, |previous, layout| {
            let previous = Option::map(previous, Arc::new);
            Definition::following(previous, thaw(layout)?)
                .ok()
                .map(Some)
        })?
    }
}

pub fn freeze<A>(definition: &Definition, stored: fn(Alphabet) -> A) -> Vec<Layout<A>> {
    let latest_first = definition.history().map(|each| freeze_layout(each, stored));
    let mut layouts: Vec<_> = latest_first.collect();
    layouts.reverse();
    layouts
}

fn freeze_layout<A>(definition: &Definition, stored: fn(Alphabet) -> A) -> Layout<A> {
    let reset = |unit| match unit {
        Unit::Day => Reset::Day,
        Unit::Week => Reset::Week,
        Unit::Month => Reset::Month,
        Unit::Year(start) => {
            let (month, day) = start.month_and_day();
            Reset::Year { month, day }
        }
    };
    let format = definition.template();
    let alphabet = format.map(Template::alphabet).unwrap_or_default();
    Layout {
        kind: match *definition.kind() {
            id::Kind::Timestamp(timestamp) => Kind::Timestamp(timestamp.into()),
            id::Kind::Sequence(s) => Kind::Sequence(Numbers::freeze(&s), s.reset.map(reset)),
            id::Kind::Snowflake(snowflake) => Kind::Snowflake(snowflake.into()),
        },
        zone: definition.zone().to_string(),
        format: format.map(|format| format.source().to_owned()),
        alphabet: stored(alphabet),
        scramble_key: definition.scramble().map(Scramble::key),
    }
}

fn thaw(layout: Layout<impl StoredAlphabet>) -> Option<id::Layout> {
    let alphabet = layout.alphabet.thaw()?;
    let parse = |source: String| Template::parse(source.as_bytes(), alphabet);
    Some(id::Layout {
        kind: match layout.kind {
            Kind::Timestamp(timestamp) => id::Kind::Timestamp(timestamp.into()),
            Kind::Snowflake(snowflake) => id::Kind::Snowflake(snowflake.into()),
            Kind::Sequence(numbers, reset) => numbers.thaw(match reset {
                None => None,
                Some(Reset::Day) => Some(Unit::Day),
                Some(Reset::Week) => Some(Unit::Week),
                Some(Reset::Month) => Some(Unit::Month),
                Some(Reset::Year { month, day }) => Some(Unit::Year(YearStart::new(month, day)?)),
            }),
        },
        zone: Zone::parse(layout.zone.as_bytes()).ok()?,
        format: layout.format.map(parse).transpose().ok()?,
        scramble: layout.scramble_key.map(|key| Scramble::new(key, alphabet)),
    })
}
