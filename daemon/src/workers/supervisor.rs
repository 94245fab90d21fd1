//! A crew's task, which carries out the roster's plans.

use std::sync::Arc;
use std::time::Instant;

use futures_util::future::{OptionFuture, join_all};
use tokio::time::sleep_until;

use super::crew::{Crew, State};
use super::life::live;
use super::roster::Step;
use super::worker::Worker;
use crate::io::blocking::lock;

/// Ends once the crew has been dismissed and has no worker.
pub async fn supervise(crew: &Arc<Crew>) {
    loop {
        if lock(&crew.state).roster.will_choose(Instant::now()) {
            find_the_busy(crew).await;
        }
        let now = Instant::now();
        let steps = lock(&crew.state).roster.plan(now);
        steps.into_iter().for_each(|step| take(crew, step));
        let next = {
            let state = &*lock(&crew.state);
            if state.is_dismissed && state.roster.is_empty() {
                return;
            }
            state.announce();
            state.roster.next_plan(now)
        };
        tokio::select! {
            () = crew.changed.notified() => {}
            Some(()) = OptionFuture::from(next.map(|next| sleep_until(next.into()))) => {}
        }
    }
}

async fn find_the_busy(crew: &Crew) {
    let (workers, template) = {
        let State { roster, workers, .. } = &*lock(&crew.state);
        let wanted = workers.values().filter(|worker| roster.standing(worker.place.index).is_some());
        (wanted.cloned().collect::<Vec<_>>(), roster.template.clone())
    };
    let has_job = async |worker: &Arc<Worker>| {
        let probe = template.as_ref().and_then(|it| it.probe(it.spec.busy.as_ref()?, worker.place).ok());
        matches!(OptionFuture::from(probe.as_ref().map(|probe| probe.passes())).await, Some(Ok(())))
    };
    let jobs = join_all(workers.iter().map(has_job)).await;
    for (worker, has_job) in workers.iter().zip(jobs) {
        let (State { roster, proxies, .. }, index) = (&mut *lock(&crew.state), worker.place.index);
        let proxied = proxies.as_ref().map_or(0, |proxies| proxies.in_flight(index));
        roster.set_load(index, proxied.saturating_add(worker.in_flight() + u32::from(has_job)));
    }
}

fn take(crew: &Arc<Crew>, step: Step) {
    match step {
        Step::Stop(index) => lock(&crew.state).workers.get(&index).iter().for_each(|it| it.dismissed.notify_one()),
        Step::Start(index, template) => match Worker::start(&crew.fleet(), index, template) {
            Ok((worker, exit)) => {
                lock(&crew.state).workers.insert(index, worker.clone());
                tokio::spawn(live(crew.clone(), worker, exit));
            }
            Err(ending) => crew.change(|roster, now| {
                roster.ended(now, index, ending);
                roster.gone(index);
            }),
        },
    }
}
