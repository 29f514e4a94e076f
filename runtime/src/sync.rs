//! Small pieces of plumbing for futures, locks and threads.

use std::any::Any;
use std::future::{Future, poll_fn};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::Notify;

pub(crate) type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// No user code runs under this crate's locks, so a poisoned one still guards sound data.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A value that tasks can wait on.
#[derive(Default)]
pub(crate) struct Watched<T> {
    value: Mutex<T>,
    changed: Notify,
}

impl<T> Watched<T> {
    pub(crate) fn read<R>(&self, look: impl FnOnce(&T) -> R) -> R {
        look(&lock(&self.value))
    }

    pub(crate) fn update<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let result = change(&mut lock(&self.value));
        self.changed.notify_waiters();
        result
    }

    pub(crate) async fn until_true(&self, holds: impl Fn(&T) -> bool) {
        self.until(|value| if holds(value) { Some(()) } else { None }).await;
    }

    /// Waits until `look` finds something.
    pub(crate) async fn until<R>(&self, look: impl Fn(&T) -> Option<R>) -> R {
        loop {
            let changed = self.changed.notified();
            if let Some(found) = self.read(&look) {
                return found;
            }
            changed.await;
        }
    }
}

pub(crate) fn panic_message(payload: &(dyn Any + Send)) -> String {
    let text = payload.downcast_ref::<&str>().copied().or_else(|| payload.downcast_ref::<String>().map(String::as_str));
    text.unwrap_or("a value that is not text").to_owned()
}

/// Runs `work`, and gives a panic's message as the error.
#[inline]
pub(crate) fn catch<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|payload| panic_message(&*payload))
}

/// Like [`catch`], for each poll of a future.
#[inline]
pub(crate) fn catching<F: Future + Unpin>(mut future: F) -> impl Future<Output = Result<F::Output, String>> {
    poll_fn(move |context| match catch(|| Pin::new(&mut future).poll(context)) {
        Ok(poll) => poll.map(Ok),
        Err(message) => Poll::Ready(Err(message)),
    })
}

/// How a [`race`] ended.
pub(crate) enum Raced<T, R> {
    /// The work finished, with this output.
    Finished(T),
    /// The interruption came first, for this reason.
    Interrupted(R),
}

/// Runs `work` until it finishes or `interruption` does. When both are ready, the work wins.
#[inline]
pub(crate) fn race<W: Future, I: Future>(work: W, interruption: I) -> Race<W, I> {
    Race { work, interruption }
}

/// Like [`race`], but when both are ready the interruption wins. Work that is interrupted already never starts.
#[inline]
pub(crate) fn race_interruption_first<W: Future, I: Future>(
    work: W,
    interruption: I,
) -> impl Future<Output = Raced<W::Output, I::Output>> {
    race(interruption, work).map(|raced| match raced {
        Raced::Finished(reason) => Raced::Interrupted(reason),
        Raced::Interrupted(output) => Raced::Finished(output),
    })
}

pin_project_lite::pin_project! {
    /// An `async fn` would hold each future twice, and copy it.
    pub(crate) struct Race<W, I> {
        #[pin]
        work: W,
        #[pin]
        interruption: I,
    }
}

impl<W: Future, I: Future> Future for Race<W, I> {
    type Output = Raced<W::Output, I::Output>;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let race = self.project();
        match race.work.poll(context) {
            Poll::Ready(output) => Poll::Ready(Raced::Finished(output)),
            Poll::Pending => race.interruption.poll(context).map(Raced::Interrupted),
        }
    }
}

/// Runs `work` to its end. Until then `companion` runs too, and its end changes nothing.
pub(crate) fn alongside<W: Future>(work: W, companion: impl Future<Output = ()>) -> impl Future<Output = W::Output> {
    let endless = companion.then(|()| std::future::pending::<std::convert::Infallible>());
    race(work, endless).map(|Raced::Finished(output)| output)
}

/// Ends when `future` does, or never.
pub(crate) async fn if_any<F: Future>(future: Option<F>) -> F::Output {
    match future {
        Some(future) => future.await,
        None => std::future::pending().await,
    }
}

/// Drives a future on this thread without entering a runtime, so that the code inside may itself block on one.
pub(crate) fn park_on<F: Future>(future: F) -> F::Output {
    struct Unpark(std::thread::Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let waker = Waker::from(Arc::new(Unpark(std::thread::current())));
    let mut future = pin!(future);
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => std::thread::park(),
        }
    }
}

/// Runs a future to its end on a runtime of its own. A blocking tool that is stuck does not delay the return.
pub(crate) fn block_on<F: Future<Output: Send> + Send>(future: F) -> std::io::Result<F::Output> {
    let run = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let output = runtime.block_on(future);
        runtime.shutdown_background();
        Ok(output)
    };
    if tokio::runtime::Handle::try_current().is_err() {
        return run();
    }
    // Runtimes cannot nest on one thread.
    std::thread::scope(|scope| scope.spawn(run).join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// The wait before retry number `retry` (from 0): doubling from `first` up to `longest`, less up to a quarter.
pub(crate) fn back_off(first: Duration, longest: Duration, retry: u32) -> Duration {
    let wait = first.saturating_mul(1 << retry.min(30)).min(longest);
    wait - (wait / 4).mul_f64(fastrand::f64())
}

/// A task that ends when this is dropped.
pub(crate) struct AbortOnDrop(tokio::task::AbortHandle);

impl AbortOnDrop {
    pub(crate) fn spawn(work: impl Future<Output: Send> + Send + 'static) -> Self {
        Self(tokio::spawn(work).abort_handle())
    }
}

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}
