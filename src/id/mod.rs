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
//! 1. In `template.rs`, add it to `Field` and `FIELDS`. Its place in `Field` matters: `Year` and every later variant
//!    count as time fields, so put any other field before `Year`. If it takes a width, allow that in `push_field`.
//! 2. Give it a value, and read the value back in `decode.rs`. A field that is given no value is written as 0.
//!    - A time field gets its value in `Definition::time_values` in `render.rs`, and `time_shown` reads it back. If it
//!      shows the time of day, add it to `has_time_of_day` in `template.rs`.
//!    - Any other field gets its value outside this folder, as `{node}` does in `Grant::values` in
//!      `engine/model/generator/grant.rs`. Search for `Field::Node` to find the other places that may need it, such as
//!      its limit in `limits.rs` and the proof for ALTER in `collision.rs`.
//! 3. If it is a date field, go through the functions that keep dates from repeating IDs:
//!    - `identifies_period` in `template.rs`, if it can tell one period from another. RESET and ALTER rely on that.
//!    - `years_shown` in `limits.rs`, if it is a year. That function stops a year of two digits after 2099.
//!    - `can_be_another_century` in `collision.rs`, if it is a year. That function tells ALTER that 11 can be 2111.
//! 4. If IDs sort by it, add it to `sorting_fields` in `bounds.rs`.
//! 5. Add it to the random templates of `template_source` in `src/tests/arbitrary.rs`, and to those of
//!    `src/tests/standard_fields.rs`, which compares ALTER with brute force.
//! 6. A template is stored as text, and parsed again at each load. So follow "Change what is stored" in
//!    CONTRIBUTING.md, which says when a new field needs a new format number.
//! 7. Add it to the table of fields under "Templates" in docs/definitions.md.
//!
//! A new kind of check digit is not a new `Field`. Add it to `Standard` in `check.rs`, and its rules to `check_rules.rs`.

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
