//! Runs several pieces of work at once on the database's one thread. It needs no runtime, so the simulation can use it.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

/// Runs `side` for as long as `main` takes.
pub async fn alongside<T>(main: impl Future<Output = T>, side: impl Future<Output = ()>) -> T {
    let mut main = pin!(main);
    let mut side = pin!(async {
        side.await;
        std::future::pending::<()>().await
    });
    poll_fn(|context| {
        let _ = side.as_mut().poll(context);
        main.as_mut().poll(context)
    })
    .await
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
