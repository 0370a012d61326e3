/* Reading a head's channels. Each has a table, so a function of one value is one look-up. */
#pragma once

#include "npu.h"

#define ONE (1u << NPU_SCORE_BITS)

/* `cell` is the output buffer, advanced to the cell's row and column. */
static inline uint32_t look_up(const struct npu_program *program, const struct npu_channel *channel,
			       const uint8_t *cell)
{
	return ((const uint16_t *)npu_at(program, channel->table))[cell[channel->offset]];
}

/* The largest entry of `count` channels, and the index of the first that has it. */
static inline uint32_t largest(const struct npu_program *program,
			       const struct npu_channel *channels, uint32_t count,
			       const uint8_t *cell, uint32_t *index)
{
	uint32_t best = look_up(program, channels, cell);

	*index = 0;
	for (uint32_t i = 1; i < count; i++) {
		uint32_t entry = look_up(program, channels + i, cell);

		if (entry > best) {
			best = entry;
			*index = i;
		}
	}
	return best;
}

struct softmax {
	const uint16_t *halvings;
	uint32_t gain;
	uint32_t top, top_index;
	uint64_t sum;	 /* Of the channels' weights. */
	uint64_t moment; /* Of index * weight. */
};

struct softmax npu_softmax(const struct npu_program *program, const struct npu_channel *channels,
			   uint32_t count, const uint8_t *cell, uint32_t gain);

/* Of a channel with this entry; less than ONE. */
uint32_t npu_probability(const struct softmax *softmax, uint32_t entry);
