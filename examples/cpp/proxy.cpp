// A proxy's loop on a pretend clock: meter requests, decide, and shed until the new replicas are ready.
#include <cstdio>

#include <trimtab.hpp>

using namespace std::chrono;
using trimtab::setting;

constexpr trimtab_setting policy[] = {
    setting(TRIMTAB_SET_MAX, 50),
    setting(TRIMTAB_SET_INTERVAL, 5s),
    setting(TRIMTAB_SET_TOTAL), // Begins a rule.
    setting(TRIMTAB_SET_METRIC, "arrivals"),
    setting(TRIMTAB_SET_PER_REPLICA, 20),
    setting(TRIMTAB_SET_LIMIT, 25),
};

alignas(TRIMTAB_ALIGN) static std::byte controller_memory[TRIMTAB_STORAGE_BYTES(1, 256)];
alignas(TRIMTAB_METER_ALIGN) static std::byte meter_memory[TRIMTAB_METER_BYTES(1)];

static int fail(const trimtab::Status &status) {
    std::fprintf(stderr, "%s\n", status.message());
    return 1;
}

int main() {
    auto controller = trimtab::Controller::init(controller_memory, policy);
    if (!controller)
        return fail(controller);
    auto meter = trimtab::Meter::init(meter_memory, 1);
    if (!meter)
        return fail(meter);

    uint32_t requested = 2, ready = 2;
    for (milliseconds now(0); now <= seconds(20); now += 5ms) {
        if (now % controller->interval() == milliseconds(0)) {
            // The first call only starts the clock.
            if (auto traffic = meter->collect(now)) {
                const trimtab::Reading readings[] = {traffic->arrival_rate};
                auto decision = controller->step(trimtab::Observation(now, requested, ready, readings));
                if (!decision)
                    return fail(decision);
                if (auto published = meter->publish(*decision); !published)
                    return fail(published);
                std::printf("%u served, %u shed, %u ready: request %u and admit %.0f%%\n", traffic->served,
                            traffic->rejected, ready, decision->desired, 100 * decision->admit);
                requested = decision->desired;
            }
        }
        if (now == seconds(12))
            ready = requested;
        if (meter->try_start(0, now))
            meter->finish(0, now, now + 3ms, TRIMTAB_OUTCOME_SERVED);
    }
}
