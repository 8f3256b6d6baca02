//! Writes generators as CSV.

use std::io::{self, Write};

use super::cells::{as_text, name_cells};
use super::{DEFINITION, LAST, LAST_SEQ, NAME, NAME_HEX};

pub struct Generator {
    pub name: Vec<u8>,
    /// `None` if it has issued nothing.
    pub last: Option<String>,
    pub last_seq: Option<u64>,
    /// `None` if it has two definitions.
    pub today: Option<u64>,
    pub definition: String,
    pub is_scrambled: bool,
}

pub fn write(output: impl Write, generators: &[Generator]) -> io::Result<()> {
    let number = |number: Option<u64>| number.map(|it| it.to_string()).unwrap_or_default();
    let mut csv = csv::Writer::from_writer(output);
    csv.write_record([NAME, LAST, "today", DEFINITION, NAME_HEX, LAST_SEQ])
        .map_err(io_error)?;
    for generator in generators {
        let [name, name_hex] = name_cells(&generator.name);
        let last = as_text(generator.last.as_deref().unwrap_or_default());
        let cells = [
            &name,
            &last,
            &number(generator.today),
            &generator.definition,
            &name_hex,
            &number(generator.last_seq),
        ];
        csv.write_record(cells).map_err(io_error)?;
    }
    csv.flush()
}

/// Keeps the kind of the error, so that a closed pipe is known as such.
fn io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}
