/* Memory for a static buffer: enough for `rules` rules, none of which learns, and `history` entries (48, 256, 1024
 * or 4096) in each window. A policy that fits this value in one release fits it in every later one. */
#define TRIMTAB_STORAGE_BYTES(rules, history) (2048 + 1280 * (rules) + 4 * (32 + 12 * (history)))
/* Add this for each `auto`, `slo` or `forecast` rule. For other tables or long windows, ask trimtab_storage_size. */
#define TRIMTAB_LEARNING_BYTES 20480
/* Memory for a static meter, in this release and every later one. */
#define TRIMTAB_METER_BYTES(slots) (4096 + 1024 * (slots))
/* Memory for a static proxy, and for its page, in this release and every later one. */
#define TRIMTAB_PROXY_BYTES(slots, workers) (4096 + (1152 + 4 * (workers)) * (size_t)(slots) + 32 * (workers))
#define TRIMTAB_PAGE_BYTES(workers) (512 + 32 * (workers))
/* Memory for a static recommender that hears from `pods` pods within an hour, in this and every later release. */
#define TRIMTAB_VERTICAL_BYTES(pods) (4096 + 64 * (pods))

#ifdef __cplusplus
#define TRIMTAB_SIZED(type) [] { type value{}; value.size = sizeof(type); return value; }()
#define TRIMTAB_OBSERVATION_INIT \
    [] { \
        auto seen = TRIMTAB_SIZED(trimtab_observation); \
        seen.reading_stride = sizeof(trimtab_reading); \
        seen.ready = TRIMTAB_ALL_READY; \
        return seen; \
    }()
#else
#define TRIMTAB_SIZED(type) {.size = sizeof(type)}
#define TRIMTAB_OBSERVATION_INIT \
    {.size = sizeof(trimtab_observation), .reading_stride = sizeof(trimtab_reading), .ready = TRIMTAB_ALL_READY}
#endif
#define TRIMTAB_DECISION_INIT TRIMTAB_SIZED(trimtab_decision)
#define TRIMTAB_PROPOSAL_INIT TRIMTAB_SIZED(trimtab_proposal)
#define TRIMTAB_FORECAST_INIT TRIMTAB_SIZED(trimtab_forecast)
#define TRIMTAB_OUTLINE_INIT TRIMTAB_SIZED(trimtab_outline)
#define TRIMTAB_TRAFFIC_INIT TRIMTAB_SIZED(trimtab_traffic)
#define TRIMTAB_TICK_INIT TRIMTAB_SIZED(trimtab_tick)
#define TRIMTAB_SYNC_INIT TRIMTAB_SIZED(trimtab_sync)
#define TRIMTAB_RECOMMENDATION_INIT TRIMTAB_SIZED(trimtab_recommendation)
#define TRIMTAB_VERTICAL_POD_INIT TRIMTAB_SIZED(trimtab_vertical_pod)
#define TRIMTAB_UPDATE_INIT TRIMTAB_SIZED(trimtab_update)
#define TRIMTAB_CONTAINER_INIT {sizeof(trimtab_container), 0, {-1, -1}, {-1, -1}, -1}
