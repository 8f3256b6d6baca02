//! ALTER: a generator gets a new layout, and its count goes on.
//!
//! The engine never issues a position twice. So the IDs stay unique if the new layout cannot write an ID that an earlier
//! layout wrote for another position. `collision.rs` checks that.

use std::sync::Arc;

use super::collision::check_history;
use super::definition::{Definition, Kind};
use super::error::{Result, invalid, require};
use super::template::Template;
use super::zone::Zone;

/// The most definitions that one generator can have, with the first. Each ALTER is checked against all of them.
pub const MAX_HISTORY: usize = 32;

/// The options that one ALTER gives. An option that is `None` stays as it is.
#[derive(Clone, Debug, Default)]
pub struct Change {
    pub max: Option<u64>,
    pub format: Option<Vec<u8>>,
    pub zone: Option<Zone>,
}

/// The advice in an error about a change that ALTER cannot make.
pub const NEW_GENERATOR_ADVICE: &str = "ALTER changes only MAX, FORMAT and TZ. For any other change, create a generator \
    under a new key, and use IDGEN.ADVANCE to start it above the old generator's IDs";

impl Definition {
    /// The advice for a caller who asked for `wanted`, when the generator already has this other definition.
    pub fn advice_to_become(&self, wanted: &Self) -> &'static str {
        let mut layout = self.layout().clone();
        if let (Kind::Sequence(own), Kind::Sequence(other)) = (&mut layout.kind, wanted.kind()) {
            own.max = other.max;
        }
        let alphabet = self.template().map(Template::alphabet).unwrap_or_default();
        if let Some(template) = wanted.template().filter(|it| it.alphabet() == alphabet) {
            layout.format = Some(template.clone());
        }
        layout.zone = wanted.zone().clone();
        if layout == *wanted.layout() {
            "To change the definition, use IDGEN.ALTER, which checks that no ID can repeat"
        } else {
            NEW_GENERATOR_ADVICE
        }
    }

    /// The definition after `change`, or `None` if the generator already has those options.
    pub fn altered(self: &Arc<Self>, change: &Change) -> Result<Option<Self>> {
        let mut layout = self.layout().clone();
        if let Some(max) = change.max {
            let Kind::Sequence(sequence) = &mut layout.kind else {
                return Err(invalid!(
                    "MAX applies only to a SEQUENCE, and this generator is a {}: leave out MAX",
                    self.kind_name()
                ));
            };
            sequence.max = max;
        }
        if let Some(source) = &change.format {
            let alphabet = self.template().map(Template::alphabet).unwrap_or_default();
            layout.format = Some(Template::parse(source, alphabet)?);
        }
        if let Some(zone) = &change.zone {
            layout.zone = zone.clone();
        }
        if layout == *self.layout() {
            return Ok(None);
        }
        require!(
            self.history().count() < MAX_HISTORY,
            "the generator has had {MAX_HISTORY} definitions, which is the limit: create a generator under a new key, \
             and use IDGEN.ADVANCE to start it above this generator's IDs"
        );
        let altered = Self::following(Some(self.clone()), layout)?;
        check_history(&altered)?;
        Ok(Some(altered))
    }
}
