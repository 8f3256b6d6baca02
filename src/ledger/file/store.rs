//! The ledger's tables in redb: opening, reading and committing.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use redb::{
    Database, ReadableDatabase, ReadableTable, ReadableTableMetadata, TableDefinition,
    WriteTransaction,
};

use super::disk::{DataFile, Lock, sync_directory, with_suffix};
use super::{mark, shown};
use crate::engine::{Mark, Saved};
use crate::stored::name::Name;
use crate::stored::record::Record;
use crate::stored::state::Bookmark;
use crate::stored::stop_note::{StopNote, read_page};

const RECORDS: TableDefinition<&[u8], &[u8]> = TableDefinition::new("records");
const NOTES: TableDefinition<u64, &[u8]> = TableDefinition::new("notes");
/// Every release empties it at its start.
const BOOKMARKS: TableDefinition<&[u8], &[u8]> = TableDefinition::new("bookmarks");
/// In that table while the bookmarks in the notes are good. No name is so short.
const NOTES_ARE_FRESH: &[u8] = b"";
/// The cache counts towards the server's `used_memory`, and the kernel keeps the file's pages too.
const CACHE_BYTES: usize = 512 << 10;

/// What one commit does.
pub enum Batch<'a> {
    Records(Vec<(&'a Name, &'a Vec<u8>)>),
    ForgetNotes,
    Notes(&'a [Vec<u8>]),
    ReleaseBookmarks,
}

pub enum Failure {
    Locked,
    Io(io::Error),
    Damaged(String),
    Moved,
}

impl Failure {
    pub fn describe(&self, path: &Path) -> String {
        let problem = match self {
            Self::Locked => {
                "is in use by another server: give each server its own dir or ledger-file".into()
            }
            Self::Io(error) => format!(
                "cannot be written: {error}. Check the disk's space and health, and that the server's user may write the file and its directory"
            ),
            Self::Damaged(detail) => format!(
                "is damaged ({detail}). Move it away to get a new one; if the server has stopped since, \
                 IDGEN.ADVANCE each generator past the highest ID in use, and send IDGEN.RESUME"
            ),
            Self::Moved => "was deleted, replaced or cut while in use".into(),
        };
        format!("the ledger {} {problem}", shown(path))
    }

    fn damaged(detail: impl ToString) -> Self {
        Self::Damaged(detail.to_string())
    }
}

impl<E: Into<redb::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        use ErrorKind::{InvalidData, UnexpectedEof};
        match error.into() {
            redb::Error::Io(error) if !matches!(error.kind(), InvalidData | UnexpectedEof) => {
                Self::Io(error)
            }
            error => Self::damaged(error),
        }
    }
}

type Result<T> = std::result::Result<T, Failure>;

pub struct Store {
    path: PathBuf,
    /// `None` after a failure, because redb keeps failing until it is reopened.
    database: Option<Database>,
    file: DataFile,
    lock: Lock,
    was_created: bool,
    losses: u64,
}

impl Store {
    pub fn open(path: &Path, saved: &mut Saved) -> Result<Self> {
        guarded(|| {
            let lock = Lock::take(path)?.ok_or(Failure::Locked)?;
            let was_created = create_if_missing(path)?;
            let (database, file) = open_database(path)?;
            read_and_spend_bookmarks(&database, saved)?;
            Ok(Self {
                path: path.to_owned(),
                database: Some(database),
                file,
                lock,
                was_created,
                losses: 0,
            })
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn was_created(&self) -> bool {
        self.was_created
    }

    pub fn losses(&self) -> u64 {
        self.losses
    }

    pub fn file_bytes(&self) -> u64 {
        self.file.bytes()
    }

    pub fn is_usable(&self) -> bool {
        self.database.is_some() && self.lock.is_in_place() && self.file.is_in_place(&self.path)
    }

    /// Writes `batch` to the file and syncs it, reopening or recreating it first if need be.
    pub fn commit(&mut self, batch: &Batch) -> Result<()> {
        guarded(|| {
            let is_usable = self.is_usable();
            let database = match self.database.take().filter(|_| is_usable) {
                Some(database) => database,
                None => self.reopen()?,
            };
            write(&database, batch)?;
            self.database = Some(database);
            self.is_usable().then_some(()).ok_or(Failure::Moved)
        })
    }

    fn reopen(&mut self) -> Result<Database> {
        if !self.lock.is_in_place() {
            self.lock = Lock::take(&self.path)?.ok_or(Failure::Locked)?;
        }
        let is_lost = !self.file.is_in_place(&self.path);
        create_if_missing(&self.path)?;
        let database;
        (database, self.file) = open_database(&self.path)?;
        self.losses += u64::from(is_lost);
        Ok(database)
    }
}

/// redb may panic on a file that was altered under it.
fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(Failure::damaged("unreadable")))
}

/// Builds the file under another name, so that an empty or partial ledger is never a new one.
fn create_if_missing(path: &Path) -> Result<bool> {
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        existing => return Ok(existing.map(|_| false)?),
    }
    // Before the file, or a crash in between would leave an empty ledger that looks whole.
    mark::write(path, mark::read(path).or(Some(Mark::Primary)))?;
    let draft = with_suffix(path, ".new");
    let file = DataFile::open(&draft, OpenOptions::new().create(true).truncate(true))?;
    let database = Database::builder().create_with_backend(file)?;
    let transaction = begin(&database)?;
    // Earlier releases need both.
    drop((
        transaction.open_table(RECORDS)?,
        transaction.open_table(BOOKMARKS)?,
    ));
    transaction.commit()?;
    database.close()?;
    fs::rename(&draft, path)?;
    Ok(true)
}

fn open_database(path: &Path) -> Result<(Database, DataFile)> {
    // At every opening, so that a sync that failed after the file's creation is tried again.
    sync_directory(path)?;
    let file = DataFile::open(path, &mut OpenOptions::new())?;
    if file.bytes() == 0 {
        return Err(Failure::damaged("the file is empty"));
    }
    let database = Database::builder()
        .set_cache_size(CACHE_BYTES)
        .set_check_integrity_on_open(true)
        .create_with_backend(file.clone())?;
    Ok((database, file))
}

fn begin(database: &Database) -> Result<WriteTransaction> {
    let mut transaction = database.begin_write()?;
    // With one phase, redb takes a damaged last commit for a torn one and rolls it back silently.
    transaction.set_two_phase_commit(true);
    Ok(transaction)
}

/// A bookmark is good for one start, so it is deleted before anything is issued from it.
fn read_and_spend_bookmarks(database: &Database, saved: &mut Saved) -> Result<()> {
    let name_of =
        |bytes: &[u8]| Name::from_bytes(bytes).ok_or_else(|| Failure::damaged("a name is cut"));
    for row in database.begin_read()?.open_table(RECORDS)?.iter()? {
        let (name, record) = row?;
        let record = Record::decode(record.value()).map_err(Failure::damaged)?;
        saved.add(name_of(name.value())?, record);
    }
    let transaction = begin(database)?;
    let mut is_fresh = false;
    for row in transaction.open_table(BOOKMARKS)?.iter()? {
        let (name, bookmark) = row?;
        match name.value() {
            NOTES_ARE_FRESH => is_fresh = true,
            name => saved.add_note(StopNote {
                name: name_of(name)?,
                bookmark: Bookmark::decode(bookmark.value()),
                last_use: None,
            }),
        }
    }
    for row in transaction.open_table(NOTES)?.iter()? {
        read_page(row?.1.value(), is_fresh, |note| saved.add_note(note))
            .ok_or_else(|| Failure::damaged("its notes cannot be read"))?;
    }
    transaction.delete_table(BOOKMARKS)?;
    transaction.open_table(BOOKMARKS)?;
    Ok(transaction.commit()?)
}

fn write(database: &Database, batch: &Batch) -> Result<()> {
    let transaction = begin(database)?;
    match batch {
        Batch::Records(rows) => {
            let mut table = transaction.open_table(RECORDS)?;
            for (name, record) in rows {
                table.insert(name.as_bytes(), record.as_slice())?;
            }
        }
        Batch::ForgetNotes => _ = transaction.delete_table(NOTES)?,
        Batch::Notes(pages) => {
            let mut table = transaction.open_table(NOTES)?;
            for page in *pages {
                table.insert(table.len()?, page.as_slice())?;
            }
        }
        Batch::ReleaseBookmarks => {
            _ = (transaction.open_table(BOOKMARKS)?).insert(NOTES_ARE_FRESH, &[][..])?
        }
    }
    Ok(transaction.commit()?)
}
