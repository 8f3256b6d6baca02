//! What the worker needs from the outside world: the clock, random numbers and connections.

use std::future;
use std::task::Poll;
use std::time::{Duration, Instant};

use super::backend::Backend;
use super::failure::Failure;

/// A step that takes this long is abandoned, with its connection.
pub const STEP_TIMEOUT: Duration = Duration::from_secs(5);

/// What one host of the URL says about itself.
pub struct DatabaseServer {
    /// Two hosts have the same value only if they lead to the same running server.
    pub instance: String,
    pub is_writable: bool,
}

/// `connection` has the real implementation, and the simulation has another.
pub trait System: 'static {
    type Address: Clone;

    fn now() -> Instant;
    fn random() -> u64;
    async fn sleep(time: Duration);
    fn hosts(address: &Self::Address) -> usize;
    fn host_name(address: &Self::Address, host: usize) -> String;
    /// The hosts, the database and the table, without the user or any option.
    fn location(address: &Self::Address) -> String;
    fn accepts_lost_commits(address: &Self::Address) -> bool;
    fn accepts_several_writers(address: &Self::Address) -> bool;
    async fn look_at_host(address: &Self::Address, host: usize) -> Result<DatabaseServer, Failure>;
    async fn connect(address: &Self::Address, host: usize) -> Result<Box<dyn Backend>, Failure>;
    /// The text of a failure, with advice for the operator.
    fn describe(address: &Self::Address, failure: &Failure) -> String;

    /// `None` if `work` has not ended within `time`.
    fn within<T>(time: Duration, work: impl Future<Output = T>) -> impl Future<Output = Option<T>> {
        Self::until(Self::sleep(time), work)
    }

    /// `None` if `end` comes first. `work` is boxed so that a driver's large future does not become part of every
    /// future around it. In a build that is not optimized, those futures would overflow the thread's stack.
    fn until<T>(
        end: impl Future<Output = ()>,
        work: impl Future<Output = T>,
    ) -> impl Future<Output = Option<T>> {
        let mut work = Box::pin(work);
        let mut end = Box::pin(end);
        future::poll_fn(move |context| match work.as_mut().poll(context) {
            Poll::Ready(result) => Poll::Ready(Some(result)),
            Poll::Pending => end.as_mut().poll(context).map(|()| None),
        })
    }

    async fn step<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        Self::within(STEP_TIMEOUT, work)
            .await
            .ok_or(Failure::Timeout(STEP_TIMEOUT))?
    }

    /// A random row version for a write. It is odd, because an even version means priority, as `groups` explains.
    fn write_version() -> i64 {
        (Self::random() | 1) as i64
    }

    fn priority_version() -> i64 {
        Self::write_version() << 1
    }
}

pub async fn check_keeps_commits<S: System>(
    backend: &mut dyn Backend,
    address: &S::Address,
) -> Result<(), Failure> {
    if S::accepts_lost_commits(address) {
        return Ok(());
    }
    match backend.cause_of_lost_commits().await? {
        None => Ok(()),
        Some(cause) => Err(format!(
            "the database has {cause}, so a crash can lose commits, and IDs would then repeat. Change that in the \
             database, or accept the risk by adding accept_lost_commits=true to ledger-url"
        )
        .into()),
    }
}
