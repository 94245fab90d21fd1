//! A fleet of worker processes that the daemon runs itself.

use std::any::Any;
use std::sync::{Arc, Mutex};

use futures_util::future::{BoxFuture, join_all};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use super::worker::{self, Health, Orders, Template};
use super::{Fleet, Target};
use crate::fault::Fault;
use crate::io::blocking::lock;

pub struct Processes {
    orders: watch::Sender<Orders>,
    /// One for each index that has ever been wanted. The highest are stopped first.
    workers: Vec<(Arc<Mutex<Health>>, JoinHandle<()>)>,
    /// Nothing runs until a count is requested, so that a configuration can be checked.
    count: u32,
}

impl Processes {
    pub fn new(template: Template) -> Self {
        let orders = watch::Sender::new(Orders { template: Arc::new(template), count: 0 });
        Self { orders, workers: Vec::new(), count: 0 }
    }

    fn run_requested(&mut self) {
        let count = self.count;
        self.orders.send_if_modified(|orders| std::mem::replace(&mut orders.count, count) != count);
        for index in self.workers.len() as u32..count {
            let health = Arc::<Mutex<Health>>::default();
            let task = tokio::spawn(worker::supervise(index, self.orders.subscribe(), health.clone()));
            self.workers.push((health, task));
        }
    }
}

impl Target for Processes {
    fn observe(&mut self) -> BoxFuture<'_, Result<Fleet, Fault>> {
        let wanted = || self.workers.iter().take(self.count as usize).map(|(health, _)| lock(health));
        let ready = wanted().filter(|health| health.ready).count() as u32;
        let trouble = wanted().find_map(|health| health.trouble.clone());
        let fleet = Fleet { trouble, ..Fleet::new(self.count, ready) };
        Box::pin(async { Ok(fleet) })
    }

    fn scale(&mut self, replicas: u32) -> BoxFuture<'_, Result<(), Fault>> {
        self.count = replicas;
        self.run_requested();
        Box::pin(async { Ok(()) })
    }

    fn resume(&mut self, replicas: u32) {
        self.count = replicas;
    }

    fn start(&mut self) {
        self.run_requested();
    }

    /// Running workers stay as they are. The new settings are for those that start from now on.
    fn succeed(&mut self, earlier: &mut dyn Target) {
        let Some(earlier) = (earlier as &mut dyn Any).downcast_mut::<Self>() else { return };
        let template = self.orders.borrow().template.clone();
        std::mem::swap(self, earlier);
        self.orders.send_modify(|orders| orders.template = template);
    }

    fn stop(&mut self) -> BoxFuture<'_, ()> {
        // With their orders gone, the workers stop and their tasks end.
        let idle = watch::Sender::new(Orders { count: 0, ..self.orders.borrow().clone() });
        (self.orders, self.count) = (idle, 0);
        Box::pin(async { drop(join_all(self.workers.drain(..).map(|(_, task)| task)).await) })
    }

    fn verify(&self) -> Result<(), Fault> {
        self.orders.borrow().template.program.find()
    }
}
