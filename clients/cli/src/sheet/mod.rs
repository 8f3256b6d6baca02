//! The CSV that `list` writes and `import` reads. People open it in spreadsheets, which run formulas and round numbers.

mod cells;
mod reading;
mod writing;

pub use reading::{Contents, Problem, Row, Wanted, read};
pub use writing::{Generator, write};

const NAME: &str = "name";
const LAST: &str = "last";
const DEFINITION: &str = "definition";
/// The bytes of a name that a file or a spreadsheet could change. It wins over [`NAME`].
const NAME_HEX: &str = "name_hex";
/// The number behind a scrambled code, since IDGEN.ADVANCE takes no such code.
const LAST_SEQ: &str = "last_seq";

/// Whether these words of a definition are those of a scrambled generator, as IDGEN.INFO gives them.
pub fn has_hidden_secret(words: &[String]) -> bool {
    words
        .windows(2)
        .any(|pair| pair[0].eq_ignore_ascii_case("SCRAMBLE") && pair[1] == "(hidden)")
}
