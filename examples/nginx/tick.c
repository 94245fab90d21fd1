/* Each worker's timer. It keeps the slots in order and, in worker 0, steps the controller. */
#include "zone.h"

static ngx_flag_t has_died(ngx_pid_t owner) {
    return kill(owner, 0) == -1 && ngx_errno == NGX_ESRCH;
}

/* Frees the slots of workers that have gone, and takes one if this worker has none. */
void tick_tend_slots(zone_t *zone) {
    shared_t *shared = zone->shared;
    for (uint32_t slot = 0; slot < shared->slots; slot++) {
        ngx_pid_t owner = shared->owners[slot];
        if (owner && slot != zone->slot && (owner == ngx_pid || has_died(owner))) {
            uint32_t abandoned = 0;
            if (zone->obeys)
                trimtab_proxy_reclaim(shared->proxy, slot, steady_us());
            else
                trimtab_meter_reclaim(shared->meter, slot, steady_us(), &abandoned);
            shared->status.abandoned += abandoned;
            shared->owners[slot] = 0;
        }
        if (zone->slot == NO_SLOT && shared->owners[slot] == 0) {
            shared->owners[slot] = ngx_pid;
            zone->slot = slot;
        }
    }
    if (zone->slot == NO_SLOT) {
        shared->unmetered_ms = steady_ms();
        ngx_log_error(NGX_LOG_ERR, zone->timer.log, 0,
                      "trimtab zone \"%V\": old workers hold every slot, so this one is not metering; "
                      "set worker_shutdown_timeout",
                      &zone->name);
    }
}

/* Brings this worker's controller up to the latest step, whoever made it. */
static void catch_up(zone_t *zone, int64_t now_ms) {
    shared_t *shared = zone->shared;
    const snapshot_t *latest = &shared->snapshots[shared->saves & 1];
    trimtab_message why;
    if (zone->restored && zone->saves == shared->saves)
        return;
    if (shared->saves == 0)
        state_load(zone, now_ms);
    else if (trimtab_restore(zone->controller, latest->bytes, latest->length, 0, TRIMTAB_SAME_CLOCK, &why))
        ngx_log_error(NGX_LOG_ALERT, zone->timer.log, 0, "trimtab zone \"%V\": %s", &zone->name, why.text);
    zone->restored = 1;
    zone->saves = shared->saves;
    zone->log_continues = 0;
}

static void share_snapshot(zone_t *zone) {
    snapshot_t *spare = &zone->shared->snapshots[~zone->shared->saves & 1];
    if (trimtab_snapshot(zone->controller, spare->bytes, sizeof spare->bytes, &spare->length) == TRIMTAB_OK)
        zone->saves = ngx_atomic_fetch_add(&zone->shared->saves, 1) + 1;
}

/* When a client that is shed should come back: once the new replicas are due, and not before the next decision. */
static int64_t retry_time(const zone_t *zone, int64_t now_ms) {
    const status_t *status = &zone->shared->status;
    int64_t requested_ms = status->decision.desired > status->fleet.replicas ? now_ms : status->fleet.grew_ms;
    int64_t startup_ms = status->decision.startup_ms ? status->decision.startup_ms : zone->outline.startup_ms;
    return ngx_max(requested_ms + startup_ms, now_ms + zone->outline.interval_ms);
}

static ngx_flag_t decide(zone_t *zone, int64_t now_ms) {
    shared_t *shared = zone->shared;
    status_t *status = &shared->status;
    trimtab_reading readings[MOST_METRICS];
    trimtab_observation seen = TRIMTAB_OBSERVATION_INIT;
    trimtab_decision decision = TRIMTAB_DECISION_INIT;
    trimtab_message why;

    policy_read_metrics(zone, now_ms, readings);
    seen.t_ms = now_ms;
    seen.replicas = status->fleet.replicas;
    seen.ready = status->fleet.ready;
    seen.readings = readings;
    seen.reading_count = zone->outline.metrics;
    seen.flags = TRIMTAB_HAS_UNIX_MS | TRIMTAB_HAS_ADMITTED;
    seen.unix_ms = calendar_ms();
    seen.admitted = 1 - (double)status->traffic.rejected / ngx_max(status->traffic.arrived, 1);

    catch_up(zone, now_ms);
    log_before_step(zone);
    if (trimtab_step(zone->controller, &seen, &decision, &why)) {
        ngx_log_error(NGX_LOG_ALERT, zone->timer.log, 0, "trimtab zone \"%V\": %s", &zone->name, why.text);
        return 0;
    }
    share_snapshot(zone);
    status->file_errors += log_after_step(zone, &seen) != NGX_OK;

    status->decision = decision;
    status->decided_ms = now_ms;
    status->decisions++;
    status->deciding = 1;
    trimtab_explain(zone->controller, status->explanation, sizeof status->explanation, NULL);
    shared->retry_ms = retry_time(zone, now_ms);
    trimtab_meter_publish(shared->meter, decision.admit, decision.concurrency_limit);
    return 1;
}

/* With no backend ready nginx fails requests at once, where another proxy would hold them. So that they show in flight,
 * one request of each tick is taken to be waiting still, until backends have been requested for them. */
static void count_waiting(fleet_t *fleet, const trimtab_traffic *traffic) {
    if (fleet->ready || traffic->arrived == 0)
        fleet->waiting = 0;
    else if (fleet->replicas == 0 || fleet->waiting == 0)
        fleet->waiting++;
}

/* Counts that may no longer be true must neither shed requests nor teach the controller. */
static void fail_open(zone_t *zone) {
    status_t *status = &zone->shared->status;
    if (status->deciding)
        ngx_log_error(NGX_LOG_ERR, zone->timer.log, 0,
                      "trimtab zone \"%V\" has had no report of its fleet for %L ms: it admits everything and "
                      "decides nothing until the next",
                      &zone->name, zone->report_timeout_ms);
    status->deciding = 0;
    trimtab_meter_publish(zone->shared->meter, 1, TRIMTAB_NONE);
}

/* Returns whether it decided. Without a recent report there is no fleet to decide about. */
static ngx_flag_t tick(zone_t *zone) {
    status_t *status = &zone->shared->status;
    trimtab_traffic traffic = TRIMTAB_TRAFFIC_INIT;
    uint64_t now_us = steady_us();
    zone->shared->ticked_ms = now_us / 1000;
    if (trimtab_meter_collect(zone->shared->meter, now_us, &traffic))
        return 0;
    status->traffic = traffic;
    status->arrived += traffic.arrived;
    status->served += traffic.served;
    status->failed += traffic.failed;
    status->rejected += traffic.rejected;
    count_waiting(&status->fleet, &traffic);
    int64_t now_ms = now_us / 1000, reported_ms = status->fleet.reported_ms;
    if (reported_ms && now_ms - reported_ms <= zone->report_timeout_ms)
        return decide(zone, now_ms);
    fail_open(zone);
    return 0;
}

static void on_timer(ngx_event_t *timer) {
    zone_t *zone = timer->data;
    shared_t *shared = zone->shared;
    int64_t interval_ms = zone->outline.interval_ms;
    if (ngx_exiting)
        return;

    ngx_shmtx_lock(zone->mutex);
    /* For a moment after a reload there are two workers 0, and the newer has the policy that counts. */
    shared->generation = ngx_max(shared->generation, zone->generation);
    ngx_flag_t ticks = ngx_worker == 0 && !zone->obeys && shared->generation == zone->generation;
    tick_tend_slots(zone);
    ngx_flag_t decided = ticks && steady_ms() >= shared->ticked_ms + interval_ms && tick(zone);
    int64_t due_ms = (ticks ? shared->ticked_ms : steady_ms()) + interval_ms;
    ngx_shmtx_unlock(zone->mutex);

    if (decided && state_save(zone) != NGX_OK) {
        ngx_shmtx_lock(zone->mutex);
        shared->status.file_errors++;
        ngx_shmtx_unlock(zone->mutex);
    }
    if (ticks || zone->slot == NO_SLOT) {
        ngx_time_update();
        int64_t wait_ms = due_ms - steady_ms();
        ngx_add_timer(timer, ngx_max(wait_ms, 1));
    }
}

ngx_int_t tick_start(zone_t *zone, ngx_cycle_t *cycle) {
    zone->slot = NO_SLOT;
    zone->timer = (ngx_event_t){.handler = on_timer, .data = zone, .log = cycle->log, .cancelable = 1};
    if (ngx_worker == 0 && !zone->obeys) {
        zone->scratch = ngx_pnalloc(cycle->pool, MOST_STORED_BYTES);
        zone->saving.bytes = ngx_pnalloc(cycle->pool, MOST_STORED_BYTES);
        if (zone->scratch == NULL || zone->saving.bytes == NULL)
            return NGX_ERROR;
    }
    on_timer(&zone->timer);
    return NGX_OK;
}
