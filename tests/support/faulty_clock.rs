//! A library that is preloaded into a server, and sets its wall clock from the file `$FAULTY_CLOCK`. In that file, `+n`
//! or `-n` is an offset in microseconds. A bare number stops the clock at that Unix time in microseconds.
//!
//! libfaketime cannot do this job: it hangs in servers that link jemalloc, because jemalloc reads the clock while it
//! initialises itself. For the same reason, nothing here may allocate.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};

fn now_us() -> i64 {
    let (mut real, mut text) = (
        libc::timespec {
            tv_sec: 0,
            tv_nsec: 0,
        },
        [0_u8; 32],
    );
    // SAFETY: each pointer is to a value of the size that its call expects, and the path is a C string.
    let length = unsafe {
        libc::clock_gettime(libc::CLOCK_REALTIME, &mut real);
        let (path, errno) = (
            libc::getenv(c"FAULTY_CLOCK".as_ptr()),
            *libc::__errno_location(),
        );
        let file = libc::open(path, libc::O_RDONLY);
        let length = libc::read(file, text.as_mut_ptr().cast(), text.len());
        libc::close(file);
        *libc::__errno_location() = errno;
        length.max(0) as usize
    };
    let text = str::from_utf8(&text[..length]).unwrap_or_default();
    match text.parse::<i64>() {
        Ok(time_us) if !text.starts_with(['+', '-']) => time_us,
        offset_us => real.tv_sec * 1_000_000 + real.tv_nsec / 1000 + offset_us.unwrap_or(0),
    }
}

#[unsafe(no_mangle)]
extern "C" fn gettimeofday(time: Option<&mut libc::timeval>, _zone: *mut c_void) -> c_int {
    if let (Some(time), now_us) = (time, now_us()) {
        (time.tv_sec, time.tv_usec) = (now_us / 1_000_000, now_us % 1_000_000);
    }
    0
}

#[unsafe(no_mangle)]
extern "C" fn time(copy: Option<&mut libc::time_t>) -> libc::time_t {
    let seconds = now_us() / 1_000_000;
    if let Some(copy) = copy {
        *copy = seconds;
    }
    seconds
}
