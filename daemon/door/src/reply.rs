//! An answer's body on its way through. None is ever held whole.

use std::pin::Pin;
use std::task::{Context, Poll};

use hyper::body::{Body, Bytes, Frame, Incoming, SizeHint};

use crate::headers;
use crate::link::Link;
use crate::visit::Visit;

pub enum Reply {
    /// The door's own words.
    Own(Bytes),
    Relayed(Relayed),
}

pub struct Relayed {
    body: Incoming,
    /// What the body comes by, unless that has a task of its own.
    link: Option<Link>,
    visit: Visit,
    has_ended: bool,
    is_unread: bool,
}

impl Reply {
    pub const fn relayed(body: Incoming, link: Option<Link>, visit: Visit) -> Self {
        Self::Relayed(Relayed { body, link, visit, has_ended: false, is_unread: false })
    }
}

impl Relayed {
    /// hyper asks for the next part only once the client has room for it.
    fn set_unread(&mut self, is_unread: bool) {
        let (pace, was_unread) = (&self.visit.client.pace, std::mem::replace(&mut self.is_unread, is_unread));
        pace.unread.update(|count| count + u32::from(is_unread) - u32::from(was_unread));
        pace.moved();
    }
}

impl Drop for Relayed {
    fn drop(&mut self) {
        self.set_unread(false);
        if let Some(link) = self.link.take().filter(|_| self.has_ended || self.body.is_end_stream()) {
            self.visit.keep(link);
        }
    }
}

impl Body for Reply {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        let relayed = match self.get_mut() {
            Self::Own(text) => return Poll::Ready((!text.is_empty()).then(|| Ok(Frame::data(std::mem::take(text))))),
            Self::Relayed(relayed) => relayed,
        };
        let polled = match &mut relayed.link {
            Some(link) => link.poll_frame(&mut relayed.body, cx),
            None => Pin::new(&mut relayed.body).poll_frame(cx),
        };
        relayed.set_unread(polled.is_ready());
        match &polled {
            Poll::Ready(Some(Err(_))) => relayed.visit.broke_off(),
            Poll::Ready(frame) => {
                relayed.has_ended = frame.iter().flatten().all(Frame::is_trailers);
                if frame.iter().flatten().filter_map(Frame::trailers_ref).any(headers::is_grpc_failure) {
                    relayed.visit.fail();
                }
            }
            Poll::Pending => {}
        }
        polled
    }

    fn is_end_stream(&self) -> bool {
        match self {
            Self::Own(text) => text.is_empty(),
            Self::Relayed(relayed) => relayed.body.is_end_stream(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Own(text) => SizeHint::with_exact(text.len() as u64),
            Self::Relayed(relayed) => relayed.body.size_hint(),
        }
    }
}
