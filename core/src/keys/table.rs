//! The table of keys, from which the Rust functions, the C constants and Python's reader of policy files all come.
//!
//! A tag or a path is never changed or reused. Tags below 50 begin rules.

use super::{KeyInfo, Kind, settings};

pub(crate) const TOP: u32 = 1;
const LIMIT: u32 = 1 << 1;
const BAND: u32 = 1 << 2;
const AWS_ADJUSTMENT: u32 = 1 << 3;
const AWS_ACTION: u32 = 1 << 4;

const TARGET: u32 = 1 << 8;
const TOTAL: u32 = 1 << 9;
const QUEUE: u32 = 1 << 10;
const AUTO: u32 = 1 << 11;
const HPA: u32 = 1 << 12;
const STEP: u32 = 1 << 13;
const CONCURRENCY: u32 = 1 << 14;
const FORECAST: u32 = 1 << 15;
const SCHEDULE: u32 = 1 << 16;
const SLO: u32 = 1 << 17;
const KNATIVE: u32 = 1 << 18;
const CRON: u32 = 1 << 19;

const AWS_STEP: u32 = 1 << 24;
const AWS_TRACKING: u32 = 1 << 25;
const AWS_SCHEDULE: u32 = 1 << 26;
const AWS_ALARMS: u32 = AWS_STEP | AWS_TRACKING;

/// Native rules that read metrics.
const READERS: u32 = TARGET | TOTAL | QUEUE | AUTO | SLO | STEP | CONCURRENCY | FORECAST;

const fn with(feature: bool, scopes: u32) -> u32 {
    if feature { scopes } else { 0 }
}

/// The scopes of the rules in this build.
pub(super) const BUILT: u32 = TOP
    | LIMIT
    | HPA
    | with(cfg!(feature = "auto"), AUTO)
    | with(cfg!(feature = "aws"), AWS_ALARMS | AWS_ADJUSTMENT | AWS_SCHEDULE | AWS_ACTION)
    | with(cfg!(feature = "concurrency"), CONCURRENCY)
    | with(cfg!(feature = "forecast"), FORECAST)
    | with(cfg!(feature = "native"), TARGET | TOTAL | QUEUE)
    | with(cfg!(feature = "peers"), KNATIVE | CRON)
    | with(cfg!(feature = "schedule"), SCHEDULE)
    | with(cfg!(feature = "slo"), SLO)
    | with(cfg!(feature = "step"), STEP | BAND);

settings! {
    /// The fewest replicas while there is work. Default 1; 0 lets the workload scale to zero.
    /// A higher floor absorbs the start of a burst, and is paid for at every quiet hour.
    50 min "min" Count in TOP;
    /// The most replicas. Required.
    /// It bounds the bill and the load on whatever is behind the service; demand beyond it waits or is shed.
    51 max "max" Count in TOP;
    /// How often the host expects to call. Default 15 s.
    /// A shorter one notices a burst sooner, and needs more memory for the same windows.
    52 interval "interval" Millis in TOP;
    /// The time from requesting a replica until it serves. Default 60 s.
    /// Too short a time makes rules that plan ahead provision late; too long a time keeps spare replicas.
    53 startup "startup" Millis in TOP;
    /// Use the measured start-up time in place of `startup`, once there is one.
    /// This follows a start-up time that drifts, but relies on the host's count of ready replicas.
    54 adopt_startup "adopt_startup" Flag in TOP;
    /// With `rewatch` (default), only watched time uses up the down window, and a gap of over ten intervals starts it
    /// again. With `expire`, all time counts.
    /// Waiting costs replicas; not waiting may shrink the fleet on one low reading.
    55 history "history" Choice("rewatch|expire") in TOP;
    /// A name for the policy.
    56 name "name" Text in TOP;

    /// How far the need may exceed the count before the fleet grows, as a share. Default 0.05.
    /// A larger one ignores more noise, and leaves the fleet short by up to that share.
    60 up_tolerance "up.tolerance" Amount in TOP;
    /// Grow only to the lowest proposal within this time. Default 0.
    /// A longer one ignores brief spikes, and answers every real burst that much later.
    61 up_window "up.window" Millis in TOP;
    /// The least time from one growth to the next. Default 0.
    /// A longer one makes fewer changes, and follows a ramp more slowly.
    62 up_cooldown "up.cooldown" Millis in TOP;
    /// The rate limits on growing.
    /// A limit protects what is behind the service from a sudden fleet, and lengthens an overload.
    63 up_limit "up.limits" Item(LIMIT) in TOP;
    /// Which limit on growing applies: `strictest` (default), `loosest`, or `disabled` for no growth at all.
    64 up_select "up.select" Choice("strictest|loosest|disabled") in TOP;
    /// How far the need may fall below the count before the fleet shrinks, as a share. Default 0.1.
    /// A larger one makes fewer changes, and keeps up to that share of the fleet idle.
    70 down_tolerance "down.tolerance" Amount in TOP;
    /// Shrink only to the highest proposal within this time. Default 5 minutes.
    /// A longer one keeps replicas for load that comes back, and pays for them meanwhile.
    71 down_window "down.window" Millis in TOP;
    /// The least time from one shrinking to the next. Default 0.
    /// A longer one disturbs fewer connections, and sheds cost more slowly.
    72 down_cooldown "down.cooldown" Millis in TOP;
    /// The rate limits on shrinking.
    /// A limit bounds the harm of a false low reading, and sheds cost more slowly.
    73 down_limit "down.limits" Item(LIMIT) in TOP;
    /// Which limit on shrinking applies: `strictest` (default), `loosest`, or `disabled` for no shrinking at all.
    74 down_select "down.select" Choice("strictest|loosest|disabled") in TOP;
    /// A limit's allowance in replicas.
    80 limit_replicas "replicas" Count in LIMIT;
    /// A limit's allowance in percent of the count at the start of its period.
    81 limit_percent "percent" Positive in LIMIT;
    /// A limit's period. Required.
    82 limit_per "per" Millis in LIMIT;

    /// The count while there is no work, below `min`. Default 0 if `min` is 0.
    /// Zero costs nothing, but the first request then waits for a whole start-up.
    90 idle_replicas "idle.replicas" Count in TOP;
    /// How long there must be no work before the workload idles. Default: the down window.
    /// A longer wait means fewer cold starts, and more idle time.
    91 idle_after "idle.after" Millis in TOP;
    /// How long waking from zero may take before an alert. Default: twice `startup`, plus an interval.
    /// A shorter one reports a failed start sooner, and a merely slow one more often.
    92 idle_wake_budget "idle.wake_budget" Millis in TOP;
    /// The fewest prepared replicas to keep beside the fleet.
    /// Prepared replicas shorten growth, and cost something while they wait.
    95 warm_pool_min "warm_pool.min" Count in TOP;
    /// The fleet and the warm pool together number at least this.
    96 warm_pool_prepared "warm_pool.prepared" Count in TOP;
    /// Requests that one ready replica may have in flight while capacity is short.
    /// A lower number keeps admitted requests fast, and sheds more.
    97 admit_concurrency "admit.concurrency" Positive in TOP;

    /// Follow this release of Kubernetes in bounds, windows, limits, zero and conditions.
    100 kubernetes_version "kubernetes.version" Choice("1.34|1.37") in TOP;
    /// False for an HPA without `behavior`, which doubles at most and may grow towards an old proposal.
    101 kubernetes_behavior "kubernetes.behavior" Flag in TOP;
    /// Kubernetes' CPU initialization period. Default 5 minutes.
    102 kubernetes_cpu_initialization "kubernetes.cpu_initialization" Millis in TOP;
    /// Kubernetes' initial readiness delay. Default 30 s.
    103 kubernetes_readiness_delay "kubernetes.readiness_delay" Millis in TOP;
    /// True if the HPA's status has the condition `ScaledToZero`, so that a zero at the start is no pause.
    104 kubernetes_scaled_to_zero "kubernetes.scaled_to_zero" Flag in TOP;

    /// A reading older than this is stale. Default: 2 minutes or 4 intervals, whichever is longer, plus `lag`.
    /// A shorter age acts only on fresh readings, and holds the fleet more often when they are late.
    120 max_age "max_age" Millis in TOP | READERS | AWS_ALARMS;
    /// How old a reading without a time is taken to be. Default 0.
    /// Too short a lag pairs a reading with replicas that did not produce it, so the fleet overshoots.
    121 lag "lag" Millis in TOP | READERS | AWS_ALARMS;
    /// How long a time a reading without a window is an average over. Default 0.
    /// Too short a time makes the fleet overshoot, as too short a `lag` does.
    122 averaged "averaged" Millis in TOP | READERS;
    /// For how long a newly ready replica's readings are left out. Default: 2 minutes or `startup`, if longer; for
    /// `step`, 0.
    /// A longer time ignores the load of starting up, and is slower to see that new replicas are full too.
    123 warmup "warmup" Millis in TOP | TARGET | STEP | AWS_ALARMS;
    /// The fallback applies after more than this many failed reads in a row. Default 3, unless `after` is set.
    /// Fewer react to an outage sooner, and to a passing fault more often.
    124 fallback_failures "fallback.failures" Count in TOP | READERS | HPA;
    /// The fallback applies once the signal has been missing for this long.
    /// Until then the signal only blocks shrinking.
    125 fallback_after "fallback.after" Millis in TOP | READERS | HPA;
    /// The count that a dead signal proposes.
    /// A count that would carry the peak is safe, and is paid for throughout the outage.
    126 fallback_replicas "fallback.replicas" Count in TOP | READERS | HPA;
    /// `static` (default), the `current` count, the current count but `at_least` or `at_most` that, or `give_up`.
    /// Giving up lets the other rules shrink the fleet without this signal.
    127 fallback_mode "fallback.mode" Choice("static|current|at_least|at_most|give_up") in TOP | READERS | HPA;

    /// Begins a rule that holds a per-replica metric at a value.
    1 target "target" Rule(TARGET) in TOP;
    /// Begins a rule that divides a fleet-wide metric among replicas.
    2 total "total" Rule(TOTAL) in TOP;
    /// The metric that the rule reads.
    140 metric "metric" Metric in TARGET | TOTAL | HPA | STEP | CONCURRENCY | FORECAST | KNATIVE | AWS_ALARMS;
    /// The reading to hold each replica at.
    /// A lower value leaves more room for a burst while replicas start, and costs more.
    141 value "value" Positive in TARGET | AWS_TRACKING;
    /// How much of the reading one replica should take.
    /// Less leaves more room for a burst while replicas start, and costs more.
    142 per_replica "per_replica" Positive in TOTAL | CONCURRENCY | FORECAST | KNATIVE;
    /// How one number for each replica becomes one: `mean` (default), `max`, `min`, `sum` or a percentile like `p95`.
    /// A high percentile sees one hot replica that a mean hides, and adds replicas that may not relieve it.
    143 across "across" Text in TARGET | STEP;
    /// `up`: the rule proposes only to grow, and its absence does not block shrinking.
    /// This suits a metric such as memory, which does not fall when replicas are added.
    144 only "only" Choice("up") in TARGET | TOTAL | QUEUE | AUTO | SLO | HPA | STEP | CONCURRENCY;
    /// The share of the distance to the need that one reading moves the count. Default 1.
    /// A lower gain steadies a metric that is not proportional to load, and takes more steps to arrive.
    145 gain "gain" Share in TARGET;
    /// The largest multiple of the fleet that one reading may ask for.
    /// A lower one bounds the harm of a wild reading, and takes more steps to meet a real burst.
    146 max_factor "max_factor" Positive in TARGET;
    /// There is work when the reading is above this. Default 0; for `target`, half of one replica's load; for `step` on
    /// a per-replica metric, the threshold for shrinking.
    /// A higher threshold keeps stray work from waking the workload, and leaves that work waiting.
    147 activation "activation" Amount in TARGET | TOTAL | QUEUE | STEP | CONCURRENCY | FORECAST | HPA;
    /// The reading at which one replica is full, for admission. Default: none for `target`, else `per_replica`.
    /// A lower one sheds sooner, and keeps what is admitted faster.
    148 limit "limit" Positive in TARGET | TOTAL | CONCURRENCY | KNATIVE;

    /// Begins a rule that serves arrivals and drains a backlog.
    3 queue "queue" Rule(QUEUE) in TOP;
    /// The metric for arrivals a second, shed ones included.
    160 rate "rate" Metric in QUEUE | AUTO | SLO | CONCURRENCY;
    /// The metric for work that is waiting.
    161 backlog "backlog" Metric in QUEUE | AUTO | CONCURRENCY;
    /// The work that one replica serves in a second.
    /// Too high a figure leaves the fleet short, and too low a figure leaves it idle.
    162 capacity "capacity" Positive in QUEUE | AUTO;
    /// The time in which to clear the backlog. Default for `concurrency`: the start-up time.
    /// A shorter time answers a backlog sooner, and with more replicas.
    163 drain "drain" Millis in QUEUE | CONCURRENCY;
    /// The metric for work finished a second. With `backlog`, it can take the place of `rate`.
    /// For `slo`, it is the requests that succeeded, however late.
    164 served "served" Metric in QUEUE | AUTO | SLO;
    /// What growth that does not raise throughput leads to: `stop` (default) or only an `alert`.
    /// Stopping spares a saturated dependency; only alerting never withholds replicas that might help.
    165 futile "futile" Choice("stop|alert") in QUEUE;

    /// Begins a rule that learns the fewest replicas that keep within a loss budget.
    4 auto "auto" Rule(AUTO) in TOP;
    /// How long work may wait before it counts as lost.
    /// A longer wait lets the queue absorb bursts, so fewer spare replicas are needed.
    180 max_wait "max_wait" Millis in AUTO;
    /// The share of work that may be lost.
    /// A smaller share needs more spare replicas.
    181 loss "loss" Share in AUTO;

    /// Begins a rule that keeps slow requests within a budget, and learns what a replica can serve.
    12 slo "slo" Rule(SLO) in TOP;
    /// The metric for requests a second that missed the objective, failed or were shed. Required.
    190 slow "slow" Metric in SLO;
    /// The metric for a replica's mean utilization, such as of its CPU, as a share. Required without `in_flight`.
    191 slo_utilization "utilization" Metric in SLO;
    /// The metric for the whole fleet's requests in flight, waiting ones included. Required without `utilization`.
    192 in_flight "in_flight" Metric in SLO;
    /// The share of requests that may be slow. Required. A smaller one costs more replicas.
    193 budget "budget" Share in SLO;

    /// Begins a rule that is one metric of a Kubernetes HPA.
    5 hpa "hpa" Rule(HPA) in TOP;
    /// The metric's `type` in the manifest.
    200 hpa_source "source" Choice("Resource|ContainerResource|Pods|Object|External") in HPA;
    /// Whether the resource is CPU, which leaves out warming pods. Default: whether `metric` is `cpu`.
    201 hpa_cpu "cpu" Flag in HPA;
    /// The target's `averageUtilization`, in percent.
    202 hpa_utilization "utilization" Count in HPA;
    /// The target's `averageValue`, in thousandths.
    203 hpa_average_milli "average_milli" Positive in HPA;
    /// The target's `value`, in thousandths.
    204 hpa_value_milli "value_milli" Positive in HPA;

    /// Begins a rule that adjusts the count when a metric enters a band.
    6 step "step" Rule(STEP) in TOP;
    /// How many of the latest readings must be above the threshold for growing. Default: `up.of`, or 1.
    /// More readings ignore brief spikes, and answer a real rise later.
    220 step_up_confirm "up.confirm" Count in STEP;
    /// Among how many readings, up to 32. Default: `up.confirm`.
    221 step_up_of "up.of" Count in STEP;
    /// The bands that grow the fleet. At least one is required.
    222 step_up_band "up.bands" Item(BAND) in STEP;
    /// How many of the latest readings must be below the threshold for shrinking. Default: `down.of`, or 1.
    /// More readings ignore brief lulls, and keep idle replicas for longer.
    223 step_down_confirm "down.confirm" Count in STEP;
    /// Among how many readings, up to 32. Default: `down.confirm`.
    224 step_down_of "down.of" Count in STEP;
    /// The bands that shrink the fleet.
    225 step_down_band "down.bands" Item(BAND) in STEP;
    /// A band's lower end. Required for growing; for shrinking, the default is where the next band begins.
    230 band_above "above" Amount in BAND;
    /// A band's upper end. Required for shrinking; for growing, the default is where the next band begins.
    231 band_below "below" Amount in BAND;
    /// The replicas that a band adds or removes.
    232 band_replicas "replicas" Count in BAND;
    /// The percentage of the fleet that a band adds or removes.
    233 band_percent "percent" Positive in BAND;
    /// The count that a band grows or shrinks the fleet to.
    234 band_exactly "exactly" Count in BAND;

    /// Begins a rule that sizes for the requests in flight: a `metric`, or a `rate` times a duration.
    7 concurrency "concurrency" Rule(CONCURRENCY) in TOP;
    /// The time that the load is averaged over. Default 60 s.
    /// A longer window gives a steadier count, and follows a change more slowly.
    260 stable_window "window" Millis in CONCURRENCY | KNATIVE;
    /// The shorter time that bursts are averaged over. Default: a tenth of `window`.
    /// A shorter one sees a burst sooner, and takes more noise for one.
    261 panic_window "panic.window" Millis in CONCURRENCY | KNATIVE;
    /// The rule panics when the short average needs this multiple of the ready replicas. Default 2.
    /// A lower one answers smaller bursts at once, and holds the fleet up more often.
    262 panic_threshold "panic.threshold" Positive in CONCURRENCY | KNATIVE;
    /// How long a request takes, where there is no `latency` or it is missing.
    263 concurrency_duration "duration" Millis in CONCURRENCY;
    /// The metric for the mean time that a request takes, in seconds, without its wait for a slot.
    264 concurrency_latency "latency" Metric in CONCURRENCY;
    /// The longest that a request can take.
    /// It keeps a hung dependency from asking for more replicas than requests can use.
    265 concurrency_timeout "timeout" Millis in CONCURRENCY;
    /// Keep replicas for this many requests in flight, whatever the load.
    /// They spare that many requests a cold start, and are paid for when idle.
    266 concurrency_provisioned "provisioned" Amount in CONCURRENCY;
    /// The most requests in flight to provide for and to admit.
    /// It protects what is behind the service, and sheds the rest.
    267 concurrency_cap "cap" Amount in CONCURRENCY;

    /// Begins a rule that sets a floor, a cap or both during a window of calendar time.
    8 schedule "schedule" Rule(SCHEDULE) in TOP;
    /// When the window opens: five cron fields, or one local time such as `2026-11-27 08:00`.
    300 from "from" Text in SCHEDULE | CRON;
    /// When the window closes, in the same form.
    301 until "until" Text in SCHEDULE | CRON;
    /// The time zone, as a POSIX rule such as `CET-1CEST,M3.5.0,M10.5.0/3`. A policy file may give an IANA name such as
    /// `Europe/Berlin` instead. Default UTC.
    302 zone "zone" Text in SCHEDULE | FORECAST | CRON | AWS_ACTION;
    /// The fewest replicas while the window is open.
    /// Replicas are requested when it opens, so open it one start-up time early.
    303 schedule_min "min" Count in SCHEDULE | AWS_ACTION;
    /// The most replicas while the window is open.
    304 schedule_max "max" Count in SCHEDULE | AWS_ACTION;
    /// The fewest replicas while the window is open, as a multiple of the count when it opened.
    305 schedule_multiple "multiple" Positive in SCHEDULE;

    /// Begins a rule that learns a fleet-wide metric by time of day and week, and has replicas ready for it.
    9 forecast "forecast" Rule(FORECAST) in TOP;
    /// What the forecast is multiplied by. Default 1.2.
    /// A larger one covers a busier day than usual, and costs more on every other.
    340 buffer "buffer" Positive in FORECAST;
    /// How far ahead to provision. Default: the start-up time.
    /// A longer lead covers demand that comes early, and pays for replicas before they are needed.
    341 lead "lead" Millis in FORECAST;
    /// `scale` (default), or `forecast_only` to learn and report without changing the count.
    342 forecast_mode "mode" Choice("scale|forecast_only") in FORECAST;
    /// The confidence below which the rule asks for nothing. Default 0.
    /// A higher one wastes less on erratic demand, and leaves more to the rules that react.
    343 min_confidence "min_confidence" Share in FORECAST;

    /// Whether a zero that the controller did not ask for is a person's pause. Default true.
    /// With false, the controller starts a workload again that someone has stopped.
    400 pausable "pausable" Flag in TOP;

    /// Begins a rule that is the Knative Pod Autoscaler.
    10 knative "knative" Rule(KNATIVE) in TOP;
    /// How the windows are averaged: `linear` (default) or `weighted`.
    410 knative_average "average" Choice("linear|weighted") in KNATIVE;
    /// The largest multiple of the ready replicas to ask for. Default 1000.
    411 knative_up_rate "up_rate" Positive in KNATIVE;
    /// The most to divide the ready replicas by. Default 2.
    412 knative_down_rate "down_rate" Positive in KNATIVE;
    /// The fewest replicas while there is any traffic.
    413 knative_activation_scale "activation_scale" Count in KNATIVE;
    /// The fewest replicas until that many have once been ready.
    414 knative_initial_scale "initial_scale" Count in KNATIVE;
    /// The burst that should fit without the activator, or -1 to keep it in the path. Default 211.
    415 knative_burst_capacity "burst_capacity" Signed in KNATIVE;
    /// How long a revision may take to start. Default 10 minutes.
    416 knative_progress_deadline "progress_deadline" Millis in KNATIVE;
    /// How long the activator must have been in the path before the last pod goes. Default 0.
    417 knative_grace "grace" Millis in KNATIVE;
    /// How long the last pod stays once the revision is inactive. Default 0.
    418 knative_retention "retention" Millis in KNATIVE;

    /// Follow KEDA, which polls this often, in going to the idle level and leaving it.
    430 keda_polling "keda.polling" Millis in TOP;
    /// How often KEDA's HPA acts. Default: at every step.
    431 keda_sync "keda.sync" Millis in TOP;
    /// How long a workload that has never been active keeps its replicas. Default 0.
    432 keda_initial_cooldown "keda.initial_cooldown" Millis in TOP;
    /// Keep the current count.
    433 keda_paused "keda.paused" Flag in TOP;
    /// Go to this count and keep it.
    434 keda_paused_replicas "keda.paused_replicas" Count in TOP;
    /// Never go to the idle level.
    435 keda_paused_scale_in "keda.paused_scale_in" Flag in TOP;
    /// Never leave the idle level.
    436 keda_paused_scale_out "keda.paused_scale_out" Flag in TOP;
    /// Be active whatever the triggers read.
    437 keda_force_activation "keda.force_activation" Flag in TOP;
    /// The partitions by which KEDA caps a trigger's metric.
    450 keda_partitions "partitions" Count in HPA;
    /// Round a trigger's count up to a divisor of `partitions`.
    451 keda_even "even" Flag in HPA;
    /// Begins a rule that is KEDA's cron trigger.
    11 cron "cron" Rule(CRON) in TOP;
    /// The count that the trigger's metric asks for while its window is open.
    460 cron_replicas "replicas" Count in CRON;

    /// Follow EC2 Auto Scaling or Application Auto Scaling in choosing among rules, in waiting and at zero.
    500 aws_service "aws.service" Choice("ec2|application") in TOP;
    /// With `aws.service`, a forecast lifts the maximum for good, to its own count and this share more.
    501 aws_max_buffer "max_buffer" Amount in FORECAST;

    /// Begins a rule that is an AWS simple or step scaling policy, with its alarm.
    20 aws_step "aws_step" Rule(AWS_STEP) in TOP;
    /// Begins a rule that models an AWS target tracking policy.
    21 aws_tracking "aws_tracking" Rule(AWS_TRACKING) in TOP;
    /// How a period's readings become a datapoint: `average` (default), `minimum`, `maximum` or `sum`.
    510 aws_statistic "statistic" Choice("average|minimum|maximum|sum") in AWS_ALARMS;
    /// The time that one datapoint covers. Default 60 s.
    511 aws_period "period" Millis in AWS_ALARMS;
    /// The alarm's `EvaluationPeriods`. Default 1.
    512 aws_periods "periods" Count in AWS_STEP;
    /// The alarm's `DatapointsToAlarm`. Default: `periods`.
    513 aws_datapoints "datapoints" Count in AWS_STEP;
    /// A datapoint breaches when it is `above`, `at_least`, `below` or `at_most` the threshold. Required.
    514 aws_comparison "comparison" Choice("above|at_least|below|at_most") in AWS_STEP;
    /// The alarm's threshold. Required.
    515 aws_threshold "threshold" Signed in AWS_STEP;
    /// What a gap counts as: `missing` (default), `ignore`, `breaching` or `not_breaching`.
    516 aws_missing "missing" Choice("missing|ignore|breaching|not_breaching") in AWS_STEP;
    /// The alarm's state that invokes the policy: `alarm` (default), `ok` or `insufficient_data`.
    517 aws_when "when" Choice("alarm|ok|insufficient_data") in AWS_STEP;
    /// Whether the policy is EC2's simple scaling, which has one step without bounds.
    520 aws_simple "simple" Flag in AWS_STEP;
    /// How the alarm's datapoints become the number that picks a step: `average` (default), `minimum` or `maximum`.
    521 aws_aggregation "aggregation" Choice("average|minimum|maximum") in AWS_STEP;
    /// What a step's `by` is: a `change` in replicas (default), an `exact` count, or a `percent` change.
    522 aws_adjustment "adjustment" Choice("change|exact|percent") in AWS_STEP;
    /// The fewest replicas that a percentage moves.
    523 aws_min_magnitude "min_magnitude" Count in AWS_STEP;
    /// The policy's cooldown, except in EC2's step scaling and target tracking, which use `warmup`. Default 5 minutes.
    524 aws_cooldown "cooldown" Millis in AWS_ALARMS;
    /// The cooldown after scaling in. Default: `cooldown`.
    525 aws_in_cooldown "in_cooldown" Millis in AWS_TRACKING;
    /// Whether the policy may scale in. Default true.
    526 aws_scale_in "scale_in" Flag in AWS_TRACKING;
    /// The policy's steps.
    530 aws_steps "steps" Item(AWS_ADJUSTMENT) in AWS_STEP;
    /// Where a step begins, as an offset from the threshold. Default: no bound.
    531 aws_lower "lower" Signed in AWS_ADJUSTMENT;
    /// Where a step ends, as an offset from the threshold. Default: no bound.
    532 aws_upper "upper" Signed in AWS_ADJUSTMENT;
    /// A step's adjustment. Required.
    533 aws_by "by" Signed in AWS_ADJUSTMENT;

    /// Begins a rule that holds a group's AWS scheduled actions.
    22 aws_schedule "aws_schedule" Rule(AWS_SCHEDULE) in TOP;
    /// The scheduled actions.
    540 aws_actions "actions" Item(AWS_ACTION) in AWS_SCHEDULE;
    /// When an action fires: cron fields in the service's dialect, or one local time.
    541 aws_cron "cron" Text in AWS_ACTION;
    /// The time between firings, from `start` or else from the first step.
    542 aws_every "every" Millis in AWS_ACTION;
    /// The UTC time of an action's first firing, such as `2026-11-27 08:00`.
    543 aws_start "start" Text in AWS_ACTION;
    /// The UTC time after which an action no longer fires.
    544 aws_end "end" Text in AWS_ACTION;
    /// The count that an action sets.
    545 aws_desired "desired" Count in AWS_ACTION;
}
