/* The loader and the decoders on the host, for the sanitisers.
 *
 * Each case on standard input is a struct npu_geometry, a size, and that many bytes of memory.
 * Its struct npu_report goes to the file that the argument names. The memory is allocated to the
 * byte, so that any access outside it is caught.
 */
#include <stdio.h>
#include <stdlib.h>

#include "npu.h"

static struct npu_geometry hardware;
static uint32_t size;

uint32_t npu_room(const void *pointer)
{
	return pointer ? size : 0;
}
void npu_flush(void)
{
}
void npu_read_geometry(struct npu_geometry *geometry)
{
	*geometry = hardware;
}

/* Prints each output's last value. */
void npu_custom_head(const struct npu_program *program, const int8_t *output,
		     struct npu_results *results)
{
	for (uint32_t i = 0; i < program->header.outputs.count && i < results->capacity; i++) {
		const struct npu_tensor *tensor = npu_outputs(program) + i;
		const float *scales = npu_at(program, tensor->scales);
		const int8_t *zero_points = npu_at(program, tensor->zero_points);
		uint32_t c = tensor->channels - 1;
		int stored = output[npu_index(tensor, c, tensor->height - 1, tensor->width - 1)];

		printf("%s %f\n", (const char *)npu_at(program, tensor->name),
		       (stored - zero_points[c]) * scales[c]);
	}
}

int main(int count, char **arguments)
{
	FILE *reports = fopen(arguments[count - 1], "wb");
	void *memory;

	while (fread(&hardware, sizeof(hardware), 1, stdin) &&
	       fread(&size, sizeof(size), 1, stdin)) {
		struct npu_report report = {.magic = NPU_REPORT_MAGIC};
		struct npu_results results = {.items = report.detections,
					      .capacity = NPU_MAX_DETECTIONS};
		struct npu_program program;

		if (posix_memalign(&memory, NPU_ALIGNMENT, size) ||
		    fread(memory, 1, size, stdin) != size)
			return 1;
		if (npu_check(&program, memory) == NPU_OK) {
			npu_decode(&program, npu_output_buffer(&program, 0), &results);
			npu_print_results(&program, &results);
			report.count = results.count;
			report.decoded = !results.truncated;
		} else {
			npu_explain(report.error, sizeof(report.error));
		}
		fwrite(&report, sizeof(report), 1, reports);
		free(memory);
	}
	return fclose(reports);
}
