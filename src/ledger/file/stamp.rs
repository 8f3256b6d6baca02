//! The stamp: an empty file beside the ledger, which shows whether the ledger is a copy, a backup or missing.
//!
//! A ledger from a backup lacks the latest reservations, so a server that trusted it would repeat IDs. Each stamp has a
//! random name, and is replaced soon after the ledger has changed. The ledger notes the new name before the stamp is
//! created. So on any file system:
//!
//! - If a backup is restored over the directory, its ledger finds a stamp that it does not know.
//! - If the directory is copied elsewhere, the ledger finds its stamp, but with another birth time.
//! - If the ledger is deleted, a stamp is left with no ledger beside it.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::SystemTime;

use super::disk::{remove_if_present, sync_directory, with_suffix};
use crate::stored::persistent_state::{Header, Stamp};

const SUFFIX: &str = ".stamp";
/// Release 2.0 made its next stamp under this longer name, and renamed it once the ledger had noted it.
const UNRENAMED: &str = ".new";

pub fn random_suffix() -> io::Result<String> {
    let random = getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?;
    Ok(format!("{SUFFIX}.{random:016x}"))
}

/// The suffixes of all stamps beside the ledger.
pub fn find_all(ledger: &Path) -> io::Result<Vec<String>> {
    let name = ledger.file_name().unwrap_or_default().as_encoded_bytes();
    let mut suffixes = Vec::new();
    for entry in fs::read_dir(ledger.parent().unwrap_or(ledger))? {
        let file_name = entry?.file_name();
        let suffix = file_name.as_encoded_bytes().strip_prefix(name);
        let suffix = suffix.and_then(|it| str::from_utf8(it).ok());
        suffixes.extend(suffix.filter(|it| is_stamp(it)).map(String::from));
    }
    Ok(suffixes)
}

fn is_stamp(suffix: &str) -> bool {
    let is_random = |rest: &str| {
        rest.strip_prefix('.')
            .is_some_and(|it| it.len() == 16 && u64::from_str_radix(it, 16).is_ok())
    };
    let rest = suffix.strip_prefix(SUFFIX);
    rest.is_some_and(|rest| rest.is_empty() || rest == UNRENAMED || is_random(rest))
}

/// Runs when the ledger is opened. Notes in `header` whether the ledger is a copy, and which stamps have to be removed.
pub fn check(ledger: &Path, header: &mut Header) -> io::Result<()> {
    if let Some(noted) = &header.stamp {
        header.is_copy |= !is_in_place(ledger, noted)?;
    }
    for suffix in find_all(ledger)? {
        let is_present_one = header.stamp.as_ref().is_some_and(|it| it.suffix == suffix);
        if !is_present_one && !header.other_stamps.contains(&suffix) {
            header.is_copy = true;
            header.other_stamps.push(suffix);
        }
    }
    Ok(())
}

/// Whether the very file that the ledger has `noted` lies beside it.
pub fn is_in_place(ledger: &Path, noted: &Stamp) -> io::Result<bool> {
    let is_at = |suffix: &str| match read(ledger, suffix) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        found => found.map(|found| is_same_file(noted, &found)),
    };
    Ok(is_at(&noted.suffix)? || noted.suffix == SUFFIX && is_at(&format!("{SUFFIX}{UNRENAMED}"))?)
}

/// The ledger has to note `suffix` first. Otherwise a crash could leave a stamp that the ledger does not know, and the
/// ledger would look like a backup.
pub fn make(ledger: &Path, suffix: &str) -> io::Result<Stamp> {
    remove(ledger, suffix)?;
    File::create_new(with_suffix(ledger, suffix))?;
    sync_directory(ledger)?;
    read(ledger, suffix)
}

pub fn exists(ledger: &Path, suffix: &str) -> bool {
    with_suffix(ledger, suffix).exists()
}

pub fn remove(ledger: &Path, suffix: &str) -> io::Result<()> {
    remove_if_present(&with_suffix(ledger, suffix))
}

/// Without a birth time, a copy has to differ in both the inode and the change time. Either can change by itself:
/// gVisor and sshfs renumber inodes at each mount, and `chown` moves the change time.
fn is_same_file(noted: &Stamp, found: &Stamp) -> bool {
    match noted.birth_ns.zip(found.birth_ns) {
        Some((noted, found)) => noted == found,
        None => noted.inode == found.inode || noted.changed_ns == found.changed_ns,
    }
}

fn read(ledger: &Path, suffix: &str) -> io::Result<Stamp> {
    let metadata = fs::metadata(with_suffix(ledger, suffix))?;
    let birth = metadata.created().ok();
    let birth = birth.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
    Ok(Stamp {
        suffix: suffix.into(),
        inode: metadata.ino(),
        // Some file systems give every file the birth time 0.
        birth_ns: birth
            .map(|since_1970| since_1970.as_nanos())
            .filter(|&it| it > 0),
        changed_ns: Some(
            i128::from(metadata.ctime()) * 1_000_000_000 + i128::from(metadata.ctime_nsec()),
        ),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_is_told_from_a_remount_and_from_chown() {
        let stamp = |(inode, birth_ns, changed_ns)| Stamp {
            suffix: String::new(),
            inode,
            birth_ns,
            changed_ns: Some(changed_ns),
        };
        for (event, noted, found, is_same) in [
            (
                "a remount and chown",
                (1, Some(5), 5),
                (2, Some(5), 6),
                true,
            ),
            (
                "a copy that reuses the inode",
                (1, Some(5), 5),
                (1, Some(6), 6),
                false,
            ),
            (
                "a remount, with no birth time",
                (1, None, 5),
                (2, None, 5),
                true,
            ),
            (
                "chown, with no birth time",
                (1, None, 5),
                (1, None, 6),
                true,
            ),
            (
                "a copy, with no birth time",
                (1, None, 5),
                (2, None, 6),
                false,
            ),
            (
                "a copy to a disk with no birth time",
                (1, Some(5), 5),
                (2, None, 6),
                false,
            ),
        ] {
            assert_eq!(
                is_same_file(&stamp(noted), &stamp(found)),
                is_same,
                "{event}"
            );
        }
    }
}
