//! What an ID looks like. This folder owns a generator's definition, and the mapping from a position to an ID and back.
//!
//! A *position* is a period, such as one day under RESET DAILY, and a count within that period. The engine makes sure
//! that it issues each position once. This folder makes sure that two positions never give the same ID.
//!
//! The code here calls no other folder of the crate. It does not use Redis, the clock, I/O or `unsafe`.
//! Each file imports only files that are listed before it:
//!
//! | Files | Job |
//! | --- | --- |
//! | `error`, `calendar`, `zone`, `time_input` | errors; dates, periods and time zones |
//! | `alphabet`, `check`, `scramble` | the characters of a number, check digits, and SCRAMBLE |
//! | `template`, `check_rules` | parsing a FORMAT, and refusing one that is ambiguous or gives invalid numbers |
//! | `layout`, `limits`, `definition` | the options of CREATE, their validation, and the validated result |
//! | `render`, `decode`, `bounds`, `describe` | writing an ID; DECODE; BOUNDS; a definition as text |
//! | `mistakes`, `collision`, `alter` | likely typing errors; the proof that an ALTER repeats no ID; ALTER |
//!
//! # Adding a template field
//!
//! 1. In `template.rs`, add it to `Field` and `FIELDS`. If it is a date field that can tell one period from another,
//!    add it to `identifies_period`. Both RESET and ALTER rely on that function to prevent repeated IDs.
//! 2. Give it a value in `Definition::time_values` in `render.rs`, and read it back in `time_shown` in `decode.rs`.
//! 3. If IDs sort by it, add it to `sorting_fields` in `bounds.rs`.
//! 4. Add it to the random templates in `src/tests/standard_fields.rs`, which compares ALTER with brute force.
//!
//! A new kind of check digit is not a new `Field`. Add it to `Standard` in `check.rs`, and its rules to `check_rules.rs`.
//!
//! A template is stored as text, and parsed again at each load. So never change what an existing field writes, and never
//! refuse a template that a release has accepted. An earlier release cannot parse a new field, and calls the record
//! damaged. If that release reads the present stored format, raise the format's number, so that it names the true cause.

pub mod alphabet;
pub mod alter;
mod bounds;
pub mod calendar;
mod check;
mod check_rules;
mod collision;
pub mod decode;
pub mod definition;
mod describe;
pub mod error;
mod layout;
mod limits;
pub mod mistakes;
pub mod render;
pub mod scramble;
pub mod template;
pub mod time_input;
pub mod zone;

pub use alphabet::MAX_ID;
