/* Measures a program's calls under tools/qemu-m4, and reports at exit. Link with --wrap for each function here. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <trimtab.h>

#define SYSTICK ((volatile uint32_t *)0xE000E010u)
enum { CONTROL, RELOAD, CURRENT };
enum { TICKS = 1 << 24, INSTRUCTIONS_PER_TICK = 40, PAINTED_WORDS = 2048, PAINT = 0x5ca1ab1e };

static uint32_t steps, ticks, most_ticks, step_words, init_words;

trimtab_status __real_trimtab_step(trimtab_controller *, const trimtab_observation *, trimtab_decision *,
                                   trimtab_message *);

trimtab_status __real_trimtab_init_stored(void *, size_t, const void *, size_t, trimtab_controller **,
                                          trimtab_message *);

/* Both stand in their caller's frame, so that only the call between them uses the painted stack. */
__attribute__((always_inline)) static inline volatile uint32_t *paint(void) {
    volatile uint32_t *top = NULL;
    __asm__ volatile("mov %0, sp" : "=r"(top));
    for (int word = 1; word <= PAINTED_WORDS; word++) {
        top[-word] = PAINT;
    }
    return top;
}

__attribute__((always_inline)) static inline void note_depth(volatile uint32_t *top, uint32_t *most_words) {
    volatile uint32_t *deepest = top - PAINTED_WORDS;
    while (deepest < top && *deepest == PAINT) {
        deepest++;
    }
    uint32_t words = (uint32_t)(top - deepest);
    *most_words = words > *most_words ? words : *most_words;
}

static void report(void) {
    printf("mean %" PRIu32 "\nworst %" PRIu32 "\nstack %" PRIu32 "\ninit %" PRIu32 "\n",
           (uint32_t)((uint64_t)ticks * INSTRUCTIONS_PER_TICK / steps), most_ticks * INSTRUCTIONS_PER_TICK,
           4 * step_words, 4 * init_words);
}

trimtab_status __wrap_trimtab_step(trimtab_controller *controller, const trimtab_observation *observation,
                                   trimtab_decision *decision, trimtab_message *message) {
    if (steps++ == 0) {
        SYSTICK[RELOAD] = TICKS - 1;
        SYSTICK[CONTROL] = 5; /* On, from the core's clock. */
        atexit(report);
    }
    volatile uint32_t *top = paint();
    uint32_t before = SYSTICK[CURRENT];
    trimtab_status status = __real_trimtab_step(controller, observation, decision, message);
    uint32_t spent = (before - SYSTICK[CURRENT]) % TICKS;
    note_depth(top, &step_words);
    ticks += spent;
    most_ticks = spent > most_ticks ? spent : most_ticks;
    return status;
}

trimtab_status __wrap_trimtab_init_stored(void *memory, size_t bytes, const void *policy, size_t length,
                                          trimtab_controller **controller, trimtab_message *message) {
    volatile uint32_t *top = paint();
    trimtab_status status = __real_trimtab_init_stored(memory, bytes, policy, length, controller, message);
    note_depth(top, &init_words);
    return status;
}
