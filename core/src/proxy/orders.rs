//! What a daemon sends to a proxy.

use core::fmt;
use core::net::{IpAddr, SocketAddr};
use core::num::NonZeroU16;

use super::lines::{self, Lines, MALFORMED, value};
use super::routes::Worker;
use crate::error::Error;
use crate::text::{Text, display};

const HEADING: &str = "trimtab-orders 1";
const MILLION: u32 = 1_000_000;

/// All of a daemon's orders but its workers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Terms {
    /// What tells one workload from another. Without it, they set only the threshold, and only if nobody else steers.
    pub sender: Option<u64>,
    /// After this long the proxy admits everything, and takes orders from another sender.
    pub valid_ms: u32,
    /// A request that takes longer is slow.
    pub threshold_us: Option<u32>,
    /// The share of requests to turn away.
    pub shed: f64,
    /// The most requests in flight at this proxy.
    pub limit: Option<u32>,
    /// No replica is ready, so requests are held.
    pub is_at_zero: bool,
    /// For how long a request is held, or 0 for a minute.
    pub max_wait_ms: u32,
    /// How many are held at once, or 0 for 16,384.
    pub max_held: u32,
}

/// Orders to send. They are written with [`Display`](fmt::Display).
#[derive(Clone, Copy, Debug)]
pub struct Orders<'a> {
    #[expect(missing_docs)]
    pub terms: Terms,
    /// The ready ones, if the daemon runs the workers.
    pub workers: Option<&'a [Worker]>,
}

impl fmt::Display for Orders<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Terms { sender, valid_ms, threshold_us, shed, limit, is_at_zero, max_wait_ms, max_held } = self.terms;
        let stated = |number: u32| (number > 0).then_some(u64::from(number));
        let numbers = [
            ("sender", sender),
            ("valid_ms", stated(valid_ms)),
            ("threshold_us", threshold_us.map(u64::from)),
            ("shed_ppm", stated((shed.clamp(0.0, 1.0) * f64::from(MILLION) + 0.5) as u32)),
            ("limit", limit.map(u64::from)),
            ("at_zero", stated(is_at_zero.into())),
            ("max_wait_ms", stated(max_wait_ms)),
            ("max_held", stated(max_held)),
            ("workers", self.workers.map(|workers| workers.len() as u64)),
        ];
        display(formatter, |write| lines::begin(&mut Text(write), HEADING, &numbers))?;
        for Worker { index, address } in self.workers.unwrap_or_default() {
            write!(formatter, "worker {index} ")?;
            match address.ip() {
                IpAddr::V4(ip) => write!(formatter, "{ip}")?,
                IpAddr::V6(ip) => {
                    let [first, rest @ ..] = ip.segments();
                    write!(formatter, "{first:x}")?;
                    rest.iter().try_for_each(|group| write!(formatter, ":{group:x}"))?;
                }
            }
            writeln!(formatter, " {}", address.port())?;
        }
        formatter.write_str("end\n")
    }
}

/// Orders that have been read, and found sound.
pub(super) struct Received<'a> {
    pub terms: Terms,
    pub names_workers: bool,
    lines: Lines<'a>,
}

impl<'a> Received<'a> {
    pub fn read(text: &'a [u8]) -> Result<Self, Error> {
        let lines = Lines::open(text, HEADING, "these are not trimtab's orders")?;
        let (mut terms, mut stated) = (Terms::default(), None);
        for (name, text) in lines {
            match name {
                b"sender" => terms.sender = Some(value(text)?),
                b"valid_ms" => terms.valid_ms = value(text)?,
                b"threshold_us" => terms.threshold_us = Some(value(text)?),
                b"shed_ppm" => terms.shed = f64::from(value::<u32>(text)?.min(MILLION)) / f64::from(MILLION),
                b"limit" => terms.limit = Some(value(text)?),
                b"at_zero" => terms.is_at_zero = value::<u32>(text)? > 0,
                b"max_wait_ms" => terms.max_wait_ms = value(text)?,
                b"max_held" => terms.max_held = value(text)?,
                b"workers" => stated = Some(value::<u32>(text)?),
                _ => {}
            }
        }
        let count = lines.workers().try_fold(0u32, |count, line| worker(line).map(|_| count.saturating_add(1)))?;
        (count == stated.unwrap_or(0))
            .then_some(Self { terms, names_workers: stated.is_some(), lines })
            .ok_or(MALFORMED)
    }

    pub fn workers(&self) -> impl Iterator<Item = Worker> + use<'a> {
        self.lines.workers().filter_map(|line| worker(line).ok())
    }
}

fn worker(line: Result<(u32, &[u8]), Error>) -> Result<Worker, Error> {
    let (index, rest) = line?;
    let (ip, port) = lines::word(rest);
    let ip = groups::<4>(ip, b'.', 10, 0xff)
        .map(|octets| IpAddr::from(octets.map(|octet| octet as u8)))
        .or_else(|| groups::<8>(ip, b':', 16, 0xffff).map(IpAddr::from));
    Ok(Worker { index, address: SocketAddr::new(ip.ok_or(MALFORMED)?, value::<NonZeroU16>(port)?.get()) })
}

/// An address with every group written out. The parser in `core::net` has paths to a panic.
#[inline(always)]
fn groups<const N: usize>(text: &[u8], separator: u8, radix: u32, most: u16) -> Option<[u16; N]> {
    let (mut parts, mut groups) = (text.split(|&byte| byte == separator), [0; N]);
    for group in &mut groups {
        *group = u16::from_str_radix(core::str::from_utf8(parts.next()?).ok()?, radix).ok().filter(|&it| it <= most)?;
    }
    parts.next().is_none().then_some(groups)
}
