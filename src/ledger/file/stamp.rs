//! The stamp: an empty file beside the ledger, whose inode and birth time the ledger notes.
//!
//! A copy of the directory has another stamp. And since the stamp is made anew from time to time, a backup that is
//! written over the directory notes one that is gone.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::SystemTime;

use super::disk::{remove_if_present, sync_directory, with_suffix};
use crate::stored::standing::Stamp;

const PRESENT: &str = ".stamp";
const NEXT: &str = ".stamp.new";

/// Whether the stamp is the one that the ledger has `noted`.
pub fn is_in_place(ledger: &Path, noted: Stamp) -> io::Result<bool> {
    // A crash has come after the ledger noted the next one, and before that took its place.
    if is_at(&with_suffix(ledger, NEXT), noted)? {
        finish(ledger)?;
    }
    is_at(&with_suffix(ledger, PRESENT), noted)
}

/// Makes the next stamp, which the ledger notes before [`finish`]. It is another inode, since the present one stays.
pub fn begin(ledger: &Path) -> io::Result<Stamp> {
    let path = with_suffix(ledger, NEXT);
    remove_if_present(&path)?;
    let stamp = of(&File::create_new(&path)?.metadata()?);
    sync_directory(ledger)?;
    Ok(stamp)
}

pub fn finish(ledger: &Path) -> io::Result<()> {
    fs::rename(with_suffix(ledger, NEXT), with_suffix(ledger, PRESENT))
}

fn is_at(path: &Path, noted: Stamp) -> io::Result<bool> {
    let found = match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
        metadata => of(&metadata?),
    };
    let births = found.birth_ns.zip(noted.birth_ns);
    Ok(found.inode == noted.inode && births.is_none_or(|(found, noted)| found == noted))
}

fn of(metadata: &fs::Metadata) -> Stamp {
    let birth = metadata.created().ok();
    let birth = birth.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
    Stamp {
        inode: metadata.ino(),
        birth_ns: birth.map(|since_1970| since_1970.as_nanos()),
    }
}
