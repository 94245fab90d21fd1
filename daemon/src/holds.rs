//! Operators' holds, on their way from a provider to the workloads.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::Notify;
use trimtab_config::spec::Hold;

use crate::fault::Fault;
use crate::io::blocking::lock;

/// What someone has written to hold a workload.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Order {
    pub hold: Option<Hold>,
    pub fault: Option<Fault>,
}

impl Order {
    /// Also gives whether the text leaves the hold's end to be counted from `written_unix_ms`.
    pub fn read(text: &str, written_unix_ms: i64) -> (Self, bool) {
        match Hold::read(text, written_unix_ms) {
            Ok(read) => (Self { hold: read.map(|(hold, _)| hold), fault: None }, read.is_some_and(|(_, dated)| !dated)),
            Err(error) => (Self::unclear(error, written_unix_ms), false),
        }
    }

    /// Whoever wrote it wanted the count left alone.
    pub fn unclear(why: impl std::fmt::Display, written_unix_ms: i64) -> Self {
        let fault = Fault::new(format!("it is taken to freeze the count for an hour: {why}"));
        Self { hold: Hold::new(None, Hold::USUAL, written_unix_ms).ok(), fault: Some(fault) }
    }
}

#[derive(Clone, Default)]
pub struct Holds(Arc<Mutex<Board>>);

#[derive(Default)]
struct Board {
    orders: BTreeMap<String, Order>,
    /// What wakes each workload's next turn.
    bells: BTreeMap<Box<str>, Weak<Notify>>,
}

impl Holds {
    pub fn get(&self, name: &str) -> Order {
        lock(&self.0).orders.get(name).cloned().unwrap_or_default()
    }

    /// If that is news, the workload soon takes a turn.
    pub fn set(&self, name: &str, order: Option<Order>) {
        let Board { orders, bells } = &mut *lock(&self.0);
        let earlier = match order.clone() {
            Some(order) => orders.insert(name.into(), order),
            None => orders.remove(name),
        };
        bells.get(name).and_then(Weak::upgrade).filter(|_| earlier != order).inspect(|bell| bell.notify_one());
    }

    /// Makes these the only ones.
    pub fn set_all(&self, orders: BTreeMap<String, Order>) {
        let ended: Vec<_> = lock(&self.0).orders.keys().filter(|name| !orders.contains_key(*name)).cloned().collect();
        ended.iter().for_each(|name| self.set(name, None));
        orders.into_iter().for_each(|(name, order)| self.set(&name, Some(order)));
    }

    pub(crate) fn follow(&self, name: &str, bell: &Arc<Notify>) {
        lock(&self.0).bells.insert(name.into(), Arc::downgrade(bell));
    }

    pub(crate) fn retain_followers(&self, is_wanted: impl Fn(&str) -> bool) {
        lock(&self.0).bells.retain(|name, _| is_wanted(name));
    }
}
