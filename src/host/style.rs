//! The form in which a reply shows its IDs.

/// Which of a call's IDs the reply shows.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum ReplyShape {
    /// One ID, as for IDGEN.NEXT and INCRBY.
    #[default]
    Last,
    /// An array of all IDs, as for IDGEN.NEXT with COUNT.
    Each,
    /// An array of two IDs, as for IDGEN.SEGMENT.
    FirstAndLast,
}

#[derive(Clone, Copy, Default)]
pub struct Style {
    pub shape: ReplyShape,
    pub is_integer: bool,
}
