/* Runs the program that a host has uploaded, and prints what it finds. Copy this folder. */
#include <stdio.h>

#include <irq.h>
#include <libbase/uart.h>

#include <npu.h>

#define FRAMES 3
#define MOST_BOXES 32

static struct npu_program program;
static struct npu_detection boxes[MOST_BOXES];

static enum npu_status start(uint32_t frame)
{
	/* Put the frame's pixels into the input buffer here. */
	return npu_start(&program, npu_input_buffer(&program), npu_output_buffer(&program, frame));
}

static enum npu_status run(void)
{
	struct npu_results results = {.items = boxes, .capacity = MOST_BOXES};
	struct npu_counters counters;

	NPU_TRY(npu_load(&program, npu_memory(NPU_BUNDLE_ADDRESS)));
	NPU_TRY(start(0));
	for (unsigned frame = 0; frame < FRAMES; frame++) {
		NPU_TRY(npu_wait(&counters));
		/* The accelerator works on the next frame while the CPU decodes this one. */
		if (frame + 1 < FRAMES)
			NPU_TRY(start(frame + 1));
		npu_decode(&program, npu_output_buffer(&program, frame), &results);
		printf("Frame %u: %u cycles\n", frame, (unsigned)counters.cycles);
		npu_print_results(&program, &results);
	}
	return NPU_OK;
}

int main(void)
{
#ifdef CONFIG_CPU_HAS_INTERRUPT
	irq_setmask(0);
	irq_setie(1);
#endif
	uart_init();
	/* For all of it, since a host that runs the same program uses the same buffers. */
	if (npu_take_turn() != NPU_OK || npu_end_turn_with(run()) != NPU_OK)
		npu_print_error();
	puts("Done");
	return 0;
}
