//! One poll of one proxy.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};

use hyper::StatusCode;
use trimtab::proxy::{Orders, Page, Terms, Worker};
use trimtab_config::spec::ProxyKind;

use super::haproxy;
use super::setup::Plan;
use super::state::{Answer, Detail, Silence};
use crate::fault::Fault;
use crate::io::http::Endpoint;

const MAX_PAGE_BYTES: usize = 1 << 20;
const MAX_STATISTICS_BYTES: usize = 8 << 20;

/// `before` is its latest page.
pub async fn ask(
    endpoint: &Endpoint,
    address: SocketAddr,
    plan: &Plan,
    terms: Terms,
    workers: Option<Vec<Worker>>,
    before: Option<Page>,
) -> Result<Answer, Silence> {
    let answer = match &plan.spec.kind {
        ProxyKind::Sync { advertise, .. } => sync(endpoint, address, *advertise, plan, terms, workers).await,
        ProxyKind::Haproxy { backend, .. } => match endpoint.exchange(None, MAX_STATISTICS_BYTES).await {
            Ok((StatusCode::OK, table)) => haproxy::read(&table, backend, &plan.ports, address, before),
            Ok((status, _)) => Err(Fault::new(format!("answered {status}"))),
            Err(fault) => Err(fault),
        },
    };
    let refusal = io::Error::from_raw_os_error(libc::ECONNREFUSED).to_string();
    answer.map_err(|fault| Silence { is_closed: fault.summary().ends_with(&refusal), fault })
}

async fn sync(
    endpoint: &Endpoint,
    address: SocketAddr,
    advertise: Option<IpAddr>,
    plan: &Plan,
    terms: Terms,
    mut workers: Option<Vec<Worker>>,
) -> Result<Answer, Fault> {
    if let Some(workers) = workers.as_mut().filter(|_| advertise.is_some() || !address.ip().is_loopback()) {
        let ip =
            advertise.map_or_else(|| own_address(address), Ok).map_err(|error| Fault::caused("no route", &error))?;
        workers.iter_mut().for_each(|worker| worker.address.set_ip(ip));
    }
    let orders = Orders { terms, workers: workers.as_deref() }.to_string();
    let (status, text) = endpoint.exchange(Some(orders), MAX_PAGE_BYTES).await?;
    let advice = match status {
        StatusCode::OK => None,
        StatusCode::FORBIDDEN => Some("a peer that is not on loopback needs the same token_file as the proxy"),
        StatusCode::CONFLICT => Some("it obeys another workload or another daemon"),
        StatusCode::BAD_REQUEST => Some("it cannot follow the orders"),
        _ => Some("the URL must be that of trimtab_sync"),
    };
    if let Some(advice) = advice {
        let said = String::from_utf8_lossy(if status == StatusCode::BAD_REQUEST { &text } else { b"" });
        return Err(Fault::new(format!("answered {status}: {advice}")).quoting(&said, []));
    }
    let mut busy = BTreeMap::new();
    let page = Page::read(&text, &mut |index, requests| _ = busy.insert(index, requests));
    let page = page.map_err(|error| Fault::new(error.to_string()))?;
    if plan.is_shadow && terms.threshold_us.is_some_and(|wanted| page.threshold_us != Some(wanted)) {
        return Err(Fault::new("it counts slow requests for the objective of the workload that steers it"));
    }
    Ok(Answer { page, detail: Detail { busy, ..Detail::default() } })
}

/// The address that this machine reaches `peer` from. Nothing is sent.
fn own_address(peer: SocketAddr) -> io::Result<IpAddr> {
    let any: IpAddr = if peer.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((any, 0))?;
    socket.connect(peer)?;
    Ok(socket.local_addr()?.ip())
}
