//! The read-only HTTP server.

mod access;
mod json;
mod metrics;
mod page;
mod places;
mod view;

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Bytes, Frame, Incoming};
use hyper::header::{ALLOW, CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, HeaderValue, X_CONTENT_TYPE_OPTIONS};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use places::{Places, Progress};
use rustix::net::sockopt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot::Receiver;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use trimtab_config::spec::Access;
pub use view::{Leadership, Role, View};

use crate::io::blocking::lock;
use crate::io::journal;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);
/// What the daemon holds for a client that does not read, beside one piece. It bounds a request's headers too.
const MAX_BUFFERED: usize = 32 << 10;
/// The kernel holds twice this, and would otherwise hold megabytes.
const SEND_BUFFER: usize = 64 << 10;
/// How many workloads make one piece of an answer.
const BATCH: usize = 25;
/// How many pieces are written out before the decisions have their turn. On a busy machine, each pause is long.
const PIECES_AT_ONCE: usize = 20;

const TEXT: &str = "text/plain; charset=utf-8";
const JSON: &str = "application/json";

type Body = UnsyncBoxBody<Bytes, Infallible>;

/// It serves until it is [finished](Self::finish), or the daemon ends.
pub struct Server {
    accepting: Option<JoinHandle<()>>,
    /// Each connection has a receiver.
    open: watch::Sender<()>,
}

impl Server {
    pub fn start(listener: Option<std::net::TcpListener>, access: Access, view: Arc<View>) -> io::Result<Self> {
        let (open, listener) = (watch::Sender::new(()), listener.map(TcpListener::from_std).transpose()?);
        if let Some(listener) = &listener {
            journal::note(format_args!("serving on http://{}/", listener.local_addr()?));
        }
        Ok(Self { accepting: listener.map(|it| tokio::spawn(serve(it, access, view, open.subscribe()))), open })
    }

    /// Leaves new clients waiting for the next daemon, and briefly for the others to be answered.
    pub async fn finish(&self) {
        self.accepting.iter().for_each(JoinHandle::abort);
        let _ = tokio::time::timeout(Duration::from_secs(1), self.open.closed()).await;
    }
}

async fn serve(listener: TcpListener, access: Access, view: Arc<View>, open: watch::Receiver<()>) {
    let (access, mut places) = (Arc::new(access), Places::default());
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                let (conversation, open) =
                    (converse(stream, places.take().await, access.clone(), view.clone()), open.clone());
                tokio::spawn(async move { (conversation.await, drop(open)) });
            }
            // Out of descriptors, most likely.
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

async fn converse(
    mut stream: TcpStream,
    (progress, place_lost): (Progress, Receiver<()>),
    access: Arc<Access>,
    view: Arc<View>,
) -> io::Result<()> {
    sockopt::set_socket_send_buffer_size(&stream, SEND_BUFFER)?;
    let local = stream.local_addr()?;
    let service = service_fn(move |request| {
        let progress = progress.clone();
        let noted = move |frame| {
            progress.note();
            frame
        };
        let (refusal, view) = (access::refusal(&access, local, &request), view.clone());
        async move {
            let response = respond(match refusal {
                Some(why) => (StatusCode::FORBIDDEN, TEXT, whole(why)),
                None => route(&request, &view).await,
            });
            Ok::<_, Infallible>(response.map(|body| body.map_frame(noted)))
        }
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(REQUEST_TIMEOUT).max_buf_size(MAX_BUFFERED);
    let connection = builder.keep_alive(false).half_close(true).serve_connection(TokioIo::new(&mut stream), service);
    tokio::select! {
        _ = connection => return Ok(()),
        _ = tokio::time::timeout(ANSWER_TIMEOUT, place_lost) => {}
    }
    // A reset, so that the kernel does not go on holding what the client never read.
    Ok(sockopt::set_socket_linger(&stream, Some(Duration::ZERO))?)
}

fn respond((status, kind, body): (StatusCode, &'static str, Body)) -> Response<Body> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    let headers = [
        (CONTENT_TYPE, kind),
        (ALLOW, "GET, HEAD"),
        (CACHE_CONTROL, "no-store"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CONTENT_SECURITY_POLICY, page::POLICY),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

async fn route(request: &Request<Incoming>, view: &View) -> (StatusCode, &'static str, Body) {
    if !matches!(*request.method(), Method::GET | Method::HEAD) {
        return (StatusCode::METHOD_NOT_ALLOWED, TEXT, whole("every route is read-only\n"));
    }
    let (kind, body) = match request.uri().path() {
        "/" => ("text/html; charset=utf-8", whole(page::PAGE)),
        "/healthz" => (TEXT, whole("ok\n")),
        "/readyz" => match view.why_unready() {
            Some(why) => return (StatusCode::SERVICE_UNAVAILABLE, TEXT, whole(why)),
            None => (TEXT, whole("ok\n")),
        },
        "/metrics" => (metrics::CONTENT_TYPE, in_pieces(metrics::pieces(view))),
        "/daemon" => (JSON, whole(json::daemon(view))),
        "/status" => (JSON, in_pieces(json::pieces(view, json::plain))),
        "/fleet" => (JSON, in_pieces(json::pieces(view, json::with_trend))),
        path @ ("/workload" | "/changes") => {
            let mut parameters = form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
            let named = parameters.find(|(key, _)| key == "name").and_then(|(_, name)| view.statuses.get(&name));
            let Some(status) = named else {
                return (StatusCode::NOT_FOUND, TEXT, whole("no workload has that name\n"));
            };
            if path == "/workload" {
                (JSON, whole(json::with_history(&lock(&status))))
            } else {
                match json::changes(view, &status).await {
                    Ok(changes) => (JSON, whole(changes)),
                    Err(why) => return (StatusCode::SERVICE_UNAVAILABLE, TEXT, whole(format!("{why}\n"))),
                }
            }
        }
        _ => return (StatusCode::NOT_FOUND, TEXT, whole("try /, /metrics, /status, /healthz or /readyz\n")),
    };
    (StatusCode::OK, kind, body)
}

fn whole(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).boxed_unsync()
}

/// A body that is made as it is sent, so that its size costs no memory and delays no decision.
fn in_pieces(pieces: impl Iterator<Item = String> + Send + 'static) -> Body {
    let frames = futures_util::stream::iter(pieces.enumerate()).then(|(number, piece)| async move {
        if number % PIECES_AT_ONCE == 0 {
            tokio::task::yield_now().await;
        }
        Ok(Frame::data(piece.into()))
    });
    StreamBody::new(frames).boxed_unsync()
}
