/* The upstream that has a zone's name. Its requests go to the daemon's workers, or to its own servers if there are
 * none. */
#include "zone.h"

/* A worker's, as last seen. Writing one out costs as much as all the rest. */
struct address_s {
    uint8_t ip[16];
    uint16_t port;
    union {
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } socket;
    socklen_t length;
    ngx_str_t name;
    u_char text[NGX_INET6_ADDRSTRLEN + sizeof "[]:65535"];
};

static zone_t *zone_of(const module_t *module, const ngx_http_upstream_srv_conf_t *upstream) {
    for (zone_t **zone = module->zones.elts, **end = zone + module->zones.nelts; zone < end; zone++) {
        if ((*zone)->upstream == upstream)
            return *zone;
    }
    return NULL;
}

static __attribute__((cold, noinline)) void set_address(struct address_s *address, const trimtab_request *to) {
    ngx_memcpy(address->ip, to->ip, sizeof to->ip);
    address->port = to->port;
    if (to->is_ipv6) {
        address->socket.v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(to->port)};
        ngx_memcpy(&address->socket.v6.sin6_addr, to->ip, 16);
    } else {
        address->socket.v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(to->port)};
        ngx_memcpy(&address->socket.v4.sin_addr, to->ip, 4);
    }
    address->length = to->is_ipv6 ? sizeof address->socket.v6 : sizeof address->socket.v4;
    address->name.data = address->text;
    address->name.len =
        ngx_sock_ntop((struct sockaddr *)&address->socket, address->length, address->text, sizeof address->text, 1);
}

static ngx_int_t get_peer(ngx_peer_connection_t *pc, void *data) {
    visit_t *visit = data;
    const trimtab_request *to = &visit->obeying;
    pc->cached = 0;
    pc->connection = NULL;
    if (to->port == 0 || (visit->has_tried && trimtab_proxy_retry(visit->zone->shared->proxy, &visit->obeying))) {
        pc->name = &visit->zone->name;
        return NGX_BUSY;
    }
    visit->has_tried = 1;
    struct address_s *address = &visit->zone->addresses[to->worker];
    if (address->port != to->port || memcmp(address->ip, to->ip, sizeof to->ip) != 0)
        set_address(address, to);
    pc->sockaddr = (struct sockaddr *)&address->socket;
    pc->socklen = address->length;
    pc->name = &address->name;
    return NGX_OK;
}

static void free_peer(ngx_peer_connection_t *pc, void *data, ngx_uint_t state) {
    if (pc->tries)
        pc->tries--;
}

#if (NGX_SSL || NGX_COMPAT)
static ngx_int_t set_no_session(ngx_peer_connection_t *pc, void *data) {
    return NGX_OK;
}

static void save_no_session(ngx_peer_connection_t *pc, void *data) {}
#endif

static ngx_int_t init_peer(ngx_http_request_t *r, ngx_http_upstream_srv_conf_t *upstream) {
    ngx_peer_connection_t *peer = &r->upstream->peer;
    visit_t *visit = ngx_http_get_module_ctx(r, ngx_http_trimtab_module);
    if (visit == NULL || visit->zone->upstream != upstream || visit->obeying.port == 0) {
        zone_t *zone = zone_of(ngx_http_get_module_main_conf(r, ngx_http_trimtab_module), upstream);
        int32_t workers = 0;
        /* The time only tells 0 from none. */
        trimtab_proxy_ready(zone->shared->proxy, route_flags(zone), 0, &workers);
        visit = visit_find(r, zone);
        if (visit == NULL || visit->obeying.port == 0) {
            if (zone->has_servers && workers <= 0)
                return zone->init_own_peer(r, upstream);
            if ((visit = request_detour(r, zone, visit && visit->state > UNCOUNTED)) == NULL)
                return NGX_ERROR;
        }
    }
    visit->has_tried = 0;
    peer->data = visit;
    peer->get = get_peer;
    peer->free = free_peer;
    peer->tries = ngx_max(visit->obeying.ready, 1);
#if (NGX_SSL || NGX_COMPAT)
    peer->set_session = set_no_session;
    peer->save_session = save_no_session;
#endif
    return NGX_OK;
}

static void take_over(zone_t *zone) {
    zone->init_own_peer = zone->upstream->peer.init;
    zone->upstream->peer.init = init_peer;
    zone->is_routing = 1;
    /* A block must have a server, so one that is only there for its `keepalive` marks it `down`. */
    const ngx_array_t *servers = zone->upstream->servers;
    for (ngx_uint_t index = 0; servers && index < servers->nelts; index++)
        zone->has_servers |= !((ngx_http_upstream_server_t *)servers->elts)[index].down;
}

static ngx_int_t init_upstream(ngx_conf_t *cf, ngx_http_upstream_srv_conf_t *upstream) {
    zone_t *zone = zone_of(ngx_http_conf_get_module_main_conf(cf, ngx_http_trimtab_module), upstream);
    ngx_http_upstream_init_pt init = zone->init_own ? zone->init_own : ngx_http_upstream_init_round_robin;
    if (upstream->servers && init(cf, upstream) != NGX_OK)
        return NGX_ERROR;
    take_over(zone);
    return NGX_OK;
}

/* Makes the upstream, which a block may fill in later. Its `keepalive` then wraps this balancer, as it would any. */
ngx_int_t route_declare(ngx_conf_t *cf, zone_t *zone) {
    /* The port keeps it apart from a host of the same name, as in `proxy_pass http://app:8080`. */
    ngx_url_t url;
    ngx_memzero(&url, sizeof url);
    url.url = zone->name;
    url.default_port = 80;
    url.no_resolve = 1;
    zone->addresses = ngx_pcalloc(cf->pool, TRIMTAB_PROXY_WORKERS * sizeof *zone->addresses);
    if (zone->addresses == NULL || (zone->upstream = ngx_http_upstream_add(cf, &url, 0)) == NULL)
        return NGX_ERROR;
    zone->init_own = zone->upstream->peer.init_upstream;
    zone->upstream->peer.init_upstream = init_upstream;
    return NGX_OK;
}

/* A block that has named another balancer keeps that for its own servers. */
void route_finish(zone_t *zone) {
    if (zone->upstream && !zone->is_routing)
        take_over(zone);
}

uint32_t route_flags(const zone_t *zone) {
    return zone->has_servers ? TRIMTAB_HAS_BACKENDS : 0;
}

/* The zone whose upstream this is, if there is one. */
zone_t *route_zone(ngx_conf_t *cf, const ngx_http_upstream_srv_conf_t *upstream) {
    return upstream ? zone_of(ngx_http_conf_get_module_main_conf(cf, ngx_http_trimtab_module), upstream) : NULL;
}
