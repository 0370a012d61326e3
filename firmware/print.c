/* Errors and results in words. A model's names and labels are only ever arguments of "%s". */
#include <stdio.h>

#include "npu.h"

const char *npu_fault_text(uint32_t fault)
{
#define WORDS(name, words) [NPU_FAULT_##name] = words,
	static const char *const texts[] = {NPU_EACH_OF_FAULTS(WORDS)};

	return fault < sizeof(texts) / sizeof(texts[0]) ? texts[fault] : "unknown fault";
}

void npu_explain(char *text, size_t size)
{
	/* Each takes the subject, what was found and what was wanted. */
	static const char *const formats[] = {
		[NPU_OK] = "no error",
		[NPU_NO_PROGRAM] = "no program is loaded",
		[NPU_OTHER_FORMAT] = "%sthe bundle has format %u; this firmware reads format %u",
		[NPU_OTHER_HARDWARE] = "the program is for other hardware: its %s is %u, not %u",
		[NPU_TOO_LARGE] = "%sthe program needs %u bytes of memory; there are %u",
		[NPU_DAMAGED] = "the program is damaged or cut short: "
				"the checksum of its %s is %08x, not %08x",
		[NPU_MALFORMED] = "the program is malformed: see its %s",
		[NPU_BAD_BUFFER] = "the %s must lie in DRAM, aligned",
		[NPU_BUSY] = "the accelerator is busy",
		[NPU_NOT_STARTED] = "no frame is under way",
		[NPU_NO_RESPONSE] = "the accelerator does not stop: check its clock and the DRAM",
		[NPU_NOT_FOUND] = "no program is called %s",
		[NPU_NO_ROOM] = "the %s needs %u bytes of DRAM in one piece, which are not free",
		[NPU_RESERVED] = "the program overlaps DRAM that the SoC or the firmware reserves",
		[NPU_OVERWRITTEN] = "the program has been overwritten or removed: load it again",
		[NPU_HOSTS_TURN] = "a host is using the accelerator; if it has died, use npu_reset",
		[NPU_DISTURBED] = "another run has spoilt this frame",
	};
	unsigned found = npu_error.found, wanted = npu_error.wanted;

	if (npu_error.status == NPU_FAULT)
		snprintf(text, size, "command %u: %s", wanted, npu_fault_text(found));
	else if (npu_error.status == NPU_CAMERA)
		snprintf(text, size, npu_error.subject, found, wanted);
	else
		snprintf(text, size, formats[npu_error.status], npu_error.subject, found, wanted);
}

void npu_print_error(void)
{
	char text[sizeof(((struct npu_report *)0)->error)];

	npu_explain(text, sizeof(text));
	printf("Error: %s\n", text);
}

static int whole_pixels(int32_t coordinate)
{
	return (coordinate + (1 << (NPU_PIXEL_BITS - 1))) >> NPU_PIXEL_BITS;
}

void npu_print_item(const struct npu_program *program, const struct npu_detection *item, bool named)
{
	const char *label = npu_text(program, program->header.labels, item->class_index);
	unsigned thousandths = (item->score * 1000 + (1 << (NPU_SCORE_BITS - 1))) >> NPU_SCORE_BITS;

	printf("%u.%03u ", thousandths / 1000, thousandths % 1000);
	if (program->header.head.kind != NPU_HEAD_CLASSIFIER)
		printf("[%d, %d, %d, %d] ", whole_pixels(item->x1), whole_pixels(item->y1),
		       whole_pixels(item->x2), whole_pixels(item->y2));
	if (named && label)
		printf("%s", label);
	else
		printf("%u", (unsigned)item->class_index);
}

void npu_print_results(const struct npu_program *program, const struct npu_results *results)
{
	for (uint32_t i = 0; i < results->count; i++) {
		npu_print_item(program, results->items + i, true);
		printf("\n");
	}
	if (results->truncated)
		printf("There are more than these %u.\n", (unsigned)results->count);
}
