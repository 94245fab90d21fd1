//! An instant query, to Prometheus or anything with its HTTP API.

mod age;
mod kind;
mod outline;
mod query;

pub use age::Age;
use futures_util::future::{BoxFuture, join};
pub use kind::Kind;
pub use outline::Outline;
pub use query::{Labelled, Vector, ask, url};

use super::{Answer, Round, Source, Value, usable};
use crate::fault::Fault;
use crate::io::http::Endpoint;

const MAX_BYTES: usize = 4 << 20;
/// For one series. An Autoscaler may have 96 such queries under way.
const MAX_BYTES_OF_ONE: usize = 64 << 10;

pub struct Prometheus {
    pub endpoint: Endpoint,
    /// Whether each series is a replica's reading. Otherwise there must be one.
    pub per_replica: bool,
    /// Whether the target's counts are the real fleet's, and not only what was published.
    pub knows_fleet: bool,
    pub age: Option<Box<Age>>,
    pub kind: Kind,
}

impl Source for Prometheus {
    fn read<'a>(&'a mut self, round: &'a Round) -> BoxFuture<'a, Vec<Answer>> {
        let fleet = round.fleet.filter(|_| self.knows_fleet);
        let replicas = self.per_replica.then(|| fleet.map_or(u32::MAX, |fleet| fleet.requested.max(fleet.ready)));
        let (endpoint, max_bytes) = (&self.endpoint, if self.per_replica { MAX_BYTES } else { MAX_BYTES_OF_ONE });
        let kind = &mut self.kind;
        let mut read = async move || match answer(ask(endpoint, max_bytes).await, replicas) {
            // Until the server has the series, it does not know its kind either.
            answer if answer.value == Value::Missing => answer,
            answer => kind.check().await.map_or_else(|fault| Err(fault).into(), |()| answer),
        };
        match &mut self.age {
            None => Box::pin(async move { vec![read().await] }),
            Some(age) => Box::pin(async move {
                let (answer, taken_ms) = join(read(), age.taken_ms(round)).await;
                vec![Answer { taken_ms, window_ms: age.window_ms(), ..answer }]
            }),
        }
    }

    fn needs_fleet(&self) -> bool {
        self.per_replica || self.age.as_deref().is_some_and(Age::needs_fleet)
    }
}

/// With `replicas`, each series is one of that many.
fn answer(vector: Result<Vector, Fault>, replicas: Option<u32>) -> Answer {
    let Vector { series, warning } = match vector {
        Ok(vector) => vector,
        Err(fault) => return Err(fault).into(),
    };
    let mut values: Vec<_> = series.iter().map(|series| series.value).collect();
    let answer = match (&values[..], replicas) {
        ([], _) => Err(Fault::new("the query matches no series")).into(),
        (&[value], None) => Ok(value).into(),
        (_, None) => {
            return Err(Fault::new("the query gives several series: add them up with sum(), or set per_replica"))
                .into();
        }
        (_, Some(replicas)) if values.len() <= replicas as usize => Answer::each(values.into_iter().map(usable)),
        (_, Some(replicas)) => {
            // Nothing says which are of replicas that are gone, but those that remain have at least the lowest.
            values.retain(|&value| usable(value).is_ok());
            values.sort_by(f64::total_cmp);
            let problem = "the query gives more series than there are replicas, so only the lowest count: leave out \
                           those that are gone, as with `and on (instance) up == 1`";
            Answer::each(values.into_iter().take(replicas as usize).map(Ok)).in_part(Fault::new(problem))
        }
    };
    warning.into_iter().fold(answer, Answer::in_part)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sources::Value;

    fn vector(values: &[&str], more: &str) -> String {
        let series: Vec<_> =
            values.iter().map(|value| format!(r#"{{"metric":{{}},"value":[1.5,"{value}"]}}"#)).collect();
        format!(r#"{{"status":"success",{more}"data":{{"resultType":"vector","result":[{}]}}}}"#, series.join(","))
    }

    fn read(body: &str, per_replica: bool) -> Answer {
        answer(query::parse(body.as_bytes(), str::to_owned), per_replica.then_some(3))
    }

    #[test]
    fn a_scalar_or_one_series_is_a_number() {
        let scalar = r#"{"status":"success","data":{"resultType":"scalar","result":[1.5,"7"]}}"#;
        let advised = vector(&["7"], r#""warnings":["PromQL info: metric might not be a counter"],"#);
        for body in [scalar, &vector(&["7"], ""), &advised] {
            assert_eq!(read(body, false), Ok(7.0).into());
        }
    }

    #[test]
    fn every_doubtful_answer_is_missing() {
        let bodies = [
            vector(&[], ""),
            vector(&["NaN"], ""),
            vector(&["+Inf"], ""),
            vector(&["-1"], ""),
            vector(&[""], ""),
            vector(&["1", "2"], ""),
            vector(&[], r#""isPartial":true,"#),
            vector(&["7"], "").replace("success", "error"),
            vector(&["7"], "").replace("vector", "matrix"),
            vector(&["7"], "").replace("value", "histogram"),
            "<html>".into(),
        ];
        for body in bodies {
            let answer = read(&body, false);
            assert!(answer.value == Value::Missing && answer.fault.is_some(), "{body}");
        }
    }

    #[test]
    fn a_replica_without_a_number_leaves_a_gap() {
        let answer = read(&vector(&["1", "NaN", "3"], ""), true);
        assert_eq!(format!("{:?}", answer.value), "Each([1.0, NaN, 3.0])");
        assert!(answer.fault.is_some());
    }

    #[test]
    fn a_warning_leaves_a_lower_bound_and_its_cause() {
        for (more, cause) in
            [(r#""warnings":["a store is down"],"#, "a store is down"), (r#""isPartial":true,"#, "node")]
        {
            let answer = read(&vector(&["7"], more), false);
            assert_eq!((answer.value, answer.is_partial), (Value::One(7.0), true));
            assert!(answer.fault.unwrap().summary().contains(cause));
        }
    }

    #[test]
    fn of_more_series_than_replicas_only_the_lowest_count() {
        let answer = read(&vector(&["9", "NaN", "3", "1", "2"], ""), true);
        assert_eq!((answer.value, answer.is_partial), (Value::Each(vec![1.0, 2.0, 3.0]), true));
    }
}
