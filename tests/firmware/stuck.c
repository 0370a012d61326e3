/* The driver on the host, with registers that stay busy: until an abort, or for good. */
#include <stdio.h>

#define CSR_ACCESSORS_DEFINED
static unsigned long csr_read_simple(unsigned long address);
static void csr_write_simple(unsigned long value, unsigned long address);

#include <generated/soc.h>
#undef NPU_INTERRUPT

#include "driver.c"
#include "npu.h"

static bool busy, obeys;

static unsigned long csr_read_simple(unsigned long address)
{
	if (address == CSR_NPU_STATUS_ADDR)
		return busy ? BIT(STATUS_BUSY) : NPU_FAULT_ABORTED << CSR_NPU_STATUS_FAULT_OFFSET;
	return address == CSR_NPU_CYCLE_LIMIT_ADDR ? 1000 : 0;
}

static void csr_write_simple(unsigned long value, unsigned long address)
{
	if (obeys && address == CSR_NPU_CONTROL_ADDR && value & BIT(CONTROL_ABORT))
		busy = false;
}

int main(void)
{
	for (int round = 0; round < 2; round++) {
		busy = true;
		obeys = round == 0;
		if (npu_wait_idle() != NPU_OK)
			npu_print_error();
	}
	return npu_reset() != NPU_NO_RESPONSE;
}
