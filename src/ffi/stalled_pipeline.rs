//! Valkey 9.0 and 9.1 stop reading a client's pipeline if it was blocked while a command was half read
//! (valkey-io/valkey#4531), and go on only when more bytes come.
//!
//! One more pass over the client's input ends that. The module API cannot ask for one, so this calls the
//! server's own function for it. Without that function, no client of those versions is blocked.

use std::ffi::c_void;
use std::sync::{LazyLock, Mutex, PoisonError};

use libloading::os::unix::Library;

use super::{Ctx, Lock, ServerInfo, is_valkey, wake};

enum Server {
    Unaffected,
    Affected {
        find_client: unsafe extern "C" fn(u64) -> *mut c_void,
        queue_for_reprocessing: unsafe extern "C" fn(*mut c_void),
    },
    AffectedWithNoRemedy,
}

static SERVER: LazyLock<Server> = LazyLock::new(|| {
    // SAFETY: only the functions below use this, and they have the server's lock.
    let info = ServerInfo::read(unsafe { Lock::new() }, c"server");
    let version = info.field("valkey_version").unwrap_or_default();
    if !(version.starts_with("9.0.") || version.starts_with("9.1.")) {
        return Server::Unaffected;
    }
    let program = Library::this();
    // SAFETY: these are the functions' types in those versions, and the program outlives the module.
    match unsafe {
        (
            program.get(b"lookupClientByID"),
            program.get(b"queueClientForReprocessing"),
        )
    } {
        (Ok(find_client), Ok(queue_for_reprocessing)) => Server::Affected {
            find_client: *find_client,
            queue_for_reprocessing: *queue_for_reprocessing,
        },
        _ => Server::AffectedWithNoRemedy,
    }
});

/// The clients that have had a blocked call since the server's loop last slept.
static UNBLOCKED: Mutex<Vec<u64>> = Mutex::new(Vec::new());

pub fn may_block(_: Lock) -> bool {
    !matches!(*SERVER, Server::AffectedWithNoRemedy)
}

pub fn note_unblocked(ctx: Ctx) {
    if matches!(*SERVER, Server::Affected { .. }) {
        (UNBLOCKED.lock().unwrap_or_else(PoisonError::into_inner)).push(ctx.client_id());
    }
}

/// Comes before the loop sleeps. The server has just gone through those clients' pipelines, and no I/O
/// thread has been given one since. None is given a client that is queued.
#[inline]
pub fn resume_unblocked(_: Lock) {
    if is_valkey()
        && let Server::Affected {
            find_client,
            queue_for_reprocessing,
        } = *SERVER
    {
        for id in UNBLOCKED
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .drain(..)
        {
            // SAFETY: this thread has the server's lock, and a client that is found is alive.
            unsafe {
                if let Some(client) = find_client(id).as_mut() {
                    queue_for_reprocessing(client);
                }
            }
            wake();
        }
    }
}
