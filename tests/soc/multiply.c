/* Prints RV32M's four products of each pair of operands, and a quotient from the CPU's divider. */
#include <stdint.h>
#include <stdio.h>

#include <irq.h>
#include <libbase/uart.h>

static const uint32_t operands[] = {1,		0xffff,	    0x10000,	0x7fffffff,
				    0x80000000, 0xffffffff, 0x1234abcd, 0xdead8001};
#define COUNT (sizeof(operands) / sizeof(*operands))

static void print_row(uint32_t a, uint32_t b)
{
	uint32_t low, high, mixed, unsigned_high, quotient;

	/* Back to back, so that each starts as soon as the one before has ended. */
	__asm__("mul %0, %5, %6; mulh %1, %5, %6; mulhsu %2, %5, %6; mulhu %3, %5, %6;"
		"divu %4, %5, %6"
		: "=&r"(low), "=&r"(high), "=&r"(mixed), "=&r"(unsigned_high), "=&r"(quotient)
		: "r"(a), "r"(b));
	printf("row %lx %lx %lx %lx %lx %lx %lx\n", a, b, low, high, mixed, unsigned_high,
	       quotient);
}

int main(void)
{
	irq_setmask(0);
	irq_setie(1);
	uart_init();
	for (unsigned pair = 0; pair < COUNT * COUNT; pair++)
		print_row(operands[pair / COUNT], operands[pair % COUNT]);
	puts("Done");
	return 0;
}
