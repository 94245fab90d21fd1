//! One request, from its head to the end of its answer.

use std::convert::Infallible;
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::task::Poll;

use hyper::body::{Body, Bytes, Incoming};
use hyper::header::{CONNECTION, CONTENT_TYPE, HeaderValue, RETRY_AFTER, UPGRADE};
use hyper::upgrade::OnUpgrade;
use hyper::{Request, Response, StatusCode, Version};

use crate::client::Client;
use crate::dispatch::Refusal;
use crate::handle::now_us;
use crate::headers::{self, Kind, RELAY};
use crate::link::{Failure, Link};
use crate::pace::Fate;
use crate::reply::Reply;
use crate::tunnel;
use crate::upload::Upload;
use crate::visit::Visit;
use crate::worker::Worker;

/// An answer of the door's own.
type Own = (StatusCode, &'static str);

pub async fn exchange(client: Rc<Client>, request: Request<Incoming>) -> Result<Response<Reply>, Infallible> {
    let version = request.version();
    let mut response = match prepare(&client, request) {
        Ok(prepared) => pass(&client, prepared).await,
        Err(own) => Err(own),
    }
    .unwrap_or_else(own_answer);
    // The client learns that it must reconnect, so no request of its can cross the closing.
    if client.door.is_relaying.get() && response.status() != StatusCode::SWITCHING_PROTOCOLS {
        match version {
            Version::HTTP_2 => client.pace.doom(Fate::Close),
            _ => drop(response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"))),
        }
    }
    Ok(response)
}

fn prepare(client: &Client, request: Request<Incoming>) -> Result<(Request<Upload>, Kind, Option<OnUpgrade>), Own> {
    client.pace.moved();
    let (mut head, body) = request.into_parts();
    let is_chunked = !body.is_end_stream() && body.size_hint().exact().is_none();
    let kind = headers::forward(&mut head, is_chunked, &client.peer, &client.door.secret)?;
    let upgrade = head.extensions.remove::<OnUpgrade>().filter(|_| kind == Kind::Upgrade);
    Ok((Request::from_parts(head, Upload::new(body, kind == Kind::Grpc)), kind, upgrade))
}

async fn pass(
    client: &Rc<Client>,
    (mut request, kind, upgrade): (Request<Upload>, Kind, Option<OnUpgrade>),
) -> Result<Response<Reply>, Own> {
    let (dispatch, progress, mut at_us) = (&client.door.dispatch, request.body().progress(), now_us());
    let (key, lease) = dispatch.borrow_mut().arrive(at_us).map_err(refused)?;
    let mut visit = Visit::new(client.clone(), at_us, key, lease);
    if let Some(progress) = &progress {
        dispatch.borrow_mut().follow(key, progress.clone());
    }
    let (response, link) = loop {
        let worker = match &visit.lease {
            Some(lease) => &lease.worker,
            None => {
                let lease = poll_fn(|cx| {
                    at_us = now_us();
                    dispatch.borrow_mut().poll_lease(key, at_us, cx.waker())
                });
                &visit.lease.insert(lease.await.map_err(refused)?).worker
            }
        };
        if client.door.relays_to(worker) {
            request.headers_mut().insert(RELAY, client.door.secret.clone());
        }
        let sent = {
            let mut sending = pin!(send(worker, request, kind, at_us));
            poll_fn(|cx| {
                let polled = sending.as_mut().poll(cx);
                if progress.as_ref().is_some_and(|progress| progress.has_moved.take()) {
                    dispatch.borrow_mut().sent_more(key, now_us());
                }
                match polled {
                    Poll::Pending if dispatch.borrow_mut().is_overdue(key, cx.waker()) => Poll::Ready(None),
                    polled => polled.map(Some),
                }
            })
            .await
        };
        match sent.ok_or((StatusCode::GATEWAY_TIMEOUT, "the worker did not answer in time"))? {
            Ok(answer) => break answer,
            Err(Failure::Unsent(unsent)) => {
                request = *unsent;
                visit.lease.take().into_iter().for_each(|lease| dispatch.borrow_mut().unsent(key, lease, now_us()));
            }
            Err(Failure::Broken) if progress.is_some_and(|progress| progress.has_failed.get()) => {
                return Err((StatusCode::REQUEST_TIMEOUT, "the request's body did not arrive whole and in time"));
            }
            Err(Failure::Broken) => {
                worker.broke_off(now_us());
                visit.answered(false);
                return Err((StatusCode::BAD_GATEWAY, "the worker gave no answer"));
            }
        }
    };
    relay(response, link, visit, upgrade)
}

async fn send(
    worker: &Worker,
    request: Request<Upload>,
    kind: Kind,
    now_us: u64,
) -> Result<(Response<Incoming>, Option<Link>), Failure> {
    // What is seldom awaited is boxed, so that a held request is small.
    if kind == Kind::Grpc {
        let multiplexed = async {
            let Some(mut sender) = worker.links.shared(worker.address).await else {
                return Err(Failure::Unsent(request.into()));
            };
            Ok((sender.try_send_request(request).await?, None))
        };
        return Box::pin(multiplexed).await;
    }
    let link = match worker.links.idle(now_us).await {
        None => Box::pin(Link::open(worker.address, now_us)).await,
        link => link,
    };
    let Some(mut link) = link else { return Err(Failure::Unsent(request.into())) };
    Ok((link.send(request).await?, Some(link)))
}

fn relay(
    response: Response<Incoming>,
    link: Option<Link>,
    mut visit: Visit,
    upgrade: Option<OnUpgrade>,
) -> Result<Response<Reply>, Own> {
    let (mut head, body) = response.into_parts();
    head.version = Version::HTTP_11;
    if head.status != StatusCode::SWITCHING_PROTOCOLS {
        visit.answered(!head.status.is_server_error() && !headers::is_grpc_failure(&head.headers));
        headers::drop_hop_by_hop(&mut head.headers);
        return Ok(Response::from_parts(head, Reply::relayed(body, link, visit)));
    }
    let ((upgrade, link), protocol) = (upgrade.zip(link).zip(head.headers.remove(UPGRADE)))
        .ok_or((StatusCode::BAD_GATEWAY, "the worker switched protocols unasked"))?;
    visit.answered(true);
    headers::drop_hop_by_hop(&mut head.headers);
    headers::switch(&mut head.headers, protocol);
    tokio::task::spawn_local(tunnel::carry(upgrade, link, visit));
    Ok(Response::from_parts(head, Reply::Own(Bytes::new())))
}

const fn refused(why: Refusal) -> Own {
    let text = match why {
        Refusal::Shed => "the service is overloaded",
        Refusal::Full => "too many requests are waiting for a worker",
        Refusal::Expired => "no worker was free in time",
        Refusal::Closed => "the service is stopping",
    };
    (StatusCode::SERVICE_UNAVAILABLE, text)
}

fn own_answer((status, text): Own) -> Response<Reply> {
    let mut response = Response::new(Reply::Own(format!("{text}\n").into()));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    if status == StatusCode::SERVICE_UNAVAILABLE {
        response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("2"));
    }
    response
}
