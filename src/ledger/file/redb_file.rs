//! Opens, reads and commits the ledger file, which is a redb database.

use std::collections::BTreeMap;
use std::fs::{self, OpenOptions};
use std::io::ErrorKind;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use redb::{
    Database, ReadableDatabase, ReadableTable, ReadableTableMetadata, Table, TableDefinition,
    WriteTransaction,
};

use super::disk::{DataFile, FileLock, sync_directory, with_suffix};
use super::failure::{FileFailure, FileResult};
use super::{legacy, stamp};
use crate::engine::ports::store::WriteNumber;
use crate::engine::{HashedTombstones, Names, Saved};
use crate::stored::Stored;
use crate::stored::hashed_tombstone::{self, TombstonePage};
use crate::stored::identity::LedgerId;
use crate::stored::name::Name;
use crate::stored::packed::Packed;
use crate::stored::persistent_state::{Header, PersistentState};

const RECORDS: TableDefinition<&[u8], &[u8]> = TableDefinition::new("records");
/// The header's key among the records. It sorts first, so a legacy version meets the header first, and refuses the
/// file.
const HEADER: &[u8] = b"";
/// The cache is small because it counts towards the server's `used_memory`, and the kernel caches the file too.
const CACHE_BYTES: usize = 512 << 10;
/// The stamp is replaced this soon after a write. So a backup of a running server is recognized even if that server
/// later crashes, and never reaches a clean shutdown.
const STAMP_LIFE: Duration = Duration::from_secs(1);

/// What one commit does.
#[derive(Default)]
pub struct Batch {
    /// Sorted by name, because in that order redb takes very many writes in linear time.
    records: BTreeMap<Name, Vec<u8>>,
    /// The ledger writes that win when this batch commits, in the order of their numbers.
    pub ledger_writes: Vec<(WriteNumber, Name)>,
    /// The new persistent state, and how many losses of the file the engine has fixed by writing every record again.
    pub persistent: Option<(PersistentState, u64)>,
    pub renews_stamp: bool,
}

impl Batch {
    /// A later record replaces an earlier one, since it has all the earlier one's tombstones. A later hashed tombstone
    /// may lack some, so two of those are merged.
    pub fn add(&mut self, name: Name, mut record: Vec<u8>) {
        if let Some(earlier) = self
            .records
            .get(&name)
            .filter(|_| name.is_hashed_tombstone())
        {
            record = hashed_tombstone::after_write(Some(earlier), &record).unwrap_or(record);
        }
        self.records.insert(name, record);
    }

    pub fn append(&mut self, mut later: Self) {
        if self.records.is_empty() {
            self.records = std::mem::take(&mut later.records);
        }
        for (name, record) in later.records {
            self.add(name, record);
        }
        self.ledger_writes.append(&mut later.ledger_writes);
        self.persistent = later.persistent.or(self.persistent.take());
        self.renews_stamp |= later.renews_stamp;
    }
}

pub struct LedgerFile {
    path: PathBuf,
    /// `None` after a failure, because redb keeps failing until it is reopened.
    database: Option<Database>,
    file: DataFile,
    lock: FileLock,
    /// As last committed.
    header: Header,
    /// When the first write since the present stamp was committed.
    stamp_outdated_at: Option<Instant>,
    /// The suffix of a stamp that the ledger has noted, and that has yet to be made.
    next_stamp: Option<String>,
    was_created: bool,
    has_hashed_tombstones: bool,
    /// How often the file has been deleted, replaced or truncated while it was open.
    losses: u64,
}

impl LedgerFile {
    pub fn open(path: &Path, new_id: LedgerId) -> FileResult<(Self, Saved)> {
        catching_panics(|| {
            let lock = FileLock::take(path)?.ok_or(FileFailure::Locked)?;
            let mut new_header = Header::of(PersistentState::new(new_id));
            new_header.other_stamps = stamp::find_all(path)?;
            new_header.persistent.has_lost_file = !new_header.other_stamps.is_empty();
            let was_created = create_if_missing(path, &new_header)?;
            let (database, file) = open_database(path)?;
            let (mut header, names, hashed_tombstones) = read(&database, path, new_id)?;
            legacy::remove_doubt_file(path)?;
            stamp::check(path, &mut header)?;
            let has_hashed_tombstones = !hashed_tombstones.is_empty();
            let saved = Saved {
                names,
                hashed_tombstones,
                persistent: header.persistent.clone(),
                is_copy: header.is_copy,
            };
            let mut opened = Self {
                path: path.to_owned(),
                database: Some(database),
                file,
                lock,
                header,
                stamp_outdated_at: None,
                next_stamp: None,
                was_created,
                has_hashed_tombstones,
                losses: 0,
            };
            opened.commit(&mut Batch {
                renews_stamp: true,
                ..Batch::default()
            })?;
            Ok((opened, saved))
        })
    }

    /// Renames a damaged file, and returns its new path. A stamp stays behind, so the next file knows that a ledger was
    /// lost.
    pub fn set_aside(path: &Path) -> FileResult<PathBuf> {
        let _lock = FileLock::take(path)?.ok_or(FileFailure::Locked)?;
        // A backup may have brought the file without its stamp.
        stamp::make(path, &stamp::random_suffix()?)?;
        let aside = with_suffix(path, ".damaged");
        fs::rename(path, &aside)?;
        Ok(aside)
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

    pub fn has_hashed_tombstones(&self) -> bool {
        self.has_hashed_tombstones
    }

    pub fn hashed_tombstones(&self, from: &Name, limit: usize) -> FileResult<TombstonePage> {
        catching_panics(|| {
            let transaction = self
                .database
                .as_ref()
                .ok_or(FileFailure::Moved)?
                .begin_read()?;
            let records = transaction.open_table(RECORDS)?;
            let rows = records.range(from.as_bytes()..)?;
            let mut page = TombstonePage::new();
            for row in rows.take(limit) {
                let (hashed_tombstone, record) = row?;
                page.extend(
                    Name::from_bytes(hashed_tombstone.value())
                        .map(|it| (it, record.value().into())),
                );
            }
            Ok(page)
        })
    }

    pub fn last_write(&self) -> WriteNumber {
        self.header.last_write
    }

    pub fn bytes(&self) -> u64 {
        self.file.bytes()
    }

    /// Whether the file or its stamp needs repair or renewal, even with nothing to write.
    pub fn needs_commit(&self) -> bool {
        !self.is_usable() || self.is_stamp_due() || !self.has_stamp().unwrap_or(false)
    }

    /// Writes `batch` to the file and syncs it, reopening or recreating the file first if need be.
    pub fn commit(&mut self, batch: &mut Batch) -> FileResult<()> {
        catching_panics(|| {
            let is_usable = self.is_usable();
            if !is_usable {
                // The engine refills a new file from memory, but keeps no hashed tombstones there. So they are copied
                // from the old file, which can still be read through its descriptor after it has been deleted.
                let first = Name::hashed_tombstone_of(&[0; 32]);
                for (hashed_tombstone, record) in self
                    .hashed_tombstones(&first, usize::MAX)
                    .unwrap_or_default()
                {
                    batch.add(hashed_tombstone, record);
                }
            }
            let database = match self.database.take().filter(|_| is_usable) {
                Some(database) => database,
                None => self.reopen()?,
            };
            let mut header = self.header.clone();
            if let Some((persistent, losses_fixed)) = &batch.persistent {
                header.persistent = if *losses_fixed < self.losses {
                    persistent.after_loss()
                } else {
                    persistent.clone()
                };
                header.is_copy = false;
            }
            if let Some((number, _)) = batch.ledger_writes.last() {
                header.last_write = *number;
            }
            if batch.persistent.is_some() || !batch.records.is_empty() {
                self.stamp_outdated_at.get_or_insert_with(Instant::now);
            }
            let renews_stamp = batch.renews_stamp
                || self.is_stamp_due()
                || changes_who_issues(&self.header.persistent, &header.persistent)
                || !self.has_stamp()?;
            if renews_stamp && self.next_stamp.is_none() {
                self.next_stamp = Some(stamp::random_suffix()?);
            }
            let unnoted = self
                .next_stamp
                .clone()
                .filter(|it| !header.other_stamps.contains(it));
            header.other_stamps.extend(unnoted);
            self.has_hashed_tombstones |= batch
                .records
                .values()
                .any(|it| hashed_tombstone::is_dropped(it));
            write(
                &database,
                &header,
                &batch.records,
                self.has_hashed_tombstones,
            )?;
            self.header = header;
            self.make_next_stamp(&database)?;
            self.database = Some(database);
            self.is_usable().then_some(()).ok_or(FileFailure::Moved)
        })
    }

    /// Creates the stamp whose name the ledger has just noted, and notes its birth time. Only then are the older stamps
    /// removed, so that a crash at any point leaves a stamp that the ledger knows.
    fn make_next_stamp(&mut self, database: &Database) -> FileResult<()> {
        let Some(suffix) = &self.next_stamp else {
            return Ok(());
        };
        let next = stamp::make(&self.path, suffix)?;
        self.next_stamp = None;
        let mut header = self.header.clone();
        header
            .other_stamps
            .extend(header.stamp.take().map(|it| it.suffix));
        header
            .other_stamps
            .retain(|it| *it != next.suffix && stamp::exists(&self.path, it));
        header.stamp = Some(next);
        write_header(database, &header)?;
        self.header = header;
        self.stamp_outdated_at = None;
        for suffix in &self.header.other_stamps {
            stamp::remove(&self.path, suffix)?;
        }
        Ok(())
    }

    fn is_usable(&self) -> bool {
        self.database.is_some() && self.lock.is_in_place() && self.file.is_in_place(&self.path)
    }

    fn is_stamp_due(&self) -> bool {
        self.stamp_outdated_at
            .is_some_and(|since| since.elapsed() >= STAMP_LIFE)
    }

    fn has_stamp(&self) -> FileResult<bool> {
        match &self.header.stamp {
            Some(noted) => Ok(stamp::is_in_place(&self.path, noted)?),
            None => Ok(false),
        }
    }

    fn reopen(&mut self) -> FileResult<Database> {
        if !self.lock.is_in_place() {
            self.lock = FileLock::take(&self.path)?.ok_or(FileFailure::Locked)?;
        }
        let is_lost = !self.file.is_in_place(&self.path);
        if is_lost {
            self.header.persistent = self.header.persistent.after_loss();
        }
        create_if_missing(&self.path, &self.header)?;
        let (database, file) = open_database(&self.path)?;
        self.file = file;
        self.losses += u64::from(is_lost);
        // A commit that has failed may still have noted the next stamp.
        if let Some(noted) = read_header(&begin(&database)?)?.filter(|_| !is_lost) {
            self.header.stamp = noted.stamp;
            self.header.other_stamps = noted.other_stamps;
        }
        Ok(database)
    }
}

/// Whether the stamp has to be replaced in this very commit. Suppose that this server becomes a replica, or moves to
/// the SQL ledger. A backup from just before still says that this file is the ledger, but misses all later IDs. So a
/// new stamp has to outdate that backup before the change takes effect.
fn changes_who_issues(before: &PersistentState, after: &PersistentState) -> bool {
    let essence = |it: &PersistentState| {
        (
            it.file,
            it.is_marked_as_ledger,
            it.role,
            it.used_ledgers.len(),
        )
    };
    essence(before) != essence(after)
}

/// redb may panic if something else has changed the file.
fn catching_panics<T>(work: impl FnOnce() -> FileResult<T>) -> FileResult<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(FileFailure::damaged("unreadable")))
}

/// Builds the file under another name, and then renames it. So a crash never leaves a partial ledger, and an empty or
/// partial file always means damage. Returns whether the file was created.
fn create_if_missing(path: &Path, header: &Header) -> FileResult<bool> {
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        existing => return Ok(existing.map(|_| false)?),
    }
    let temporary = with_suffix(path, ".new");
    let file = DataFile::open(&temporary, OpenOptions::new().create(true).truncate(true))?;
    let database = Database::builder().create_with_backend(file)?;
    write_header(&database, header)?;
    database.close()?;
    fs::rename(&temporary, path)?;
    Ok(true)
}

fn open_database(path: &Path) -> FileResult<(Database, DataFile)> {
    // At every opening, so that a sync that failed after the file's creation is tried again.
    sync_directory(path)?;
    let file = DataFile::open(path, &mut OpenOptions::new())?;
    if file.bytes() == 0 {
        return Err(FileFailure::damaged("the file is empty"));
    }
    let database = Database::builder()
        .set_cache_size(CACHE_BYTES)
        .set_check_integrity_on_open(true)
        .create_with_backend(file.clone())?;
    Ok((database, file))
}

fn begin(database: &Database) -> FileResult<WriteTransaction> {
    let mut transaction = database.begin_write()?;
    // With a one-phase commit, redb takes a damaged last commit for an unfinished one, and silently rolls it back. The
    // IDs of that commit would be issued again.
    transaction.set_two_phase_commit(true);
    Ok(transaction)
}

/// `None` for a file from before 2.0.
fn read_header(transaction: &WriteTransaction) -> FileResult<Option<Header>> {
    let decode = |bytes: &[u8]| match Header::decode(bytes) {
        None if bytes.first() > Some(&Header::FORMAT_NUMBER) => Err(FileFailure::LaterFormat),
        header => header.ok_or_else(|| FileFailure::damaged("its header cannot be read")),
    };
    let records = transaction.open_table(RECORDS)?;
    let found = records.get(HEADER)?;
    found.map(|it| decode(it.value())).transpose()
}

fn read(
    database: &Database,
    path: &Path,
    new_id: LedgerId,
) -> FileResult<(Header, Names, HashedTombstones)> {
    let transaction = begin(database)?;
    let found = read_header(&transaction)?;
    let mut records = transaction.open_table(RECORDS)?;
    let header = match found {
        Some(header) => header,
        None => Header::of(legacy::migrate(path, &transaction, &mut records, new_id)?),
    };
    records.insert(HEADER, &header.encode()[..])?;
    let mut names = Names::with_capacity(records.len()? as usize);
    let mut hashed_tombstones = HashedTombstones::default();
    let mut dropped = Vec::new();
    for row in records.iter()?.skip(1) {
        let (name, record) = row?;
        let name = Name::from_bytes(name.value())
            .ok_or_else(|| FileFailure::damaged("a generator's key is cut short"))?;
        if !hashed_tombstone::is_dropped(record.value()) {
            names
                .add(Packed::of_saved(name.parts(), record.value()).map_err(FileFailure::damaged)?);
            continue;
        }
        hashed_tombstones.add(name.hashed_tombstone(), record.value().into());
        // A legacy version has stored the tombstones under the generator's name. They move to the hashed name below.
        dropped.extend((!name.is_hashed_tombstone()).then(|| (name, record.value().to_vec())));
    }
    for (name, record) in dropped {
        update_hashed_tombstone(&mut records, &name, &record)?;
        write_record(&mut records, &name, &record)?;
    }
    drop(records);
    transaction.commit()?;
    Ok((header, names, hashed_tombstones))
}

fn write_header(database: &Database, header: &Header) -> FileResult<()> {
    let transaction = begin(database)?;
    transaction
        .open_table(RECORDS)?
        .insert(HEADER, &header.encode()[..])?;
    Ok(transaction.commit()?)
}

fn write(
    database: &Database,
    header: &Header,
    records: &BTreeMap<Name, Vec<u8>>,
    has_hashed_tombstones: bool,
) -> FileResult<()> {
    let transaction = begin(database)?;
    let mut table = transaction.open_table(RECORDS)?;
    table.insert(HEADER, &header.encode()[..])?;
    for (name, record) in records {
        if has_hashed_tombstones {
            update_hashed_tombstone(&mut table, name, record)?;
        }
        write_record(&mut table, name, record)?;
    }
    drop(table);
    Ok(transaction.commit()?)
}

fn update_hashed_tombstone(
    table: &mut Table<&[u8], &[u8]>,
    name: &Name,
    record: &[u8],
) -> FileResult<()> {
    let place = name.hashed_tombstone();
    let old = table.get(place.as_bytes())?.map(|it| it.value().to_vec());
    match hashed_tombstone::after_write(old.as_deref(), record) {
        new if new == old => {}
        Some(new) => _ = table.insert(place.as_bytes(), &new[..])?,
        None => _ = table.remove(place.as_bytes())?,
    }
    Ok(())
}

fn write_record(table: &mut Table<&[u8], &[u8]>, name: &Name, record: &[u8]) -> FileResult<()> {
    if !hashed_tombstone::is_dropped(record) {
        table.insert(name.as_bytes(), record)?;
    } else if !name.is_hashed_tombstone() {
        table.remove(name.as_bytes())?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_was_lost_says_so_until_the_engine_has_fixed_that_loss() {
        for losses_fixed in [0, 1] {
            let directory = tempfile::tempdir().unwrap();
            let path = directory.path().join("ledger");
            let open = || LedgerFile::open(&path, LedgerId(1)).ok().unwrap();
            let (mut file, mut saved) = open();
            saved.persistent.is_marked_as_ledger = true;
            fs::remove_file(&path).unwrap();
            let mut batch = Batch {
                persistent: Some((saved.persistent, losses_fixed)),
                ..Batch::default()
            };
            assert!(file.commit(&mut batch).is_ok());
            drop(file);
            assert_eq!(
                open().1.persistent.used_ledgers.is_empty(),
                losses_fixed == 1
            );
        }
    }
}
