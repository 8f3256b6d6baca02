//! The commands. Each is declared once, beside a handler that parses, calls and replies.

mod args;
mod create;
mod internal;
mod issue;
mod look_up;
mod manage;
mod status;

use crate::server::ffi::Setup;

pub fn register(setup: &Setup) -> Result<(), String> {
    setup.add_command::<issue::Next>()?;
    setup.add_command::<issue::Segment>()?;
    setup.add_command::<create::Create>()?;
    setup.add_command::<manage::Advance>()?;
    setup.add_command::<manage::Drop>()?;
    setup.add_command::<status::Info>()?;
    setup.add_command::<status::Count>()?;
    setup.add_command::<status::Scan>()?;
    setup.add_command::<look_up::Decode>()?;
    setup.add_command::<look_up::Bounds>()?;
    setup.add_command::<internal::Merge>()?;
    setup.add_command::<internal::Barrier>()
}
