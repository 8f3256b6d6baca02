//! Reads what versions before 2.0 stored beside their records.
//! Frozen: the order of these fields and variants is the stored format.

use serde::Deserialize;

use super::encoding::parse;
use super::format1;
use super::identity::{LedgerId, LedgerVersion};
use super::incarnation::Incarnation;
use super::name::Name;
use super::persistent_state::{Evidence, PersistentState};
use super::record::Record;
use super::state::Position;
use crate::id::calendar::TIMES_MS;

/// The whole argument of an IDGEN.BARRIER without records.
const PLAIN_BARRIER: &[u8] = b"idgen.barrier";
/// The start of the argument of an IDGEN.BARRIER with records.
const BARRIER_HEAD: &[u8] = b"{idgen.barrier}\x01";
const NOTES_FORMAT: u8 = 3;
const FORMAT_OF_2_0: u8 = 4;
/// idgen 1.2 wrote the position of released IDs into the column `written_by`, after these words.
const RELEASED: &str = ", unused after ";

#[derive(Deserialize)]
struct Barrier {
    _is_first: bool,
    _is_last: bool,
    records: Vec<(Vec<u8>, Vec<u8>)>,
}

/// The records in the argument of IDGEN.BARRIER; `None` if it is damaged.
pub fn read_barrier(argument: &[u8]) -> Option<Vec<(Name, Record)>> {
    if argument == PLAIN_BARRIER {
        return Some(Vec::new());
    }
    let barrier: Barrier = parse(argument.strip_prefix(BARRIER_HEAD)?)?;
    let read = |(name, record): &(Vec<u8>, Vec<u8>)| {
        Some((Name::from_bytes(name)?, Record::decode(record).ok()?))
    };
    barrier.records.iter().map(read).collect()
}

/// What a clean shutdown noted about a generator, in addition to its record.
#[derive(Deserialize)]
pub struct StopNote {
    bookmark: Option<Bookmark>,
    last_use: Option<LastUse>,
}

/// The unused IDs at the shutdown: those between `cursor` and `high_water`.
#[derive(Deserialize)]
struct Bookmark {
    cursor: format1::Position,
    high_water: format1::Position,
}

#[derive(Deserialize)]
struct LastUse {
    incarnation: u64,
    floor_ms: i64,
    counts: Vec<(i32, u64)>,
}

/// A bookmark is valid only for the first start after the shutdown, because that start may issue its IDs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Bookmarks {
    /// This is that first start.
    Fresh,
    /// The bookmarks have to be left out.
    Stale,
}

impl StopNote {
    /// Reads a row of the redb table `bookmarks`, which idgen 1.0 and 1.1 wrote.
    pub fn of_bookmark(bytes: &[u8]) -> Self {
        Self {
            bookmark: parse(bytes),
            last_use: None,
        }
    }

    /// Reads a page of the redb table `notes`. `None` if the page is damaged.
    pub fn read_page(page: &[u8], bookmarks: Bookmarks) -> Option<Vec<(Name, Self)>> {
        let mut rest = page.strip_prefix(&[NOTES_FORMAT])?;
        let mut notes = Vec::new();
        while !rest.is_empty() {
            let ((name, mut note), after) =
                postcard::take_from_bytes::<(&[u8], Self)>(rest).ok()?;
            note.bookmark = note.bookmark.filter(|_| bookmarks == Bookmarks::Fresh);
            notes.push((Name::from_bytes(name)?, note));
            rest = after;
        }
        Some(notes)
    }

    pub fn add_to(self, record: &mut Record) {
        if let Some(bookmark) = self.bookmark
            && record.high_water() == bookmark.high_water.into()
            && let Ok(state) = record.sole_mut()
        {
            state.release(bookmark.cursor.into());
        }
        // The note may belong to a generator that has been dropped since.
        if let Some(used) = self.last_use
            && let Some(state) = record
                .states
                .iter_mut()
                .find(|state| state.incarnations.contains(&Incarnation(used.incarnation)))
        {
            state.floor_ms = state.floor_ms.max(used.floor_ms.min(TIMES_MS.end));
            let counts = used.counts.into_iter().collect();
            state.counts.merge(&counts, state.tuning.retain_days);
        }
    }
}

/// Adds the release that idgen 1.2 left in a row's `written_by` to the row's record. `None` if there is no such
/// release.
pub fn with_release(encoded: &[u8], written_by: &str) -> Option<Vec<u8>> {
    let (period, count) = written_by.split_once(RELEASED)?.1.split_once(':')?;
    let unused_from = Position {
        period: period.parse().ok()?,
        count: count.parse().ok()?,
    };
    let mut record = Record::decode(encoded).ok()?;
    record.sole_mut().ok()?.release(unused_from);
    is_legacy(encoded).then(|| record.encode())
}

pub fn is_legacy(encoded_record: &[u8]) -> bool {
    encoded_record.first() < Some(&FORMAT_OF_2_0)
}

/// The persistent state for a ledger file from before 2.0. `doubt_file` is the content of the `.doubt` file beside it,
/// if there is one.
pub fn persistent_state(doubt_file: Option<&[u8]>, file: LedgerId) -> PersistentState {
    let mut persistent = PersistentState::new(file);
    match doubt_file {
        None => persistent.is_marked_as_ledger = true,
        Some(b"shared\n") => {
            _ = persistent.add_used_ledger(LedgerVersion::LegacyTable, Evidence::Own)
        }
        Some(_) => persistent.add_unknown_ledger(Evidence::LegacyDoubt, !file.0),
    }
    persistent
}
