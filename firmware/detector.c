/* While the camera writes one frame, the accelerator reads another and the CPU decodes a third. */
#include <generated/csr.h>

#ifdef CSR_CAMERA_BASE
#include "camera.h"

static enum npu_status launch(struct camera_detector *detector)
{
	const struct npu_program *program = detector->program;

	NPU_TRY(npu_start(program, detector->frame.pixels,
			  npu_output_buffer(program, detector->runs)));
	detector->running = true;
	return NPU_OK;
}

enum npu_status camera_detect(struct camera_detector *detector, struct camera_result *result,
			      bool more)
{
	const struct npu_program *program = detector->program;
	struct npu_counters counters;

	if (!detector->running) {
		NPU_TRY(camera_wait(&detector->frame));
		NPU_TRY(launch(detector));
	}
	detector->running = false;
	NPU_TRY(npu_wait(&counters));

	const struct camera_frame frame = detector->frame;
	const void *output = npu_output_buffer(program, detector->runs++);

	if (more && camera_take(&detector->frame))
		NPU_TRY(launch(detector));
	npu_decode(program, output, &result->found);
	for (uint32_t i = 0; i < result->found.count; i++)
		camera_locate(result->found.items + i);
	result->number = frame.number;
	result->cycles = counters.cycles;
	result->latency = camera_now() - frame.time;
	return NPU_OK;
}
#endif
