//! Brings a file from before 2.0 to the present format.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use redb::{ReadableTable, Table, TableDefinition, WriteTransaction};

use super::disk::{remove_if_present, with_suffix};
use super::failure::{FileFailure, FileResult};
use crate::stored::identity::LedgerId;
use crate::stored::legacy::{self, Bookmarks, StopNote};
use crate::stored::name::Name;
use crate::stored::persistent_state::PersistentState;
use crate::stored::record::Record;

const NOTES: TableDefinition<u64, &[u8]> = TableDefinition::new("notes");
const BOOKMARKS: TableDefinition<&[u8], &[u8]> = TableDefinition::new("bookmarks");
/// This key is in [`BOOKMARKS`] while the cursors in [`NOTES`] are up to date.
const NOTES_ARE_FRESH: &[u8] = b"";
const DOUBT_FILE: &str = ".doubt";

/// Moves the notes of the last clean shutdown into `records`, and returns the file's persistent state.
pub fn migrate(
    path: &Path,
    transaction: &WriteTransaction,
    records: &mut Table<&[u8], &[u8]>,
    id: LedgerId,
) -> FileResult<PersistentState> {
    let mut add = |name: &[u8], note: StopNote| -> FileResult<()> {
        let found = records.get(name)?.map(|it| Record::decode(it.value()));
        if let Some(mut record) = found.transpose().map_err(FileFailure::damaged)? {
            note.add_to(&mut record);
            records.insert(name, &record.encode()[..])?;
        }
        Ok(())
    };
    let mut bookmarks = Bookmarks::Stale;
    for row in transaction.open_table(BOOKMARKS)?.iter()? {
        let (name, bookmark) = row?;
        if name.value() == NOTES_ARE_FRESH {
            bookmarks = Bookmarks::Fresh;
        }
        add(name.value(), StopNote::of_bookmark(bookmark.value()))?;
    }
    for row in transaction.open_table(NOTES)?.iter()? {
        let notes = StopNote::read_page(row?.1.value(), bookmarks);
        for (name, note) in notes.ok_or_else(|| FileFailure::damaged("its notes cannot be read"))? {
            add(Name::as_bytes(&name), note)?;
        }
    }
    transaction.delete_table(BOOKMARKS)?;
    transaction.delete_table(NOTES)?;
    let doubt_file = match fs::read(with_suffix(path, DOUBT_FILE)) {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        found => Some(found?),
    };
    Ok(legacy::persistent_state(doubt_file.as_deref(), id))
}

/// Call this only after the persistent state has been committed. Otherwise a crash could make the server forget its
/// doubt.
pub fn remove_doubt_file(path: &Path) -> io::Result<()> {
    remove_if_present(&with_suffix(path, DOUBT_FILE))
}
