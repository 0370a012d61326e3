/* Stands in for LiteX's header for the Zynq's ARM, which needs Xilinx's library. */
#pragma once

/* The accelerator's DRAM lies behind the GP0 port, where the CPU must not cache: Xilinx's
 * standalone MMU table maps it so. Only the writes that are still on their way matter. */
static inline void flush_cpu_dcache(void)
{
	__asm__ volatile("dsb" ::: "memory");
}

/* LiteX's own L2 cache and timer, in libbase/system.c. */
void flush_l2_cache(void);
void busy_wait(unsigned int ms);
void busy_wait_us(unsigned int us);
