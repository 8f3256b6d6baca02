//! Writing to the replication stream.

use std::ffi::CStr;

use super::{Arg, Ctx, OK};

impl Ctx<'_> {
    /// True while writes are paused, as during a FAILOVER. To replicate from a timer or a reply callback then aborts
    /// the server.
    pub fn is_paused(self) -> bool {
        // SAFETY: the function takes no pointer.
        unsafe { api!(RedisModule_AvoidReplicaTraffic)() != 0 }
    }

    /// Sends a command to the replicas and the AOF; `false` if the server refused.
    #[must_use]
    pub fn replicate(self, command: &CStr, args: &[Arg]) -> bool {
        self.replicate_as(c"v", command, args)
    }

    #[must_use]
    pub fn replicate_without_aof(self, command: &CStr, args: &[Arg]) -> bool {
        self.replicate_as(c"Av", command, args)
    }

    fn replicate_as(self, format: &CStr, command: &CStr, args: &[Arg]) -> bool {
        let name = command.as_ptr();
        let format = format.as_ptr();
        // SAFETY: both formats take a list of strings and its length.
        unsafe {
            api!(RedisModule_Replicate)(self.0, name, format, args.as_ptr(), args.len()) == OK
        }
    }
}
