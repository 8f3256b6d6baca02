//! Keeps the password of `ledger-url` out of SLOWLOG. The servers ignore a module's flag for a sensitive
//! setting, and have no way to remove one entry, so a log that has caught the URL is emptied.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::ffi::{self, Ctx};

/// Far more than one turn of the server's loop adds, unless every command is logged.
const ENTRIES: &[u8] = b"1024";

static MAY_HAVE_URL: AtomicBool = AtomicBool::new(false);

/// The entry is made when the present command ends.
pub fn note_url_given() {
    MAY_HAVE_URL.store(true, Relaxed);
}

pub fn remove_url(ctx: Ctx) {
    if !MAY_HAVE_URL.swap(false, Relaxed) {
        return;
    }
    let entries = ctx
        .run(c"SLOWLOG", [b"GET", ENTRIES])
        .unwrap_or_default()
        .to_ascii_lowercase();
    let entries = String::from_utf8_lossy(&entries);
    let lines: Vec<_> = entries.lines().collect();
    if lines
        .windows(3)
        .any(|pair| pair[0].ends_with("ledger-url") && pair[2].contains("://"))
    {
        ffi::warn(match ctx.run(c"SLOWLOG", [b"RESET"]) {
            Some(_) => "SLOWLOG had an entry with ledger-url, so it has been emptied",
            None => "SLOWLOG has an entry with ledger-url: send SLOWLOG RESET",
        });
    }
}
