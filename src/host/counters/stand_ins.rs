//! Registers the stand-ins with the server.

use super::run;
use super::verbs::{STAND_INS, VERBS};
use crate::ffi::{Arg, Command, Ctx, NewName, Setup, Spec};

/// The stand-in for the verb at this index.
struct StandIn<const INDEX: usize>;

impl<const INDEX: usize> Command for StandIn<INDEX> {
    const SPEC: Spec = STAND_INS[INDEX];

    #[inline]
    fn run(ctx: Ctx, words: &[Arg]) -> Option<&'static NewName> {
        run::run(ctx, words, &VERBS[INDEX])
    }
}

pub fn register(setup: &Setup) -> Result<(), String> {
    setup.add_command::<StandIn<0>>()?;
    setup.add_command::<StandIn<1>>()?;
    setup.add_command::<StandIn<2>>()?;
    setup.add_command::<StandIn<3>>()?;
    setup.add_command::<StandIn<4>>()
}
