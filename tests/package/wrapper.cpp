// Every method of trimtab.hpp. It writes a decision log to standard output.
#include <array>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include <trimtab.hpp>

#define CHECK(...) ((__VA_ARGS__) ? void() : (std::fprintf(stderr, "line %d fails\n", __LINE__), std::exit(1)))

using namespace std::chrono;
using namespace trimtab;

constexpr std::array policy = {
    setting(TRIMTAB_SET_MIN, 1),    setting(TRIMTAB_SET_MAX, 50),       setting(TRIMTAB_SET_DOWN_WINDOW, 1min),
    setting(TRIMTAB_SET_TARGET, 0), setting(TRIMTAB_SET_METRIC, "cpu"), setting(TRIMTAB_SET_VALUE, 0.5),
};
constexpr unsigned char stored_policy[] = {
#include "policy.inc"
};

static_assert(Time(1999us).ms() == 1 && Time(-1us).ms() == -1 &&
              Time(std::chrono::duration<double>(1.5)).us() == 1500000);
static_assert(!std::is_constructible_v<Span<const double>, std::vector<double>>, "a view of a temporary would dangle");

static std::array<char, 4096> record;

static void append(const Result<size_t> &length) {
    CHECK(length);
    std::fwrite(record.data(), 1, *length, stdout);
}

static void refusals() {
    std::array<uint64_t, 8> small{};
    auto refused = Controller::init(small, policy);
    CHECK(!refused && refused.code() == TRIMTAB_TOO_SMALL && refused->get() == nullptr);
    const trimtab_observation unset = TRIMTAB_OBSERVATION_INIT;
    CHECK(unset.ready == TRIMTAB_ALL_READY && Observation(0s, 1, 0).ready == 0);
    CHECK(refused->step(Observation(0s, 1, 1)).code() == TRIMTAB_NULL && refused->explain(record).empty());
    CHECK(std::string_view(Controller::storage_size({policy.data(), 5}).message()) ==
          "rules[0].target.value: is required");
    CHECK(Controller::storage_size_stored({stored_policy, 20}).code() == TRIMTAB_TRUNCATED);
    CHECK(std::string_view(Meter::init({nullptr, 0}, 1).message()) == "a pointer is null");
}

static std::vector<char> decisions() {
    std::vector<uint64_t> memory(*Controller::storage_size(policy) / 8 + 1);
    Controller controller = *Controller::init(memory, policy);
    CHECK(controller.interval() == seconds(15));
    CHECK(*controller.metric_index("cpu") == 0 && !controller.metric_index("memory"));
    append(controller.log_segment(record));

    const std::vector cpu = {1.0, 1.0};
    const trimtab_pod pods[2] = {};
    Reading readings[] = {Reading(cpu).taken_at(900ms).averaged_over(30s)};
    Observation seen(std::chrono::steady_clock::time_point(1s), 2, 2, readings);
    seen.set_calendar(std::chrono::system_clock::time_point(7s))
        .set_admitted(0.5)
        .set_status_replicas(3)
        .set_pods(pods);
    auto decision = controller.step(seen);
    CHECK(decision && *decision.message() == '\0' && decision->desired == 8 && decision->reason_name() == "proposal");
    CHECK(!decision->until() && !decision->startup() && controller.proposal(0)->count == 8 && !controller.proposal(1));
    CHECK(controller.explain({record.data(), 6}) == "Scale");
    append(controller.log_step(seen, record));
    append(Controller::log_event(TRIMTAB_EVENT_COMMANDED, 2s, 8, record));

    auto moved = memory;
    readings[0] = {};
    decision = Controller::attach(moved)->step(Observation(16s, 8, 8, readings));
    CHECK(decision->has_alert(TRIMTAB_ALERT_SIGNAL_MISSING) && !decision->has_alert(99) &&
          decision->startup() == seconds(15));

    std::vector<char> saved(*controller.snapshot({nullptr, 0}));
    CHECK(controller.snapshot(saved));
    return saved;
}

static void restarts(const std::vector<char> &saved) {
    std::vector<uint64_t> memory(*Controller::storage_size_stored(stored_policy) / 8 + 1);
    Controller controller = *Controller::init_stored(memory, stored_policy);
    const Reading idle[] = {0.1};
    auto held_until = [&](const Status &restored, Time now) {
        CHECK(restored);
        return controller.step(Observation(now, 8, 8, idle))->until();
    };
    CHECK(held_until(controller.restore(saved), 16s) == seconds(61));
    CHECK(held_until(controller.restore(saved, 0s, 20s), 0s) == seconds(40));
    CHECK(held_until(controller.restore(saved, 0s, std::nullopt), 0s) == seconds(60));
    CHECK(held_until(controller.restore(saved, 0s, -1ms), 0s) == seconds(60));
    CHECK(controller.restore(stored_policy).code() == TRIMTAB_CORRUPT);
}

static void metering() {
    alignas(TRIMTAB_METER_ALIGN) static std::byte memory[TRIMTAB_METER_BYTES(2)];
    Meter meter = *Meter::init(memory, 2);
    CHECK(Meter::attach(memory)->get() == meter.get() && meter.collect(0s).code() == TRIMTAB_ABSENT);
    Decision half;
    half.admit = 0.5;
    half.concurrency_limit = TRIMTAB_NONE;
    CHECK(meter.publish(half) && meter.try_start(1, 0s) && !meter.try_start(1, 0s) && !meter.latency(0.5));
    meter.finish(1, 0s, 80ms, TRIMTAB_OUTCOME_SERVED);
    CHECK(meter.collect(1s)->arrival_rate == 2 && meter.latency(0.5) > milliseconds(70) &&
          meter.latency(0.5) < milliseconds(90));
    CHECK(meter.try_start(1, 1s));
    meter.finish(1, 1s, 1500ms, TRIMTAB_OUTCOME_FAILED);
    CHECK(meter.collect(2s)->failed == 1 && !meter.latency(0.5));
}

int main() {
    refusals();
    restarts(decisions());
    metering();
}
