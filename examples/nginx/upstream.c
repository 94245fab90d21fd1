/* What nginx's upstream machinery (src/http/ngx_http_upstream.c) shows: where a location passes to, and a cache miss.
 */
#include "zone.h"

typedef struct {
    const ngx_http_upstream_srv_conf_t *upstream;
    ngx_http_upstream_init_peer_pt init;
} balancer_t;

/* Gives the zone whose upstream the block being merged passes to, and says if it has `proxy_cache` or the like. Those
 * modules' settings are private, but each holds an ngx_http_upstream_conf_t, and the offset of one of its directives
 * says where. */
zone_t *upstream_survey(ngx_conf_t *cf, ngx_flag_t *caches) {
    static const char *const known[] = {"proxy", "fastcgi", "scgi", "uwsgi", "grpc"};
    zone_t *zone = NULL;
    for (ngx_module_t **module = cf->cycle->modules; *module; module++) {
        const ngx_command_t *command = (*module)->type == NGX_HTTP_MODULE ? (*module)->commands : NULL;
        for (; command && command->name.len; command++) {
            for (size_t index = 0; index < sizeof known / sizeof *known; index++) {
                ngx_str_t name = command->name;
                if (!take_prefix(&name, known[index]) || !text_is(name, "_connect_timeout"))
                    continue;
                u_char *settings = ngx_http_conf_get_module_loc_conf(cf, (**module));
                const ngx_http_upstream_conf_t *passing =
                    (void *)(settings + command->offset - offsetof(ngx_http_upstream_conf_t, connect_timeout));
                zone = zone ? zone : route_zone(cf, passing->upstream);
#if (NGX_HTTP_CACHE)
                *caches |= passing->cache > 0;
#endif
            }
        }
    }
    return zone;
}

/* nginx answers a balancer's error with 500, unless the upstream request is already finalized. */
static void finalize_upstream(ngx_http_request_t *r, ngx_int_t status) {
    *r->upstream->cleanup = NULL;
    r->upstream->cleanup = NULL;
#if (NGX_HTTP_CACHE)
    if (r->cache)
        ngx_http_file_cache_free(r->cache, NULL);
#endif
    r->read_event_handler = ngx_http_block_reading;
    /* nginx closes a connection whose body it has not read to the end, so the answer must say so. */
    if (r->reading_body)
        r->keepalive = 0;
    /* For the caller, which finalizes the request once more. */
    r->main->count++;
    ngx_http_finalize_request(r, status);
}

static ngx_int_t init_peer(ngx_http_request_t *r, ngx_http_upstream_srv_conf_t *upstream) {
    const module_t *module = ngx_http_get_module_main_conf(r, ngx_http_trimtab_module);
    const balancer_t *balancers = module->balancers.elts;
    ngx_int_t verdict = request_missed_cache(r);
    if (verdict != NGX_OK) {
        finalize_upstream(r, verdict);
        return NGX_ERROR;
    }
    for (ngx_uint_t index = 0; index < module->balancers.nelts; index++) {
        if (balancers[index].upstream == upstream)
            return balancers[index].init(r, upstream);
    }
    return NGX_ERROR;
}

/* The balancer is the first thing that a module can reach after the cache has been looked in. */
ngx_int_t upstream_watch_misses(ngx_conf_t *cf, module_t *module) {
    const ngx_http_upstream_main_conf_t *all = ngx_http_conf_get_module_main_conf(cf, ngx_http_upstream_module);
    ngx_http_upstream_srv_conf_t **upstreams = all->upstreams.elts;
    if (ngx_array_init(&module->balancers, cf->pool, all->upstreams.nelts + 1, sizeof(balancer_t)) != NGX_OK)
        return NGX_ERROR;
    for (ngx_uint_t index = 0; index < all->upstreams.nelts; index++) {
        balancer_t *balancer = ngx_array_push(&module->balancers);
        if (balancer == NULL)
            return NGX_ERROR;
        *balancer = (balancer_t){upstreams[index], upstreams[index]->peer.init};
        upstreams[index]->peer.init = init_peer;
    }
    return NGX_OK;
}
