//! A module that is built on idgen's `ffi` and has one key, whose save callback panics. A test uses it to show that
//! such a panic fails the save, and does not crash the server.

#[allow(dead_code, unused_imports, reason = "only the data type is used")]
#[path = "../../src/ffi/mod.rs"]
mod ffi;

use std::ffi::{CStr, c_int};

use ffi::{Arg, DataType, IfEmpty, Io, Lock, Module, Setup, Ttl, TypeHandle};

struct Unsavable;

ffi::export!(Unsavable);

impl Module for Unsavable {
    const NAME: &CStr = c"unsavable";

    fn start(setup: &Setup, _: &[Arg]) -> Result<(), String> {
        setup.add_data_type::<Self>()?;
        assert!(ffi::with_arg(b"key", |key| setup
            .ctx()
            .open(key)
            .set_value::<Self>(1, Ttl::Remove)));
        Ok(())
    }

    fn stop(_: Lock) {}
}

impl DataType for Unsavable {
    type Value = u8;
    const NAME: &CStr = c"unsavable";
    const VERSION: c_int = 1;

    fn handle() -> &'static TypeHandle<Self> {
        static HANDLE: TypeHandle<Unsavable> = TypeHandle::unregistered();
        &HANDLE
    }

    fn load(_: Io, _: c_int) -> Option<u8> {
        None
    }

    fn save(_: Io, _: u8) -> Option<()> {
        panic!("on purpose")
    }

    fn rewrite(_: Io, _: u8) -> Option<()> {
        panic!("on purpose")
    }

    fn save_before_keys(_: Io, _: IfEmpty) -> Option<()> {
        Some(())
    }

    fn save_after_keys(_: Io, _: IfEmpty) -> Option<()> {
        Some(())
    }

    fn load_before_keys(_: Io, _: c_int) -> Option<()> {
        Some(())
    }

    fn load_after_keys(_: Io, _: c_int) -> Option<()> {
        Some(())
    }

    fn memory_usage(_: Lock, _: u8) -> usize {
        1
    }

    fn digest(value: u8) -> Vec<u8> {
        vec![value]
    }

    fn unlink(_: Lock, _: (u32, &[u8])) {}
}
