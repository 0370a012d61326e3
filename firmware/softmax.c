#include "channels.h"

/* 2^30 * exp(logit - largest logit) */
static uint32_t weight(const struct softmax *softmax, uint32_t entry)
{
	uint32_t steps = ((uint64_t)(softmax->top - entry) * softmax->gain + (1 << 15)) >> 16;
	uint32_t whole = steps / NPU_TABLE_ENTRIES, part = steps % NPU_TABLE_ENTRIES;

	return whole < 31 ? (uint32_t)softmax->halvings[part] << 15 >> whole : 0;
}

struct softmax npu_softmax(const struct npu_program *program, const struct npu_channel *channels,
			   uint32_t count, const uint8_t *cell, uint32_t gain)
{
	struct softmax softmax = {
		.halvings = npu_at(program, program->header.head.halvings),
		.gain = gain,
	};

	softmax.top = largest(program, channels, count, cell, &softmax.top_index);
	for (uint32_t i = 0; i < count; i++) {
		uint32_t share = weight(&softmax, look_up(program, channels + i, cell));

		softmax.sum += share;
		softmax.moment += (uint64_t)i * share;
	}
	return softmax;
}

uint32_t npu_probability(const struct softmax *softmax, uint32_t entry)
{
	return (uint64_t)weight(softmax, entry) * (ONE - 1) / softmax->sum;
}
