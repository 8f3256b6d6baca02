//! Reads the files that `list --csv`, `psql --csv`, `mysql -B` and spreadsheets write.

use std::io::Read;

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;
use csv::{ByteRecord, ReaderBuilder, Terminator};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::cells::{Id, read_id, read_name_hex};
use super::{DEFINITION, LAST, LAST_SEQ, NAME, NAME_HEX};
use crate::terminal::quoted;

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// A title and empty rows may stand above the header.
const MAX_LINES_ABOVE_HEADER: usize = 50;

#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    /// With the definitions, if the file has them.
    LastIds,
    Definitions,
}

#[derive(Default)]
pub struct Contents {
    pub rows: Vec<Row>,
    pub problems: Vec<Problem>,
    /// The IDs that have been rounded up.
    pub roundings: Vec<Problem>,
}

pub struct Row {
    pub line: u64,
    pub name: Vec<u8>,
    /// Why the name may not be the one that was meant. An import that raised another name would leave the real one low.
    pub doubt_about_name: Option<&'static str>,
    pub last: Option<String>,
    pub last_seq: Option<u64>,
    pub definition: Option<String>,
}

pub struct Problem {
    pub line: u64,
    pub text: String,
}

impl Row {
    pub fn problem(&self, text: &str) -> Problem {
        Problem {
            line: self.line,
            text: format!("{}: {text}", quoted(&self.name)),
        }
    }
}

pub fn read(input: impl Read, wanted: Wanted) -> Result<Contents> {
    let mut bytes = Vec::new();
    let mut decoder = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(input);
    decoder
        .read_to_end(&mut bytes)
        .context("cannot read the file")?;
    // Spreadsheets on old Macs end a line with a carriage return alone.
    if !bytes.contains(&b'\n') {
        bytes = bytes.replace(b"\r", b"\n");
    }
    let header = Header::find(&bytes, wanted)?;
    let body = &bytes[header.end..];

    let mut contents = Contents::default();
    let (mut line, mut counted_to) = (header.line + 1, 0);
    for record in header
        .dialect
        .reader()
        .from_reader(body)
        .into_byte_records()
    {
        let record = record?;
        // The reader's own position lies before the empty lines that it has skipped.
        let after_last = record
            .position()
            .map_or(0, |position| position.byte() as usize);
        let start = after_last
            + body[after_last..]
                .iter()
                .take_while(|byte| b"\r\n".contains(byte))
                .count();
        line += body[counted_to..start].find_iter(b"\n").count() as u64;
        counted_to = start;
        if record.iter().all(|cell| cell.trim_ascii().is_empty()) {
            continue;
        }
        match header.read_row(line, &record, &mut contents.roundings) {
            Ok(row) => contents.rows.push(row),
            Err(text) => contents.problems.push(Problem { line, text }),
        }
    }
    // A query that has gone wrong must not look like a finished import, after which the operator resumes a server.
    ensure!(
        !(contents.rows.is_empty() && contents.problems.is_empty()),
        "the file has a header and no rows"
    );
    Ok(contents)
}

#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    /// With this separator.
    Csv(u8),
    /// Tabs, no quotes, backslashes before special characters, and the word NULL for an empty cell.
    MysqlBatch,
}

impl Dialect {
    /// A spreadsheet can write tabs too, but then it quotes the header or ends it with a carriage return.
    fn of_header(line: &[u8], separator: u8) -> Self {
        if separator == b'\t' && line.find_byteset(b"\"\r").is_none() {
            return Self::MysqlBatch;
        }
        Self::Csv(separator)
    }

    fn reader(self) -> ReaderBuilder {
        let mut reader = ReaderBuilder::new();
        reader.has_headers(false).flexible(true);
        match self {
            Self::Csv(separator) => reader.delimiter(separator),
            Self::MysqlBatch => reader
                .delimiter(b'\t')
                .quoting(false)
                .terminator(Terminator::Any(b'\n')),
        };
        reader
    }

    fn unescape(self, cell: &[u8]) -> Vec<u8> {
        match self {
            Self::Csv(_) => cell.into(),
            Self::MysqlBatch if cell == b"NULL" => Vec::new(),
            Self::MysqlBatch => {
                let unescape = |part: &[u8]| {
                    part.replace(r"\t", "\t")
                        .replace(r"\n", "\n")
                        .replace(r"\0", "\0")
                };
                bstr::join(r"\", cell.split_str(r"\\").map(unescape))
            }
        }
    }
}

struct Header {
    line: u64,
    /// The offset of the next line.
    end: usize,
    dialect: Dialect,
    /// In small letters.
    columns: Vec<String>,
    wanted: Wanted,
}

impl Header {
    fn find(bytes: &[u8], wanted: Wanted) -> Result<Self> {
        let needed = if wanted == Wanted::LastIds {
            LAST
        } else {
            DEFINITION
        };
        let mut end = 0;
        for (line, text) in (1..).zip(bytes.lines_with_terminator().take(MAX_LINES_ABOVE_HEADER)) {
            end += text.len();
            for separator in SEPARATORS {
                let dialect = Dialect::of_header(text, separator);
                let cells = dialect
                    .reader()
                    .from_reader(text)
                    .into_byte_records()
                    .next()
                    .transpose()?
                    .unwrap_or_default();
                let title = |cell: &[u8]| {
                    cell.to_str_lossy()
                        .trim()
                        .to_lowercase()
                        .replace([' ', '-'], "_")
                };
                let columns = cells.iter().map(title).collect();
                let header = Self {
                    line,
                    end,
                    dialect,
                    columns,
                    wanted,
                };
                if header.column(needed).is_some()
                    && header.column(NAME).or(header.column(NAME_HEX)).is_some()
                {
                    header.check_no_column_is_repeated()?;
                    return Ok(header);
                }
            }
        }
        anyhow::bail!(
            "the file has no header with the columns `{NAME}` and `{needed}`. Write it as CSV, with `{NAME},{needed}` as \
             its first line. In SQL, name the columns with AS"
        )
    }

    fn column(&self, title: &str) -> Option<usize> {
        self.columns.iter().position(|it| it == title)
    }

    fn check_no_column_is_repeated(&self) -> Result<()> {
        for title in [NAME, NAME_HEX, LAST, LAST_SEQ, DEFINITION] {
            let times = self.columns.iter().filter(|it| *it == title).count();
            ensure!(
                times <= 1,
                "line {}: the header has the column `{title}` twice",
                self.line
            );
        }
        Ok(())
    }

    fn read_row(
        &self,
        line: u64,
        record: &ByteRecord,
        roundings: &mut Vec<Problem>,
    ) -> Result<Row, String> {
        self.check_length(record)?;
        let bytes = |title| {
            self.column(title)
                .and_then(|index| record.get(index))
                .map(|it| self.dialect.unescape(it))
        };
        let text = |title| match String::from_utf8(bytes(title).unwrap_or_default()) {
            Ok(text) => Ok(Some(text.trim().to_owned()).filter(|it| !it.is_empty())),
            Err(_) => Err(format!(
                "the cell `{title}` is not UTF-8. Save the file as CSV in UTF-8"
            )),
        };
        let (name, doubt_about_name) = match (text(NAME_HEX)?, bytes(NAME).unwrap_or_default()) {
            (Some(digits), _) => (read_name_hex(&digits)?, None),
            (None, name) if name.is_empty() => return Err("the name is empty".into()),
            (None, name) => (name.clone(), self.doubt_about(&name)),
        };
        let mut row = Row {
            line,
            name,
            doubt_about_name,
            last: None,
            last_seq: None,
            definition: text(DEFINITION)?,
        };
        let refusal = |row: &Row, text: &str| row.problem(text).text;
        if shell_words::split(row.definition.as_deref().unwrap_or_default()).is_err() {
            return Err(refusal(
                &row,
                "the definition has a quote that is not closed",
            ));
        }
        if self.wanted == Wanted::Definitions {
            return Ok(row);
        }
        if let Some(cell) = text(LAST_SEQ)? {
            row.last_seq = Some(
                cell.parse()
                    .map_err(|_| refusal(&row, "`last_seq` is not a whole number"))?,
            );
        }
        if let Some(cell) = text(LAST)? {
            row.last = Some(match read_id(&cell).map_err(|text| refusal(&row, &text))? {
                Id::Exact(id) => id,
                Id::RoundedUp(id) => {
                    roundings.push(row.problem(&format!(
                        "{cell} has only zeros after its 15th digit, as if a spreadsheet had rounded it. So it is rounded up to {id}"
                    )));
                    id
                }
            });
        }
        Ok(row)
    }

    /// A separator inside a name or a number, as in 1,234, would shift the cells and give a wrong ID. Some programs leave
    /// out the empty cells at the end of a row.
    fn check_length(&self, record: &ByteRecord) -> Result<(), String> {
        let has_more = record
            .iter()
            .skip(self.columns.len())
            .any(|cell| !cell.trim_ascii().is_empty());
        let needed = [
            self.column(NAME),
            self.column(LAST).filter(|_| self.wanted == Wanted::LastIds),
        ];
        let has_fewer = needed
            .into_iter()
            .flatten()
            .any(|index| index >= record.len());
        if has_more || has_fewer {
            return Err(format!(
                "the header has {} cells, and this row has {}. Put quotes around a cell that has the separator in it, \
                 and remove any text below the table",
                self.columns.len(),
                record.len()
            ));
        }
        Ok(())
    }

    fn doubt_about(&self, name: &[u8]) -> Option<&'static str> {
        match str::from_utf8(name) {
            Err(_) => Some("the name is not UTF-8, as when a file is saved in another encoding"),
            Ok(text) if text.trim_matches([' ', '\u{a0}']) != text => {
                Some("the name begins or ends with a space")
            }
            Ok(text)
                if self.dialect == Dialect::MysqlBatch
                    && text.starts_with('"')
                    && text.ends_with('"') =>
            {
                Some("the name has quotes around it, which a spreadsheet may have added")
            }
            Ok(_) => None,
        }
    }
}
