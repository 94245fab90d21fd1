//! Calls that may block, such as to the disk or the resolver, on threads of their own.

use std::collections::VecDeque;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::timeout;

/// How long a thread that has made its calls waits for more. Waking one for each write costs more than the write.
const LINGER: Duration = Duration::from_millis(3);
/// After this, the call ahead may be hanging, and another thread is tried.
const PATIENCE: Duration = Duration::from_millis(50);

/// Lets a few blocking calls run at once. A call that hangs cannot be cancelled, so without this bound one hung
/// thing would come to hold every thread.
#[derive(Clone)]
pub struct Limiter(Arc<Mutex<Queue>>);

type Call = Box<dyn FnOnce() + Send>;

struct Queue {
    /// Each belongs to its caller until it begins, so one that is given up is never made.
    calls: VecDeque<Weak<Mutex<Option<Call>>>>,
    spare_threads: usize,
    /// Threads that will look at `calls` before they do anything else.
    idle_threads: usize,
}

impl Limiter {
    pub fn new(at_once: usize) -> Self {
        Self(Arc::new(Queue { calls: VecDeque::new(), spare_threads: at_once, idle_threads: 0 }.into()))
    }

    pub async fn run<T: Send + 'static>(&self, call: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
        let (sender, mut outcome) = oneshot::channel();
        let call = Arc::new(Mutex::new(Some(Box::new(move || drop(sender.send(call()))) as Call)));
        {
            let calls = &mut lock(&self.0).calls;
            while calls.pop_front_if(|call| call.strong_count() == 0).is_some() {}
            calls.push_back(Arc::downgrade(&call));
        }
        // With no thread to spare, each of them will find the call when its own has ended.
        while self.call_thread() && lock(&call).is_some() {
            if let Ok(outcome) = timeout(PATIENCE, &mut outcome).await {
                return outcome.map_err(io::Error::other)?;
            }
        }
        outcome.await.map_err(io::Error::other)?
    }

    /// Gives whether there could be another.
    fn call_thread(&self) -> bool {
        let queue = &mut *lock(&self.0);
        if queue.idle_threads == 0 && queue.spare_threads > 0 && !queue.calls.is_empty() {
            (queue.spare_threads, queue.idle_threads) = (queue.spare_threads - 1, 1);
            let own = self.clone();
            tokio::task::spawn_blocking(move || own.serve());
        }
        queue.spare_threads + queue.idle_threads > 0
    }

    fn serve(&self) {
        let mut has_lingered = false;
        loop {
            let mut queue = lock(&self.0);
            let call = queue.calls.pop_front();
            if call.is_none() && !has_lingered {
                drop(queue);
                std::thread::sleep(LINGER);
                has_lingered = true;
                continue;
            }
            queue.idle_threads -= 1;
            let Some(call) = call else { return queue.spare_threads += 1 };
            drop(queue);
            if let Some(call) = call.upgrade().and_then(|call| lock(&call).take()) {
                let _ = catch_unwind(AssertUnwindSafe(call));
            }
            lock(&self.0).idle_threads += 1;
            has_lingered = false;
        }
    }
}

/// Locks `mutex` even if a panic has poisoned it, so that one workload's panic stays its own.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_call_that_hangs_or_panics_holds_up_no_other_and_one_that_is_given_up_is_never_made() {
        let (limiter, (release, released)) = (Limiter::new(2), mpsc::channel::<()>());
        let released = Arc::new(Mutex::new(released));
        let hang = || {
            let released = released.clone();
            limiter.run(move || Ok(lock(&released).recv().is_err()))
        };
        assert!(limiter.run::<()>(|| panic!("on purpose")).await.is_err());
        let (mut first, mut second) = (Box::pin(hang()), Box::pin(hang()));
        assert!((&mut first).now_or_never().is_none());
        assert_eq!(limiter.run(|| Ok(7)).await.unwrap(), 7);

        let (made, was_made) = mpsc::channel();
        let given_up = async {
            let made = made.clone();
            timeout(3 * PATIENCE, limiter.run(move || Ok(made.send(())))).await
        };
        tokio::select! {
            biased;
            _ = &mut second => unreachable!(),
            late = given_up => assert!(late.is_err()),
        }
        drop(release);
        assert!(first.await.unwrap() && second.await.unwrap());
        limiter.run(|| Ok(())).await.unwrap();
        assert!(was_made.try_recv().is_err());
    }
}
