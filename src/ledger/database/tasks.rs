//! Runs several futures at once on the worker's one thread. This needs no runtime, so the simulation can use it.

use std::future::poll_fn;
use std::task::Poll;

/// Runs `side` for as long as `main` takes.
///
/// This is not an `async fn`, which would keep a second copy of both futures, and so double the size of the worker's
/// future at every level of nesting.
pub fn alongside<T>(
    main: impl Future<Output = T>,
    side: impl Future<Output = ()>,
) -> impl Future<Output = T> {
    let mut main = Box::pin(main);
    let mut side = Some(Box::pin(side));
    poll_fn(move |context| {
        side.take_if(|it| it.as_mut().poll(context).is_ready());
        main.as_mut().poll(context)
    })
}

pub async fn all(tasks: impl Iterator<Item = impl Future<Output = ()>>) {
    let mut tasks: Vec<_> = tasks.map(Box::pin).collect();
    poll_fn(|context| {
        tasks.retain_mut(|task| task.as_mut().poll(context).is_pending());
        if tasks.is_empty() {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    })
    .await
}
