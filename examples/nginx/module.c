/* The directives, and the shared memory that they set up. */
#include "zone.h"

#include <sys/random.h>

/* The same for every policy, since nginx keeps a zone through a reload only if its size stays. Pages that are never
 * touched cost nothing. */
#define ZONE_BYTES (4 * 1024 * 1024)
#define OBEYING_ZONE_BYTES (16 * 1024 * 1024)

/* Room for orders that name every worker. */
#define MOST_ORDER_BYTES (256 * 1024)

/* Old workers keep their slots until their last requests end. */
#define SLOTS_A_WORKER 8
#define FEWEST_SLOTS 64

/* By default a report stands for this many intervals, which is when a reading goes stale too, and for long enough that
 * an actuator can be restarted. */
#define REPORT_INTERVALS 4
#define SHORTEST_REPORT_TIMEOUT_MS 15000

static ngx_int_t create_shared(zone_t *zone, ngx_slab_pool_t *pool, uint32_t workers) {
    uint32_t slots = ngx_min(ngx_max(SLOTS_A_WORKER * workers, FEWEST_SLOTS), MOST_SLOTS);
    size_t bytes = zone->obeys ? TRIMTAB_PROXY_BYTES(slots, TRIMTAB_PROXY_WORKERS) : TRIMTAB_METER_BYTES(slots);
    trimtab_traffic nothing = TRIMTAB_TRAFFIC_INIT;
    uint64_t id;
    shared_t *shared = zone->shared = ngx_slab_alloc(pool, sizeof *shared);
    void *memory = ngx_slab_alloc(pool, bytes);
    if (shared == NULL)
        return NGX_ERROR;
    ngx_memzero(shared, offsetof(shared_t, snapshots));
    shared->slots = slots;
    shared->ticked_ms = steady_ms();
    if (zone->obeys)
        return getentropy(&id, sizeof id) ||
                       trimtab_proxy_init(memory, bytes, slots, TRIMTAB_PROXY_WORKERS, id, &shared->proxy)
                   ? NGX_ERROR
                   : NGX_OK;
    if (trimtab_meter_init(memory, bytes, slots, &shared->meter))
        return NGX_ERROR;
    trimtab_meter_collect(shared->meter, steady_us(), &nothing);
    return NGX_OK;
}

/* A reload can still fail after this, so it changes nothing that the running workers use. */
static ngx_int_t init_zone(ngx_shm_zone_t *shm, void *data) {
    zone_t *zone = shm->data, *old = data;
    ngx_slab_pool_t *pool = (ngx_slab_pool_t *)shm->shm.addr;
    ngx_core_conf_t *core = (ngx_core_conf_t *)ngx_get_conf(zone->cycle->conf_ctx, ngx_core_module);
    zone->mutex = &pool->mutex;
    if (old == NULL)
        return create_shared(zone, pool, core->worker_processes);
    if (core->worker_processes > (ngx_int_t)old->shared->slots / 2) {
        ngx_log_error(NGX_LOG_EMERG, shm->shm.log, 0, "trimtab zone \"%V\" needs a restart for more than %uD workers",
                      &zone->name, old->shared->slots / 2);
        return NGX_ERROR;
    }
    zone->shared = old->shared;
    zone->generation = old->generation + 1;
    return NGX_OK;
}

static char *refuse(ngx_conf_t *cf, const char *problem, ngx_str_t *value) {
    ngx_conf_log_error(NGX_LOG_EMERG, cf, 0, "trimtab: \"%V\" %s", value, problem);
    return NGX_CONF_ERROR;
}

static ngx_flag_t shares_a_file(const zone_t *zone, const zone_t *other) {
    ngx_flag_t state =
        zone->state_path.len && other->state_path.len && ngx_strcmp(zone->state_path.data, other->state_path.data) == 0;
    return state || (zone->log_file && zone->log_file == other->log_file);
}

static char *load_token(ngx_conf_t *cf, zone_t *zone, ngx_str_t path) {
    u_char *bytes = ngx_pnalloc(cf->temp_pool, MOST_STORED_BYTES);
    ssize_t length =
        bytes && ngx_conf_full_name(cf->cycle, &path, 1) == NGX_OK ? file_read(path.data, bytes, NULL) : -1;
    if (length < 0) {
        ngx_conf_log_error(NGX_LOG_EMERG, cf, ngx_errno, "trimtab: the token \"%V\" cannot be read", &path);
        return NGX_CONF_ERROR;
    }
    ngx_str_t text = {length, bytes};
    take_prefix(&text, "\xef\xbb\xbf");
    while (text.len && isspace(text.data[text.len - 1]))
        text.len--;
    for (; text.len && isspace(*text.data); text.len--)
        text.data++;
    size_t plain = 0;
    while (plain < text.len && text.data[plain] >= ' ' && text.data[plain] <= '~')
        plain++;
    if (text.len == 0 || plain < text.len)
        return refuse(cf, "must hold a token: one line of ASCII", &path);
    zone->token = (ngx_str_t){text.len, ngx_pstrdup(cf->pool, &text)};
    return zone->token.data ? NGX_CONF_OK : NGX_CONF_ERROR;
}

static char *set_obeying(ngx_conf_t *cf, zone_t *zone, ngx_str_t token) {
    if (cf->args->nelts > (token.len ? 3u : 2u))
        return refuse(cf, "needs policy=FILE with state=, log=, report_timeout= or metric=", &zone->name);
    zone->obeys = 1;
    /* How often a worker that has no slot looks for one. */
    zone->outline.interval_ms = 1000;
    if (route_declare(cf, zone) != NGX_OK)
        return NGX_CONF_ERROR;
    return token.len ? load_token(cf, zone, token) : NGX_CONF_OK;
}

static char *share(ngx_conf_t *cf, zone_t *zone) {
    zone->shm =
        ngx_shared_memory_add(cf, &zone->name, zone->obeys ? OBEYING_ZONE_BYTES : ZONE_BYTES, &ngx_http_trimtab_module);
    if (zone->shm == NULL)
        return NGX_CONF_ERROR;
    if (zone->shm->data)
        return refuse(cf, "is already a zone", &zone->name);
    zone->shm->init = init_zone;
    zone->shm->data = zone;
    return NGX_CONF_OK;
}

/* trimtab_zone NAME [token_file=FILE]
 * trimtab_zone NAME policy=FILE [state=FILE] [log=FILE] [report_timeout=TIME] [metric=NAME:SOURCE]... */
static char *set_zone(ngx_conf_t *cf, ngx_command_t *command, void *conf) {
    static const char name_characters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";
    ngx_array_t *zones = &((module_t *)conf)->zones, *mappings = ngx_array_create(cf->temp_pool, 4, sizeof(ngx_str_t));
    ngx_str_t *words = cf->args->elts, policy = ngx_null_string, token = ngx_null_string;
    zone_t *zone = ngx_pcalloc(cf->pool, sizeof *zone), **listed = ngx_array_push(zones);
    if (mappings == NULL || zone == NULL || listed == NULL)
        return NGX_CONF_ERROR;
    *listed = zone;
    zone->name = words[1];
    zone->cycle = cf->cycle;
    /* The name goes into JSON and Prometheus labels as it is. */
    if (zone->name.len == 0 || zone->name.len > 64 || strspn((char *)zone->name.data, name_characters) < zone->name.len)
        return refuse(cf, "is not a zone name: use up to 64 letters, digits, \"_\", \".\" and \"-\"", &zone->name);

    for (ngx_uint_t index = 2; index < cf->args->nelts; index++) {
        ngx_str_t value = words[index], *mapping;
        if (policy.len == 0 && take_prefix(&value, "policy=") && value.len) {
            policy = value;
        } else if (token.len == 0 && take_prefix(&value, "token_file=") && value.len) {
            token = value;
        } else if (zone->state_path.len == 0 && take_prefix(&value, "state=") && value.len) {
            zone->state_path = value;
            if (ngx_conf_full_name(cf->cycle, &zone->state_path, 0) != NGX_OK)
                return NGX_CONF_ERROR;
        } else if (zone->log_file == NULL && take_prefix(&value, "log=") && value.len) {
            /* nginx opens it, and reopens it on `nginx -s reopen`. */
            if ((zone->log_file = ngx_conf_open_file(cf->cycle, &value)) == NULL)
                return NGX_CONF_ERROR;
        } else if (zone->report_timeout_ms == 0 && take_prefix(&value, "report_timeout=")) {
            if ((zone->report_timeout_ms = ngx_parse_time(&value, 0)) <= 0)
                return refuse(cf, "is not a time above 0, such as 30s", &words[index]);
        } else if (take_prefix(&value, "metric=") && (mapping = ngx_array_push(mappings))) {
            *mapping = value;
        } else {
            return refuse(cf,
                          "is unknown, empty or repeated: expected token_file=, policy=, state=, log=, report_timeout= "
                          "or metric=",
                          &words[index]);
        }
    }
    if (policy.len == 0)
        return set_obeying(cf, zone, token) == NGX_CONF_OK ? share(cf, zone) : NGX_CONF_ERROR;
    if (token.len)
        return refuse(cf, "has a policy, so it obeys no daemon and takes no token_file=", &zone->name);
    if (ngx_conf_full_name(cf->cycle, &policy, 1) != NGX_OK || policy_load(cf, zone, policy, mappings) != NGX_OK)
        return NGX_CONF_ERROR;
    if (zone->report_timeout_ms == 0)
        zone->report_timeout_ms =
            ngx_max(REPORT_INTERVALS * (int64_t)zone->outline.interval_ms, SHORTEST_REPORT_TIMEOUT_MS);
    for (zone_t **other = zones->elts; other < listed; other++) {
        if (shares_a_file(zone, *other))
            return refuse(cf, "already uses this state file or log", &(*other)->name);
    }
    return share(cf, zone);
}

static char *use_zone(ngx_conf_t *cf, ngx_shm_zone_t **shm) {
    ngx_str_t *words = cf->args->elts;
    *shm = ngx_shared_memory_add(cf, &words[1], 0, &ngx_http_trimtab_module);
    return *shm ? NGX_CONF_OK : NGX_CONF_ERROR;
}

/* trimtab ZONE [shed=off] | off */
static char *set_metered(ngx_conf_t *cf, ngx_command_t *command, void *conf) {
    location_t *location = conf;
    ngx_str_t *words = cf->args->elts;
    if (location->declared != NGX_CONF_UNSET_PTR)
        return "is duplicate";
    location->declared = NULL;
    location->shed = cf->args->nelts == 2 || text_is(words[2], "shed=on");
    if (!location->shed && !text_is(words[2], "shed=off"))
        return refuse(cf, "is unknown: expected shed=on or shed=off", &words[2]);
    return text_is(words[1], "off") ? NGX_CONF_OK : use_zone(cf, &location->declared);
}

/* trimtab_status ZONE [json | prometheus], trimtab_report ZONE [from=any] and trimtab_sync ZONE */
static char *set_served(ngx_conf_t *cf, location_t *location, ngx_http_handler_pt handler) {
    ngx_http_core_loc_conf_t *core = ngx_http_conf_get_module_loc_conf(cf, ngx_http_core_module);
    if (location->served)
        return "needs a location of its own";
    core->handler = handler;
    return use_zone(cf, &location->served);
}

static char *set_status(ngx_conf_t *cf, ngx_command_t *command, void *conf) {
    location_t *location = conf;
    ngx_str_t *words = cf->args->elts;
    location->prometheus = cf->args->nelts == 3 && !text_is(words[2], "json");
    if (location->prometheus && !text_is(words[2], "prometheus"))
        return refuse(cf, "is unknown: expected json or prometheus", &words[2]);
    return set_served(cf, conf, status_handler);
}

static char *set_report(ngx_conf_t *cf, ngx_command_t *command, void *conf) {
    location_t *location = conf;
    ngx_str_t *words = cf->args->elts;
    location->trusts_any = cf->args->nelts == 3;
    if (location->trusts_any && !text_is(words[2], "from=any"))
        return refuse(cf, "is unknown: expected from=any", &words[2]);
    return set_served(cf, conf, report_handler);
}

static char *set_sync(ngx_conf_t *cf, ngx_command_t *command, void *conf) {
    ngx_http_core_loc_conf_t *core = ngx_http_conf_get_module_loc_conf(cf, ngx_http_core_module);
    core->client_max_body_size = core->client_body_buffer_size = MOST_ORDER_BYTES;
    ((location_t *)conf)->syncs = 1;
    return set_served(cf, conf, sync_handler);
}

static void *create_module(ngx_conf_t *cf) {
    module_t *module = ngx_pcalloc(cf->pool, sizeof *module);
    return module && ngx_array_init(&module->zones, cf->pool, 2, sizeof(zone_t *)) == NGX_OK ? module : NULL;
}

static void *create_location(ngx_conf_t *cf) {
    location_t *location = ngx_pcalloc(cf->pool, sizeof *location);
    if (location)
        location->declared = NGX_CONF_UNSET_PTR;
    return location;
}

static char *merge_location(ngx_conf_t *cf, void *parent, void *child) {
    location_t *outer = parent, *location = child;
    module_t *module = ngx_http_conf_get_module_main_conf(cf, ngx_http_trimtab_module);
    if (location->served == NULL) {
        /* The blocks of `if` and `limit_except` keep their location's handler. */
        location->served = outer->served;
        location->prometheus = outer->prometheus;
        location->syncs = outer->syncs;
        location->trusts_any = outer->trusts_any;
    } else if (location->declared == NGX_CONF_UNSET_PTR) {
        /* Shedding whoever steers would keep capacity from arriving. */
        location->declared = NULL;
    }
    if (location->declared == NGX_CONF_UNSET_PTR) {
        location->declared = outer->declared;
        location->shed = outer->declared == NGX_CONF_UNSET_PTR || outer->shed;
    }
    ngx_flag_t caches = 0;
    const zone_t *passed_to = module->zones.nelts ? upstream_survey(cf, &caches) : NULL;
    /* What goes to the daemon's workers is their demand, whichever zone is named further out. */
    location->metered = location->declared == NGX_CONF_UNSET_PTR ? NULL : location->declared;
    if (passed_to && location->declared)
        location->metered = passed_to->shm;
    location->flags =
        (passed_to ? route_flags(passed_to) : TRIMTAB_OWN_BACKENDS) | (location->shed ? 0 : TRIMTAB_NEVER_SHED);
    location->cached = location->metered && caches;
    module->cached |= location->cached;
    const ngx_http_core_loc_conf_t *core = ngx_http_conf_get_module_loc_conf(cf, ngx_http_core_module);
    module->has_error_pages |= core->error_pages != NULL;
    ngx_shm_zone_t *used[] = {location->metered, location->served};
    for (size_t index = 0; index < 2; index++) {
        if (used[index] && used[index]->data == NULL)
            return refuse(cf, "is used, but no trimtab_zone declares it", &used[index]->shm.name);
    }
    if (location->served && location->syncs != ((zone_t *)location->served->data)->obeys)
        return refuse(cf,
                      location->syncs ? "has a policy, so it obeys no daemon and takes no trimtab_sync"
                                      : "has no policy, so its status is the daemon's and it takes only trimtab_sync",
                      &location->served->shm.name);
    return NGX_CONF_OK;
}

/* The upstream module's turn has come before this. */
static char *init_module(ngx_conf_t *cf, void *conf) {
    const module_t *module = conf;
    for (ngx_uint_t index = 0; index < module->zones.nelts; index++)
        route_finish(((zone_t **)module->zones.elts)[index]);
    return NGX_CONF_OK;
}

/* The handler that is added last runs first in its phase, so these two enclose the rate limits and access checks. */
static ngx_int_t add_handlers(ngx_conf_t *cf) {
    module_t *module = ngx_http_conf_get_module_main_conf(cf, ngx_http_trimtab_module);
    ngx_http_core_main_conf_t *core = ngx_http_conf_get_module_main_conf(cf, ngx_http_core_module);
    ngx_http_handler_pt *handler = ngx_array_push(&core->phases[NGX_HTTP_PRECONTENT_PHASE].handlers);
    if (handler == NULL)
        return NGX_ERROR;
    *handler = request_after_checks;
    if (module->has_error_pages) {
        if ((handler = ngx_array_push(&core->phases[NGX_HTTP_PREACCESS_PHASE].handlers)) == NULL)
            return NGX_ERROR;
        *handler = request_before_checks;
    }
    return module->cached ? upstream_watch_misses(cf, module) : NGX_OK;
}

static ngx_int_t init_worker(ngx_cycle_t *cycle) {
    const module_t *module = ngx_http_cycle_get_module_main_conf(cycle, ngx_http_trimtab_module);
    if (module == NULL || (ngx_process != NGX_PROCESS_WORKER && ngx_process != NGX_PROCESS_SINGLE))
        return NGX_OK;
    for (ngx_uint_t index = 0; index < module->zones.nelts; index++) {
        if (tick_start(((zone_t **)module->zones.elts)[index], cycle) != NGX_OK)
            return NGX_ERROR;
    }
    return NGX_OK;
}

static void exit_worker(ngx_cycle_t *cycle) {
    const module_t *module = ngx_http_cycle_get_module_main_conf(cycle, ngx_http_trimtab_module);
    for (ngx_uint_t index = 0; module && index < module->zones.nelts; index++)
        state_await(((zone_t **)module->zones.elts)[index]);
}

#define ANYWHERE (NGX_HTTP_MAIN_CONF | NGX_HTTP_SRV_CONF | NGX_HTTP_LOC_CONF)

static ngx_command_t commands[] = {
    {ngx_string("trimtab_zone"), NGX_HTTP_MAIN_CONF | NGX_CONF_1MORE, set_zone, NGX_HTTP_MAIN_CONF_OFFSET, 0, NULL},
    {ngx_string("trimtab"), ANYWHERE | NGX_CONF_TAKE12, set_metered, NGX_HTTP_LOC_CONF_OFFSET, 0, NULL},
    {ngx_string("trimtab_status"), NGX_HTTP_LOC_CONF | NGX_CONF_TAKE12, set_status, NGX_HTTP_LOC_CONF_OFFSET, 0, NULL},
    {ngx_string("trimtab_report"), NGX_HTTP_LOC_CONF | NGX_CONF_TAKE12, set_report, NGX_HTTP_LOC_CONF_OFFSET, 0, NULL},
    {ngx_string("trimtab_sync"), NGX_HTTP_LOC_CONF | NGX_CONF_TAKE1, set_sync, NGX_HTTP_LOC_CONF_OFFSET, 0, NULL},
    ngx_null_command,
};

static ngx_http_module_t context = {
    .postconfiguration = add_handlers,
    .create_main_conf = create_module,
    .init_main_conf = init_module,
    .create_loc_conf = create_location,
    .merge_loc_conf = merge_location,
};

ngx_module_t ngx_http_trimtab_module = {
    NGX_MODULE_V1,
    .ctx = &context,
    .commands = commands,
    .type = NGX_HTTP_MODULE,
    .init_process = init_worker,
    .exit_process = exit_worker,
};
