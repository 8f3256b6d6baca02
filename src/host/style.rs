//! The form in which a reply shows its IDs.

/// Which of a call's IDs its reply shows.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum ReplyShape {
    #[default]
    Last,
    Each,
    FirstAndLast,
}

#[derive(Clone, Copy, Default)]
pub struct Style {
    pub shape: ReplyShape,
    pub is_integer: bool,
}
