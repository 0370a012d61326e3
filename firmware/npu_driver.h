/* The accelerator's registers. Loading and the forward pass reach them only through this. */
#pragma once

#include <stdbool.h>

#include <generated/npu_commands.h>
#include <generated/npu_records.h>
#include <generated/npu_status.h>

#include "npu_error.h"

/* Where a run finds its data, as the CPU sees it. */
struct npu_settings {
	const void *input, *output, *weights, *scratch;
	const void *window_start, *window_end;
	uint32_t cycle_limit;
};

/* The byte of DRAM with this address. */
void *npu_memory(uint32_t address);

/* The bytes of DRAM from `pointer` on; 0 if it points elsewhere. */
uint32_t npu_room(const void *pointer);

/* The accelerator bypasses the CPU's caches: call this before and after it runs. */
void npu_flush(void);

void npu_read_geometry(struct npu_geometry *geometry);

/* Adds the last run's counters to `counters`. */
void npu_add_counters(struct npu_counters *counters);

bool npu_busy(void);

/* Refuses while the accelerator is busy. The settings hold for any number of runs. */
NPU_MUST_CHECK enum npu_status npu_configure(const struct npu_settings *settings);

/* These two start a run, after npu_configure or the end of the run before. */
void npu_start_queue(const void *commands, uint32_t count);
void npu_start_command(const uint32_t *command);

/* Waits for the end of the run. Aborts it if even the hardware's cycle limit does not end it. */
NPU_MUST_CHECK enum npu_status npu_wait_idle(void);

/* Aborts any run, waits for its transfers, and closes the window. */
NPU_MUST_CHECK enum npu_status npu_reset(void);

/* Calls `handler` from the interrupt at the end of each run; NULL ends that.
 * Returns false where LiteX gives the CPU no interrupts, as on the Zynq's ARM. */
bool npu_on_done(void (*handler)(void));
