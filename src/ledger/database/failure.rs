//! Why a step of the worker has failed.

use std::error::Error;
use std::fmt;

use super::system::STEP_TIMEOUT;

pub type Failure = Box<dyn Error + Send + Sync>;

#[derive(Debug)]
pub struct Silence;

impl Error for Silence {}

impl fmt::Display for Silence {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "it has not answered for {} seconds",
            STEP_TIMEOUT.as_secs()
        )
    }
}
