//! The module's one instance, and the guard that keeps a panic from reaching the server.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use crate::server::Module;

/// A value that is only touched with the server's global lock held. It cannot be thread-local,
/// because another module may call a command from its own thread.
pub struct Locked<T>(pub T);

// SAFETY: only callbacks that run under the server's global lock use a `Locked`. A forked child has
// its own copy, taken between two callbacks.
unsafe impl<T> Sync for Locked<T> {}

impl<T> Locked<Cell<*mut T>> {
    pub const fn null() -> Self {
        Self(Cell::new(ptr::null_mut()))
    }
}

static MODULE: Locked<RefCell<Option<Module>>> = Locked(RefCell::new(None));

/// `None` if `work` panicked.
pub fn guarded<R>(work: impl FnOnce() -> R) -> Option<R> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

/// `None` if `work` panicked, or if the module is closed or already in a call.
#[inline]
pub fn with_module<R>(work: impl FnOnce(&mut Module) -> R) -> Option<R> {
    let mut module = MODULE.0.try_borrow_mut().ok()?;
    let module = module.as_mut()?;
    guarded(|| work(module))
}

pub fn replace_module(module: Option<Module>) -> Option<Module> {
    std::mem::replace(&mut *MODULE.0.try_borrow_mut().ok()?, module)
}
