//! A library that is preloaded into a server, and gives the ledger's disk the fault that the file `$FAULTY_DISK` names:
//!
//! - `hang`: a sync creates `$FAULTY_DISK.hanging`, and waits until the fault ends
//! - `slow`: a sync takes 10 ms
//! - `ordinary`: a sync takes 2 ms, as on a cloud volume
//! - `fail`: a sync gives EIO
//! - `full`: a write gives ENOSPC
//! - `no-birth`: the file system keeps no birth times. It has to be set before the server starts.
//! - `directory`: a sync of a directory gives EIO once the ledger is in it
#![allow(unsafe_code)]

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use std::{env, fs, thread};

fn has_fault(fd: c_int, fault: &str) -> bool {
    let path = fs::read_link(format!("/proc/self/fd/{fd}")).unwrap_or_default();
    let is_hit = match fault {
        "directory" => path.join("idgen.ledger").exists(),
        _ => path.to_string_lossy().contains(".ledger"),
    };
    is_hit && fs::read_to_string(control_file()).is_ok_and(|now| now == fault)
}

fn control_file() -> String {
    env::var("FAULTY_DISK").unwrap_or_default()
}

fn fail_with(errno: c_int) -> c_int {
    // SAFETY: the pointer is this thread's errno.
    unsafe { *libc::__errno_location() = errno };
    -1
}

#[unsafe(no_mangle)]
extern "C" fn fdatasync(fd: c_int) -> c_int {
    while has_fault(fd, "hang") {
        let _ = fs::File::create(control_file() + ".hanging");
        thread::sleep(Duration::from_millis(2));
    }
    if has_fault(fd, "slow") {
        thread::sleep(Duration::from_millis(10));
    }
    if has_fault(fd, "ordinary") {
        thread::sleep(Duration::from_millis(2));
    }
    if has_fault(fd, "fail") {
        return fail_with(libc::EIO);
    }
    // SAFETY: the call takes only a descriptor.
    unsafe { libc::syscall(libc::SYS_fdatasync, fd) as c_int }
}

#[unsafe(no_mangle)]
extern "C" fn fsync(fd: c_int) -> c_int {
    if has_fault(fd, "directory") {
        return fail_with(libc::EIO);
    }
    // SAFETY: the call takes only a descriptor.
    unsafe { libc::syscall(libc::SYS_fsync, fd) as c_int }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pwrite64(
    fd: c_int,
    bytes: *const c_void,
    length: usize,
    offset: i64,
) -> isize {
    if has_fault(fd, "full") {
        return fail_with(libc::ENOSPC) as isize;
    }
    // SAFETY: these are the caller's arguments, passed on unchanged.
    unsafe { libc::syscall(libc::SYS_pwrite64, fd, bytes, length, offset) as isize }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn statx(
    directory: c_int,
    path: *const c_char,
    flags: c_int,
    mask: c_uint,
    out: *mut libc::statx,
) -> c_int {
    // Reading the control file calls `statx` again. So read the file only once, and let that inner call see no fault.
    static HAS_ASKED: AtomicBool = AtomicBool::new(false);
    static LACKS_BIRTH: AtomicBool = AtomicBool::new(false);
    if !HAS_ASKED.swap(true, Relaxed) {
        LACKS_BIRTH.store(
            fs::read_to_string(control_file()).is_ok_and(|it| it == "no-birth"),
            Relaxed,
        );
    }
    // SAFETY: these are the caller's arguments, and a call that succeeds has filled `out`.
    unsafe {
        let result = libc::syscall(libc::SYS_statx, directory, path, flags, mask, out) as c_int;
        if result == 0 && LACKS_BIRTH.load(Relaxed) {
            (*out).stx_mask &= !libc::STATX_BTIME;
        }
        result
    }
}

/// Valkey loads a module with RTLD_DEEPBIND, which binds the module to libc's functions and not to the ones above. So
/// take that flag away.
#[unsafe(no_mangle)]
unsafe extern "C" fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void {
    // SAFETY: these are the caller's arguments, for the same namespace.
    unsafe { libc::dlmopen(libc::LM_ID_BASE, path, flags & !libc::RTLD_DEEPBIND) }
}
