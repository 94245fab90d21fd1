//! What changes in a message as it passes the door.

use std::net::{IpAddr, SocketAddr};

use hyper::header::{
    CONNECTION, CONTENT_LENGTH, CONTENT_TYPE, COOKIE, EXPECT, Entry, FORWARDED, HOST, HeaderMap, HeaderName,
    HeaderValue, PROXY_AUTHENTICATE, PROXY_AUTHORIZATION, TE, TRANSFER_ENCODING, UPGRADE,
};
use hyper::http::request::Parts;
use hyper::{Method, StatusCode, Uri, Version};
use ipnet::IpNet;

/// A daemon that is being upgraded passes requests to its successor with a secret under this name.
pub const RELAY: HeaderName = HeaderName::from_static("trimtab-relay");
const GRPC_STATUS: HeaderName = HeaderName::from_static("grpc-status");
const FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
const FORWARDED_HOST: HeaderName = HeaderName::from_static("x-forwarded-host");
const FORWARDED_PROTO: HeaderName = HeaderName::from_static("x-forwarded-proto");

/// Who sent a connection's requests.
pub struct Peer {
    address: HeaderValue,
    is_trusted: bool,
    /// The door's own address, for a request that names no host.
    local: SocketAddr,
}

impl Peer {
    pub fn new(address: IpAddr, local: SocketAddr, trusted: &[IpNet]) -> Self {
        let address = address.to_canonical();
        let is_trusted = address.is_loopback() || trusted.iter().any(|network| network.contains(&address));
        Self { address: text(address.to_string().as_bytes()), is_trusted, local }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Plain,
    /// It asks to switch protocols, as for a WebSocket.
    Upgrade,
    /// It needs HTTP/2 all the way.
    Grpc,
}

/// Makes a client's request the one that a worker is sent. `is_chunked` if it has a body of unknown length.
pub fn forward(
    head: &mut Parts,
    is_chunked: bool,
    peer: &Peer,
    secret: &HeaderValue,
) -> Result<Kind, (StatusCode, &'static str)> {
    if head.method == Method::CONNECT {
        return Err((StatusCode::METHOD_NOT_ALLOWED, "CONNECT is not passed on"));
    }
    let headers = &mut head.headers;
    let (mut hosts, mut is_plain) = (0, true);
    for (name, _) in &*headers {
        hosts += u32::from(name == HOST);
        is_plain &= !is_hop_by_hop(name) && !is_forwarding(name) && name != EXPECT && name != RELAY;
    }
    if hosts > 1 || (hosts == 0 && head.version == Version::HTTP_11 && head.uri.authority().is_none()) {
        return Err((StatusCode::BAD_REQUEST, "a request needs one Host"));
    }
    if let Some(authority) = head.uri.authority() {
        headers.insert(HOST, text(authority.as_str().rsplit('@').next().unwrap_or_default().as_bytes()));
    } else if hosts == 0 {
        headers.insert(HOST, text(peer.local.to_string().as_bytes()));
    }
    let is_http2 = head.version == Version::HTTP_2;
    let is_grpc = is_http2 && headers.get(CONTENT_TYPE).is_some_and(is_grpc);
    let (mut kind, mut is_relayed) = (if is_grpc { Kind::Grpc } else { Kind::Plain }, false);
    if !is_plain {
        if headers.get_all(TRANSFER_ENCODING).iter().any(|coding| !coding.as_bytes().eq_ignore_ascii_case(b"chunked")) {
            return Err((StatusCode::NOT_IMPLEMENTED, "only the transfer coding chunked is passed on"));
        }
        is_relayed = headers.remove(RELAY).is_some_and(|given| given == secret);
        // Within h2c, a client could send requests that the door never sees.
        let asks = head.version == Version::HTTP_11
            && lists(headers, CONNECTION, "upgrade")
            && !lists(headers, UPGRADE, "h2c");
        let (upgrade, takes_trailers) =
            (headers.get(UPGRADE).filter(|_| asks).cloned(), lists(headers, TE, "trailers"));
        // hyper answers `Expect` itself, when the body is first wanted.
        headers.remove(EXPECT);
        drop_hop_by_hop(headers);
        if takes_trailers {
            headers.insert(TE, HeaderValue::from_static("trailers"));
        }
        if let Some(protocol) = upgrade {
            switch(headers, protocol);
            kind = Kind::Upgrade;
        }
        if !peer.is_trusted && !is_relayed {
            drop_all(headers, is_forwarding);
        }
    }
    if !is_relayed {
        add_forwarding(headers, peer, is_plain);
    }
    if kind == Kind::Grpc {
        headers.remove(HOST);
        return Ok(kind);
    }
    if is_http2 {
        join(headers, COOKIE, b"; ", None);
    }
    if is_chunked {
        headers.remove(CONTENT_LENGTH);
        headers.insert(TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
    }
    if head.uri.authority().is_some() {
        head.uri = head.uri.path_and_query().cloned().map_or_else(Uri::default, Uri::from);
    }
    head.version = Version::HTTP_11;
    Ok(kind)
}

fn add_forwarding(headers: &mut HeaderMap, peer: &Peer, has_none: bool) {
    if has_none || !join(headers, FORWARDED_FOR, b", ", Some(&peer.address)) {
        headers.insert(FORWARDED_FOR, peer.address.clone());
    }
    headers.entry(FORWARDED_PROTO).or_insert(const { HeaderValue::from_static("http") });
    if let Some(host) = headers.get(HOST).cloned() {
        headers.entry(FORWARDED_HOST).or_insert(host);
    }
}

/// Asks for, or agrees to, another protocol.
pub fn switch(headers: &mut HeaderMap, protocol: HeaderValue) {
    headers.insert(CONNECTION, HeaderValue::from_static("upgrade"));
    headers.insert(UPGRADE, protocol);
}

/// gRPC fails under a 200. These are Unknown, DeadlineExceeded, ResourceExhausted, Internal, Unavailable and DataLoss.
pub fn is_grpc_failure(headers: &HeaderMap) -> bool {
    headers.get(GRPC_STATUS).is_some_and(|code| matches!(code.as_bytes(), b"2" | b"4" | b"8" | b"13" | b"14" | b"15"))
}

/// Drops what concerns one connection only, as in RFC 9110, section 7.6.1.
pub fn drop_hop_by_hop(headers: &mut HeaderMap) {
    if let Entry::Occupied(connection) = headers.entry(CONNECTION) {
        let (_, mut lists) = connection.remove_entry_mult();
        let (first, others) = (lists.next(), Vec::from_iter(lists));
        for name in first.iter().chain(&others).flat_map(items) {
            // Without these two, the message would mean something else.
            if !["keep-alive", "host", "content-length"].iter().any(|kept| name.eq_ignore_ascii_case(kept)) {
                headers.remove(name);
            }
        }
    }
    drop_all(headers, is_hop_by_hop);
}

fn drop_all(headers: &mut HeaderMap, is_unwanted: impl Fn(&HeaderName) -> bool) {
    while let Some(name) = headers.keys().find(|name| is_unwanted(name)).cloned() {
        headers.remove(name);
    }
}

fn is_hop_by_hop(name: &HeaderName) -> bool {
    matches!(*name, CONNECTION | TE | TRANSFER_ENCODING | UPGRADE | PROXY_AUTHENTICATE | PROXY_AUTHORIZATION)
        || matches!(name.as_str(), "keep-alive" | "proxy-connection" | "http2-settings")
}

/// Servers in the line of CGI read an underscore as a hyphen.
fn is_forwarding(name: &HeaderName) -> bool {
    let mut words = name.as_str().split(['-', '_']);
    name == FORWARDED
        || (name.as_str().starts_with('x')
            && words.next() == Some("x")
            && matches!(words.next(), Some("forwarded" | "real")))
}

fn is_grpc(content_type: &HeaderValue) -> bool {
    content_type.as_bytes().strip_prefix(b"application/grpc").is_some_and(|rest| !rest.starts_with(b"-"))
}

fn items(list: &HeaderValue) -> impl Iterator<Item = &str> {
    list.to_str().unwrap_or_default().split(',').map(str::trim)
}

fn lists(headers: &HeaderMap, name: HeaderName, wanted: &str) -> bool {
    headers.get_all(name).iter().flat_map(items).any(|item| item.eq_ignore_ascii_case(wanted))
}

/// Makes one value of all that a header has, and `last`. Gives whether it had any.
fn join(headers: &mut HeaderMap, name: HeaderName, separator: &[u8], last: Option<&HeaderValue>) -> bool {
    let Entry::Occupied(mut entry) = headers.entry(name) else { return false };
    let joined = entry.iter().chain(last).map(HeaderValue::as_bytes).collect::<Vec<_>>().join(separator);
    entry.insert(text(&joined));
    true
}

fn text(bytes: &[u8]) -> HeaderValue {
    HeaderValue::from_bytes(bytes).expect("addresses, authorities and joined values have no control characters")
}

#[cfg(test)]
mod tests;
