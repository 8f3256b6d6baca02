//! Allocates through the server, so that the module's memory counts in `used_memory`.

use std::alloc::{GlobalAlloc, Layout, System};

use redis_module::alloc::RedisAlloc;

/// The alignment that the server's allocator guarantees, whichever allocator the server was built with.
const SERVER_ALIGNMENT: usize = 16;

/// The server's allocator aborts outside a server, so unit tests use the system's.
#[cfg_attr(not(test), global_allocator)]
#[cfg_attr(test, allow(dead_code))]
static ALLOCATOR: Allocator = Allocator;

struct Allocator;

// SAFETY: both allocators are sound for the layouts that they get, and a layout always picks the same allocator.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise is passed on.
        unsafe {
            if layout.align() <= SERVER_ALIGNMENT {
                RedisAlloc.alloc(layout)
            } else {
                System.alloc(layout)
            }
        }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise is passed on.
        unsafe {
            if layout.align() <= SERVER_ALIGNMENT {
                RedisAlloc.dealloc(pointer, layout)
            } else {
                System.dealloc(pointer, layout)
            }
        }
    }
}
