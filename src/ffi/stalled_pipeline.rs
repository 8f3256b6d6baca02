//! Works around a bug of Valkey 9.0 and 9.1. If a client is blocked while a later command of its pipeline is half read,
//! the server does not parse the rest of the pipeline until more bytes arrive. A client that is waiting for its replies
//! sends no more bytes, so it hangs.
//!
//! One more pass over the client's input ends the stall. The module API cannot ask for that pass, so this file calls
//! two of the server's internal functions. If a build of those versions hides the functions, idgen never blocks a
//! client.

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

/// The IDs of the clients that have been unblocked since the event loop last slept.
static UNBLOCKED: Mutex<Vec<u64>> = Mutex::new(Vec::new());

pub fn may_block(_: Lock) -> bool {
    !matches!(*SERVER, Server::AffectedWithNoRemedy)
}

pub fn note_unblocked(ctx: Ctx) {
    if matches!(*SERVER, Server::Affected { .. }) {
        (UNBLOCKED.lock().unwrap_or_else(PoisonError::into_inner)).push(ctx.client_id());
    }
}

/// Queues the unblocked clients for one more pass over their input. Call this just before the event loop sleeps.
///
/// At that point no I/O thread can be using these clients. The server has just gone through their pipelines, and has
/// not passed any of them to an I/O thread since. Nor does it pass on a client that is queued.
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
