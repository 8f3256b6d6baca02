//! Everything that the server calls, apart from commands. Each callback borrows the host, and passes an input to the
//! engine. The code here may call every other part of the host.

mod events;
mod hand_over;
mod persistence;
mod reconfigure;
mod start;
mod stop;

pub use start::start;
pub use stop::stop;
