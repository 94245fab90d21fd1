//! A request's body on its way through. None is ever held whole.

use std::cell::Cell;
use std::error::Error;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use hyper::body::{Body, Bytes, Frame, Incoming, SizeHint};
use tokio::time::{Instant, Sleep, sleep};

use crate::handle::now_us;

/// How long the door waits for more of a request's body. Waiting uses it up, and each byte gives some back, so a
/// client that keeps below a kilobyte a second runs out.
const PATIENCE: Duration = Duration::from_secs(30);
const EARNED_BY_A_BYTE: Duration = Duration::from_millis(1);

/// What an upload tells the request that it belongs to.
#[derive(Default)]
pub struct Progress {
    pub has_moved: Cell<bool>,
    /// The client has stalled, or sent what is no body.
    pub has_failed: Cell<bool>,
    /// For how long the client has kept the worker waiting, and since when it does so now.
    awaited_us: Cell<u64>,
    awaited_since_us: Cell<Option<u64>>,
}

impl Progress {
    pub fn await_client(&self, now_us: u64) {
        self.awaited_since_us.update(|since_us| since_us.or(Some(now_us)));
    }

    pub fn hear_client(&self, now_us: impl FnOnce() -> u64) {
        if let Some(since_us) = self.awaited_since_us.take() {
            self.awaited_us.update(|total| total + now_us().saturating_sub(since_us));
        }
    }

    pub fn awaited_us(&self, now_us: u64) -> u64 {
        self.awaited_us.get() + self.awaited_since_us.get().map_or(0, |since_us| now_us.saturating_sub(since_us))
    }

    /// Whether it is the client's fault that there is no answer yet.
    pub fn is_clients_turn(&self) -> bool {
        self.has_failed.get() || self.awaited_since_us.get().is_some()
    }
}

/// A request's body, unless it has none.
pub struct Upload(Option<Box<Uploading>>);

struct Uploading {
    body: Incoming,
    progress: Rc<Progress>,
    /// A gRPC stream may be quiet for any time.
    patience: Option<Duration>,
    deadline: Option<Pin<Box<Sleep>>>,
}

impl Upload {
    pub fn new(body: Incoming, may_pause: bool) -> Self {
        let (patience, is_empty) = ((!may_pause).then_some(PATIENCE), body.is_end_stream());
        Self((!is_empty).then(|| Box::new(Uploading { body, progress: Rc::default(), patience, deadline: None })))
    }

    pub fn progress(&self) -> Option<Rc<Progress>> {
        self.0.as_ref().map(|uploading| uploading.progress.clone())
    }
}

impl Body for Upload {
    type Data = Bytes;
    type Error = Box<dyn Error + Send + Sync>;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        let Some(Uploading { body, progress, patience, deadline }) = self.get_mut().0.as_deref_mut() else {
            return Poll::Ready(None);
        };
        let polled = Pin::new(body).poll_frame(cx);
        match polled {
            Poll::Pending => progress.await_client(now_us()),
            Poll::Ready(_) => progress.hear_client(now_us),
        }
        let frame = match (polled, *patience) {
            (Poll::Ready(frame), _) => frame.map(|frame| frame.map_err(Into::into)),
            (Poll::Pending, None) => return Poll::Pending,
            (Poll::Pending, Some(patience)) => {
                ready!(deadline.get_or_insert_with(|| Box::pin(sleep(patience))).as_mut().poll(cx));
                Some(Err("the client is too slow".into()))
            }
        };
        if let Some(patience) = patience {
            let left = deadline.take().map_or(*patience, |deadline| deadline.deadline() - Instant::now());
            let bytes = frame.iter().flatten().filter_map(Frame::data_ref).map(Bytes::len).sum::<usize>();
            *patience = (left + EARNED_BY_A_BYTE * bytes as u32).min(PATIENCE);
        }
        progress.has_moved.set(true);
        progress.has_failed.set(matches!(frame, Some(Err(_))));
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.0.as_ref().is_none_or(|uploading| uploading.body.is_end_stream())
    }

    fn size_hint(&self) -> SizeHint {
        self.0.as_ref().map_or(SizeHint::with_exact(0), |uploading| uploading.body.size_hint())
    }
}
