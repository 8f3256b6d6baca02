//! Values that the server's global lock protects, and the guard that keeps a panic from crashing the server.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};

pub(super) const PANIC_REPLY: &str =
    "ERR idgen failed because of a fault in its code. Please report the error in the server's log";

/// Proof that the server is calling the module on this thread, so that the thread has the server's global lock. A
/// `Lock` lives only for that call, and cannot be sent to another thread.
#[derive(Clone, Copy)]
pub struct Lock<'call>(PhantomData<*const &'call ()>);

impl Lock<'_> {
    /// # Safety
    /// The caller must have the server's global lock for the lifetime chosen.
    pub(super) unsafe fn new() -> Self {
        Self(PhantomData)
    }
}

/// Why a [`Locked`] value could not be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unavailable {
    Panicked,
    /// The value has not been set yet, or has been taken out.
    Closed,
    /// The server has called back into the module from inside a call that is using the value.
    Reentered,
}

/// A global value that only the holder of the server's lock can use. A thread-local would not do, because another
/// module may take the lock and call a command from its own thread.
pub struct Locked<T>(RefCell<Option<T>>);

// SAFETY: every method takes a `Lock`, so no two threads use the value at once. A forked child has
// its own copy, taken between two calls.
unsafe impl<T: Send> Sync for Locked<T> {}

impl<T> Locked<T> {
    pub const fn closed() -> Self {
        Self(RefCell::new(None))
    }

    #[inline(always)]
    pub fn with<R>(&self, _: Lock, work: impl FnOnce(&mut T) -> R) -> Result<R, Unavailable> {
        let mut value = self
            .0
            .try_borrow_mut()
            .map_err(|_| Unavailable::Reentered)?;
        let value = value.as_mut().ok_or(Unavailable::Closed)?;
        guarded(|| work(value)).ok_or(Unavailable::Panicked)
    }

    pub fn replace(&self, _: Lock, value: Option<T>) -> Result<Option<T>, Unavailable> {
        let mut present = self
            .0
            .try_borrow_mut()
            .map_err(|_| Unavailable::Reentered)?;
        Ok(std::mem::replace(&mut present, value))
    }
}

/// `None` if `work` panicked, which the panic hook has logged.
#[inline(always)]
pub(super) fn guarded<R>(work: impl FnOnce() -> R) -> Option<R> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_a_closed_value_and_re_entry_are_told_apart() {
        // SAFETY: only this thread has the value.
        let lock = unsafe { Lock::new() };
        let value = Locked::closed();
        assert_eq!(value.with(lock, |_| ()), Err(Unavailable::Closed));
        assert_eq!(value.replace(lock, Some(1)), Ok(None));
        let nested = value.with(lock, |_| value.with(lock, |_| ()));
        assert_eq!(nested, Ok(Err(Unavailable::Reentered)));
        let panicked = value.with(lock, |one| assert_eq!(*one, 2));
        assert_eq!(panicked, Err(Unavailable::Panicked));
        assert_eq!(value.with(lock, |one| *one), Ok(1));
    }
}
