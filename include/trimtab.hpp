/* A thin C++17 wrapper of trimtab.h. It neither throws nor allocates. See docs/reference/c.md.
 * SPDX-License-Identifier: MIT OR Apache-2.0 */

#ifndef TRIMTAB_HPP
#define TRIMTAB_HPP

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

#include "trimtab.h"

namespace trimtab {

using Milliseconds = std::chrono::milliseconds;

/// A moment on the host's steady clock: a `steady_clock::time_point`, or a duration since any origin.
class Time {
  public:
    template <class Rep, class Period>
    constexpr Time(std::chrono::duration<Rep, Period> since) noexcept
        : since_(std::chrono::floor<std::chrono::microseconds>(since)) {}
    template <class Clock, class Duration>
    constexpr Time(std::chrono::time_point<Clock, Duration> at) noexcept : Time(at.time_since_epoch()) {}

    constexpr int64_t ms() const noexcept { return std::chrono::floor<Milliseconds>(since_).count(); }
    constexpr uint64_t us() const noexcept { return static_cast<uint64_t>(since_.count()); }

  private:
    std::chrono::microseconds since_;
};

/// A view of an array or a contiguous container, which must outlive it.
template <class T> struct Span {
    T *data;
    size_t size;

    constexpr Span(T *first, size_t count) noexcept : data(first), size(count) {}
    template <class Range, class Item = std::remove_pointer_t<decltype(std::data(std::declval<Range &>()))>,
              class = std::enable_if_t<std::is_convertible_v<Item *, T *> && sizeof(Item) == sizeof(T)>>
    constexpr Span(Range &range) noexcept : data(std::data(range)), size(std::size(range)) {}
};

/// The same, as bytes.
template <class Void> struct ByteSpan {
    Void *data;
    size_t size;

    constexpr ByteSpan(Void *first, size_t bytes) noexcept : data(first), size(bytes) {}
    template <class Range, class = decltype(std::data(std::declval<Range &>()))>
    constexpr ByteSpan(Range &range) noexcept
        : data(std::data(range)), size(std::size(range) * sizeof *std::data(range)) {}
};
using Buffer = ByteSpan<void>;
using Bytes = ByteSpan<const void>;

/// The outcome of a call, which is true if it succeeded.
class [[nodiscard]] Status {
  public:
    explicit operator bool() const noexcept { return code_ == TRIMTAB_OK; }
    trimtab_status code() const noexcept { return code_; }
    /// Why the call was refused, or "".
    const char *message() const noexcept { return message_.text; }

  protected:
    Status() noexcept { message_.text[0] = '\0'; }
    template <class Call> explicit Status(Call call) noexcept : Status() { settle(call(&message_)); }

    void settle(trimtab_status code) noexcept {
        code_ = code;
        if (code != TRIMTAB_OK && message_.text[0] == '\0')
            trimtab_status_describe(code, message_.text, sizeof message_.text, nullptr);
    }

    trimtab_status code_ = TRIMTAB_OK;
    trimtab_message message_;

    friend class Controller;
    friend class Meter;
    friend class Proxy;
};

/// A status and a value. After a refusal the value is empty, apart from a length that did not fit.
template <class T> class [[nodiscard]] Result : public Status {
  public:
    T &operator*() &noexcept { return value_; }
    const T &operator*() const &noexcept { return value_; }
    T operator*() &&noexcept { return value_; }
    T *operator->() noexcept { return &value_; }
    const T *operator->() const noexcept { return &value_; }

  private:
    template <class Call> explicit Result(Call call, T empty = T{}) noexcept : value_(empty) {
        settle(call(&value_, &message_));
    }

    T value_;

    friend class Controller;
    friend class Meter;
    friend class Proxy;
};

/// One line of a policy. `key` is a `TRIMTAB_SET_*`, and the value is nothing, a number, a duration or text.
template <class Number = int, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
constexpr trimtab_setting setting(uint32_t key, Number number = 0) noexcept {
    return {key, static_cast<double>(number), nullptr};
}
constexpr trimtab_setting setting(uint32_t key, Milliseconds duration) noexcept {
    return setting(key, duration.count());
}
constexpr trimtab_setting setting(uint32_t key, const char *text) noexcept {
    return {key, 0, text};
}

/// One metric at one step. By default it is missing.
struct Reading : trimtab_reading {
    constexpr Reading() noexcept : trimtab_reading() {}
    constexpr Reading(double number) noexcept : trimtab_reading() {
        kind = TRIMTAB_READING_VALUE;
        value = number;
    }
    /// One number for each replica.
    constexpr explicit Reading(Span<const double> numbers) noexcept : trimtab_reading() {
        kind = TRIMTAB_READING_PER_REPLICA;
        per_replica = numbers.data;
        count = static_cast<uint32_t>(numbers.size);
    }

    [[nodiscard]] constexpr Reading taken_at(Time at) const noexcept {
        Reading timed = *this;
        timed.flags |= TRIMTAB_HAS_TIME;
        timed.t_ms = at.ms();
        return timed;
    }
    [[nodiscard]] constexpr Reading averaged_over(Milliseconds window) const noexcept {
        Reading averaged = *this;
        averaged.window_ms = static_cast<uint32_t>(window.count());
        return averaged;
    }
};

/// The fleet and its metrics at one moment. It refers to the readings, which go in the policy's order.
struct Observation : trimtab_observation {
    Observation(Time now, uint32_t requested, uint32_t serving, Span<const Reading> metrics = {nullptr, 0}) noexcept
        : trimtab_observation(TRIMTAB_OBSERVATION_INIT) {
        t_ms = now.ms();
        replicas = requested;
        ready = serving;
        readings = metrics.data;
        reading_count = metrics.size;
    }

    Observation &set_calendar(std::chrono::system_clock::time_point now) noexcept {
        unix_ms = Time(now).ms();
        return has(TRIMTAB_HAS_UNIX_MS);
    }
    Observation &set_admitted(double share) noexcept {
        admitted = share;
        return has(TRIMTAB_HAS_ADMITTED);
    }
    Observation &set_status_replicas(uint32_t count) noexcept {
        status_replicas = count;
        return has(TRIMTAB_HAS_STATUS_REPLICAS);
    }
    Observation &set_pods(Span<const trimtab_pod> all) noexcept {
        pods = all.data;
        pod_count = all.size;
        return has(TRIMTAB_HAS_PODS);
    }

  private:
    Observation &has(uint32_t flag) noexcept {
        flags |= flag;
        return *this;
    }
};

/// The outcome of one step.
struct Decision : trimtab_decision {
    Decision() noexcept : trimtab_decision(TRIMTAB_DECISION_INIT) {}

    std::string_view reason_name() const noexcept { return trimtab_reason_name(reason); }
    /// Whether a `TRIMTAB_ALERT_*` is raised.
    bool has_alert(uint32_t alert) const noexcept { return alert < 32 && (alerts >> alert & 1) != 0; }
    /// When what `reason` names next lets go, since the origin of the host's clock.
    std::optional<Milliseconds> until() const noexcept {
        return until_ms == INT64_MIN ? std::nullopt : std::optional(Milliseconds(until_ms));
    }
    /// The start-up time as measured.
    std::optional<Milliseconds> startup() const noexcept {
        return startup_ms == 0 ? std::nullopt : std::optional(Milliseconds(startup_ms));
    }
};

/// The fleet at one moment, for a step whose readings are matched by name. It refers to `own`.
struct Tick : trimtab_tick {
    Tick(Time now, uint32_t requested, uint32_t serving, Span<const trimtab_value> own = {nullptr, 0}) noexcept
        : trimtab_tick(TRIMTAB_TICK_INIT) {
        now_us = now.us();
        replicas = requested;
        ready = serving;
        values = own.data;
        value_count = own.size;
    }

    Tick &set_calendar(std::chrono::system_clock::time_point now) noexcept {
        unix_ms = Time(now).ms();
        flags |= TRIMTAB_HAS_UNIX_MS;
        return *this;
    }
    /// Past this, a request counts towards the metric `slow`.
    Tick &set_threshold(std::chrono::duration<double> latency) noexcept {
        threshold = latency.count();
        return *this;
    }
};

/// A handle to a controller in the caller's memory. A copy refers to the same controller.
class Controller {
  public:
    static Result<size_t> storage_size(Span<const trimtab_setting> policy) noexcept {
        return Result<size_t>(
            [&](auto out, auto why) { return trimtab_storage_size(policy.data, policy.size, out, why); });
    }
    static Result<size_t> storage_size_stored(Bytes policy) noexcept {
        return Result<size_t>(
            [&](auto out, auto why) { return trimtab_storage_size_stored(policy.data, policy.size, out, why); });
    }
    static Result<Controller> init(Buffer memory, Span<const trimtab_setting> policy) noexcept {
        return Result<Controller>([&](auto out, auto why) {
            return trimtab_init(memory.data, memory.size, policy.data, policy.size, &out->raw_, why);
        });
    }
    static Result<Controller> init_stored(Buffer memory, Bytes policy) noexcept {
        return Result<Controller>([&](auto out, auto why) {
            return trimtab_init_stored(memory.data, memory.size, policy.data, policy.size, &out->raw_, why);
        });
    }
    static Result<Controller> attach(Buffer memory) noexcept {
        return Result<Controller>([&](auto out, auto) { return trimtab_attach(memory.data, memory.size, &out->raw_); });
    }

    /// For the functions of trimtab.h that have no method here.
    trimtab_controller *get() const noexcept { return raw_; }

    Result<Decision> step(const trimtab_observation &seen) noexcept {
        return Result<Decision>([&](auto out, auto why) { return trimtab_step(raw_, &seen, out, why); });
    }
    /// Matches readings by name: the tick's, and those of a meter, which then admits what was decided.
    Result<Decision> step(const trimtab_tick &tick, trimtab_meter *meter = nullptr) noexcept {
        return Result<Decision>([&](auto out, auto why) { return trimtab_step_meter(raw_, meter, &tick, out, why); });
    }
    /// The latest decision in words, or as much of that as fits in `text`.
    std::string_view explain(Span<char> text) const noexcept {
        trimtab_status status = trimtab_explain(raw_, text.data, text.size, nullptr);
        return (status == TRIMTAB_OK || status == TRIMTAB_TOO_SMALL) && text.size > 0 ? text.data : "";
    }
    Result<trimtab_proposal> proposal(size_t rule) const noexcept {
        return Result<trimtab_proposal>([&](auto out, auto) { return trimtab_rule_proposal(raw_, rule, out); },
                                        TRIMTAB_PROPOSAL_INIT);
    }
    /// The place of the metric `name` among an observation's readings.
    Result<size_t> metric_index(const char *name) const noexcept {
        return Result<size_t>([&](auto out, auto) { return trimtab_metric_index(raw_, name, out); });
    }
    /// How often the policy expects a step.
    Milliseconds interval() const noexcept {
        trimtab_outline outline = TRIMTAB_OUTLINE_INIT;
        trimtab_policy_outline(raw_, &outline);
        return Milliseconds(outline.interval_ms);
    }

    /// Like the log's methods, this gives the length of its bytes even if they do not fit.
    Result<size_t> snapshot(Buffer into) const noexcept {
        return Result<size_t>([&](auto out, auto) { return trimtab_snapshot(raw_, into.data, into.size, out); });
    }
    /// Restores on a clock that has kept its origin.
    Status restore(Bytes saved) noexcept { return resume(saved, 0, TRIMTAB_SAME_CLOCK); }
    /// Restores on a new clock. A negative downtime, as from a calendar clock that was reset, counts as unknown.
    Status restore(Bytes saved, Time now, std::optional<Milliseconds> downtime) noexcept {
        bool known = downtime && downtime->count() >= 0;
        return resume(saved, now.ms(), known ? downtime->count() : TRIMTAB_DOWNTIME_UNKNOWN);
    }

    Result<size_t> log_segment(Buffer into) const noexcept {
        return Result<size_t>([&](auto out, auto) { return trimtab_log_segment(raw_, into.data, into.size, out); });
    }
    Result<size_t> log_step(const trimtab_observation &seen, Buffer into) const noexcept {
        return Result<size_t>([&](auto out, auto) { return trimtab_log_step(raw_, &seen, into.data, into.size, out); });
    }
    static Result<size_t> log_event(uint32_t event, Time at, uint32_t replicas, Buffer into) noexcept {
        return Result<size_t>(
            [&](auto out, auto) { return trimtab_log_event(event, at.ms(), replicas, into.data, into.size, out); });
    }

  private:
    Status resume(Bytes saved, int64_t now_ms, int64_t downtime_ms) noexcept {
        return Status(
            [&](auto why) { return trimtab_restore(raw_, saved.data, saved.size, now_ms, downtime_ms, why); });
    }

    trimtab_controller *raw_ = nullptr;
};

/// A handle to a request meter in the caller's memory. A copy refers to the same meter.
class Meter {
  public:
    using Seconds = std::chrono::duration<double>;

    static Result<Meter> init(Buffer memory, uint32_t slots) noexcept {
        return Result<Meter>(
            [&](auto out, auto) { return trimtab_meter_init(memory.data, memory.size, slots, &out->raw_); });
    }
    static Result<Meter> attach(Buffer memory) noexcept {
        return Result<Meter>(
            [&](auto out, auto) { return trimtab_meter_attach(memory.data, memory.size, &out->raw_); });
    }

    /// For the functions of trimtab.h that have no method here.
    trimtab_meter *get() const noexcept { return raw_; }

    /// Whether to serve a request. A slot that the meter does not have sheds nothing and counts nothing.
    [[nodiscard]] bool try_start(uint32_t slot, Time now) noexcept {
        return trimtab_meter_try_start(raw_, slot, now.us()) != TRIMTAB_SHED;
    }
    /// `outcome` is a `TRIMTAB_OUTCOME_*`.
    void finish(uint32_t slot, Time started, Time now, uint32_t outcome) noexcept {
        trimtab_meter_finish(raw_, slot, started.us(), now.us(), outcome);
    }

    Result<trimtab_traffic> collect(Time now) noexcept {
        return Result<trimtab_traffic>([&](auto out, auto) { return trimtab_meter_collect(raw_, now.us(), out); },
                                       TRIMTAB_TRAFFIC_INIT);
    }
    std::optional<Seconds> latency(double share) const noexcept {
        double seconds;
        return trimtab_meter_latency(raw_, share, &seconds) ? std::nullopt : std::optional(Seconds(seconds));
    }
    std::optional<double> slower_than(Seconds threshold) const noexcept {
        double share;
        return trimtab_meter_slower_than(raw_, threshold.count(), &share) ? std::nullopt : std::optional(share);
    }
    Status publish(const trimtab_decision &decision) noexcept {
        return Status([&](auto) { return trimtab_meter_publish(raw_, decision.admit, decision.concurrency_limit); });
    }

  private:
    trimtab_meter *raw_ = nullptr;
};

/// A handle to a proxy that obeys a daemon, in the caller's memory. A copy refers to the same proxy.
class Proxy {
  public:
    /// `id` is a random number.
    static Result<Proxy> init(Buffer memory, uint32_t slots, uint32_t workers, uint64_t id) noexcept {
        return Result<Proxy>([&](auto out, auto) {
            return trimtab_proxy_init(memory.data, memory.size, slots, workers, id, &out->raw_);
        });
    }

    /// For the functions of trimtab.h that have no method here.
    trimtab_proxy *get() const noexcept { return raw_; }

    /// Obeys `body`, and gives the page, which lies in `page`. See `trimtab_sync` for the other parameters.
    Result<std::string_view> sync(Time now, std::string_view body, Span<char> page, bool is_local,
                                  std::string_view authorization = {}, std::string_view token = {}) noexcept {
        const trimtab_sync asked = {sizeof asked,         is_local,     now.us(),
                                    token.data(),         token.size(), authorization.data(),
                                    authorization.size(), body.data(),  body.size()};
        return Result<std::string_view>([&](auto out, auto why) {
            size_t length = 0;
            trimtab_status status = trimtab_proxy_sync(raw_, &asked, page.data, page.size, &length, why);
            *out = {page.data, length};
            return status;
        });
    }

    /// Like `resume`, it gives `TRIMTAB_OK`, `TRIMTAB_HOLD` or `TRIMTAB_SHED`.
    [[nodiscard]] trimtab_status start(uint32_t slot, Time now, trimtab_request &request, uint32_t flags = 0) noexcept {
        return trimtab_proxy_start(raw_, slot, flags, now.us(), &request);
    }
    [[nodiscard]] trimtab_status resume(Time now, trimtab_request &request) noexcept {
        return trimtab_proxy_resume(raw_, now.us(), &request);
    }
    /// Whether the request now has the next worker.
    [[nodiscard]] bool retry(trimtab_request &request) noexcept {
        return trimtab_proxy_retry(raw_, &request) == TRIMTAB_OK;
    }
    /// `outcome` is a `TRIMTAB_OUTCOME_*`.
    void finish(trimtab_request &request, Time answered, Time now, uint32_t outcome) noexcept {
        trimtab_proxy_finish(raw_, &request, answered.us(), now.us(), outcome);
    }

  private:
    trimtab_proxy *raw_ = nullptr;
};

} // namespace trimtab

#endif
