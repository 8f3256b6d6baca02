//! A generator's definition: a layout that has been validated, its limits, and the definitions that ALTER has replaced.

use std::sync::Arc;

use super::error::{Result, require};
#[cfg(test)]
pub use super::layout::DEFAULT_EPOCH_MS;
pub use super::layout::{
    Kind, LOW_BITS, Layout, MAX_EXACT, MAX_TICK_MS, Sequence, Snowflake, Timestamp,
};
pub use super::limits::Limits;
use super::scramble::Scramble;
use super::template::Template;
use super::zone::Zone;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    layout: Layout,
    /// The definition that the last ALTER replaced.
    previous: Option<Arc<Definition>>,
    limits: Limits,
}

impl Definition {
    pub fn new(layout: Layout) -> Result<Self> {
        Self::following(None, layout)
    }

    /// Makes `layout` the successor of `previous`. This does not check that their IDs differ, so use it only for a
    /// history that was stored. A new ALTER goes through [`Self::altered`].
    pub fn following(previous: Option<Arc<Self>>, layout: Layout) -> Result<Self> {
        let numbering = |layout: &Layout| match layout.kind {
            Kind::Sequence(sequence) => Kind::Sequence(Sequence { max: 0, ..sequence }),
            kind => kind,
        };
        let keeps_numbering = |previous: &Arc<Self>| {
            numbering(&previous.layout) == numbering(&layout)
                && previous.layout.scramble == layout.scramble
        };
        require!(
            previous.as_ref().is_none_or(keeps_numbering),
            "ALTER can change only MAX, FORMAT and TZ of a definition"
        );
        Ok(Self {
            limits: Limits::of(&layout)?,
            layout,
            previous,
        })
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    #[inline]
    pub fn kind(&self) -> &Kind {
        &self.layout.kind
    }

    pub fn zone(&self) -> &Zone {
        &self.layout.zone
    }

    #[inline]
    pub fn template(&self) -> Option<&Template> {
        self.layout.format.as_ref()
    }

    #[inline]
    pub fn scramble(&self) -> Option<&Scramble> {
        self.layout.scramble.as_ref()
    }

    #[inline]
    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// This definition, then each earlier one.
    pub fn history(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |each| each.previous.as_deref())
    }

    /// Whether this is `other`, or was made from it by ALTER.
    pub fn descends_from(&self, other: &Self) -> bool {
        self.history()
            .any(|each| std::ptr::eq(each, other) || each == other)
    }

    /// Whether `layout` is the present layout, or one that ALTER has replaced.
    pub fn has_had(&self, layout: &Layout) -> bool {
        self.history().any(|each| each.layout == *layout)
    }

    /// Whether its IDs are consecutive numbers, as those of INCR are.
    #[inline]
    pub fn is_counter(&self) -> bool {
        matches!(self.kind(), Kind::Sequence(sequence) if sequence.increment == 1)
            && self.template().is_none()
    }
}
