//! Asks for a turn of the server's event loop, at once or at a later time. This is the only way in which another thread
//! reaches the host. It calls only `ffi`.

pub mod alarm;

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::ffi;

static IS_WOKEN: AtomicBool = AtomicBool::new(false);

/// Asks for a turn. Any thread may call this.
pub fn wake() {
    IS_WOKEN.store(true, SeqCst);
    ffi::wake();
}

/// Whether [`wake`] has been called since the last time that this was asked.
#[inline(always)]
pub fn take_request() -> bool {
    // Every turn asks, and a load is cheaper than a swap.
    IS_WOKEN.load(SeqCst) && IS_WOKEN.swap(false, SeqCst)
}
