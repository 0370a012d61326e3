/* Heads in integers. The bundle has a table for each channel, so most functions are one look-up.
 *
 * A detector takes two steps. The scan compares one stored byte of each cell with a threshold,
 * and scores the few cells that pass. Suppression then decodes their boxes, best first. If more
 * pass than the list holds, both steps repeat on the rest.
 */
#include "candidates.h"
#include "npu.h"

#define ONE (1u << NPU_SCORE_BITS)
#define TO_PIXELS (NPU_SCORE_BITS - NPU_PIXEL_BITS)
#define LONGEST_REACH INT16_MAX /* Keeps an area within 32 bits. */

/* A cell's place: its grid, row and column. Among equal scores the first place wins. */
#define SIDE_BITS 12
_Static_assert(NPU_MAX_GRID_SIDE <= 1 << SIDE_BITS && NPU_MAX_GRIDS <= 1 << (32 - 2 * SIDE_BITS),
	       "a place must fit a word");

__attribute__((weak)) void npu_custom_head(const struct npu_program *program, const int8_t *output,
					   struct npu_results *results);

struct decoder {
	const uint8_t *base;
	const uint8_t *output;
	const struct npu_head *head;
	const struct npu_grid *grids;
	uint64_t taken; /* Ranks from this one up went through suppression already. */
	struct candidates candidates;
};

static const struct npu_channel *channels_at(const struct decoder *decoder, uint32_t offset)
{
	return (const struct npu_channel *)(decoder->base + offset);
}

static uint32_t look_up(const struct decoder *decoder, const struct npu_channel *channel,
			const uint8_t *cell)
{
	return ((const uint16_t *)(decoder->base + channel->table))[cell[channel->offset]];
}

/* The largest entry of `count` channels, and the index of the first that has it. */
static uint32_t largest(const struct decoder *decoder, const struct npu_channel *channels,
			uint32_t count, const uint8_t *cell, uint32_t *index)
{
	uint32_t best = look_up(decoder, channels, cell);

	*index = 0;
	for (uint32_t i = 1; i < count; i++) {
		uint32_t entry = look_up(decoder, channels + i, cell);

		if (entry > best) {
			best = entry;
			*index = i;
		}
	}
	return best;
}

/* ---- Softmax ---- */

struct softmax {
	uint32_t top, top_index;
	uint64_t sum;    /* Of the weights. */
	uint64_t moment; /* Of index * weight. */
};

/* 2^30 * exp(-difference) */
static uint32_t weight(const struct decoder *decoder, uint32_t difference, uint32_t gain)
{
	const uint16_t *halvings = (const uint16_t *)(decoder->base + decoder->head->halvings);
	uint32_t steps = ((uint64_t)difference * gain + (1 << 15)) >> 16;
	uint32_t whole = steps / NPU_TABLE_ENTRIES;

	return whole < 31 ? (uint32_t)halvings[steps % NPU_TABLE_ENTRIES] << 15 >> whole : 0;
}

static struct softmax softmax(const struct decoder *decoder, const struct npu_channel *channels,
			      uint32_t count, const uint8_t *cell, uint32_t gain)
{
	struct softmax result = {0};

	result.top = largest(decoder, channels, count, cell, &result.top_index);
	for (uint32_t i = 0; i < count; i++) {
		uint32_t share = weight(decoder, result.top - look_up(decoder, channels + i, cell), gain);

		result.sum += share;
		result.moment += (uint64_t)i * share;
	}
	return result;
}

static uint32_t probability(const struct decoder *decoder, const struct softmax *all,
			    uint32_t entry, uint32_t gain)
{
	return (uint64_t)weight(decoder, all->top - entry, gain) * (ONE - 1) / all->sum;
}

/* ---- Classifiers ---- */

static void rank_classes(const struct decoder *decoder, struct npu_results *results)
{
	const struct npu_channel *classes = channels_at(decoder, decoder->grids->classes);
	uint32_t count = decoder->head->classes, gain = decoder->grids->logit_gain;
	uint32_t wanted = count < NPU_RANKED_CLASSES ? count : NPU_RANKED_CLASSES;
	uint32_t entries[NPU_RANKED_CLASSES + 1], indices[NPU_RANKED_CLASSES + 1];
	struct softmax all = softmax(decoder, classes, count, decoder->output, gain);

	for (uint32_t i = 0; i < count; i++) {
		uint32_t entry = look_up(decoder, classes + i, decoder->output);
		uint32_t at = i < wanted ? i : wanted;

		for (; at && entries[at - 1] < entry; at--) {
			entries[at] = entries[at - 1];
			indices[at] = indices[at - 1];
		}
		entries[at] = entry;
		indices[at] = i;
	}
	results->truncated = wanted > results->capacity;
	for (uint32_t i = 0; i < wanted && i < results->capacity; i++)
		results->items[results->count++] = (struct npu_detection){
			.class_index = indices[i],
			.score = probability(decoder, &all, entries[i], gain),
		};
}

/* ---- The scan ---- */

/* `gate` is the channel that let the cell through: its objectness, or else one of its classes. */
static void offer(struct decoder *decoder, const struct npu_grid *grid,
		  const struct npu_channel *gate, const uint8_t *cell, uint32_t place)
{
	const struct npu_head *head = decoder->head;
	const struct npu_channel *classes = channels_at(decoder, grid->classes);
	uint32_t score, class_index;

	if (head->kind == NPU_HEAD_YOLOV2) {
		struct softmax all = softmax(decoder, classes, head->classes, cell, grid->logit_gain);

		score = probability(decoder, &all, all.top, grid->logit_gain);
		class_index = all.top_index;
	} else {
		score = largest(decoder, classes, head->classes, cell, &class_index);
	}
	if (!grid->objectness && gate != classes + class_index)
		return;

	uint32_t product = score * (grid->objectness ? look_up(decoder, gate, cell) : ONE);
	uint64_t rank = (uint64_t)product << 32 | (uint32_t)~place;

	if (product >= head->least_product && rank < decoder->taken)
		candidates_add(&decoder->candidates, rank, class_index);
}

/* The index of the first of the bytes `from` to `count`, `step` apart, that is `least` or more. */
static uint32_t find(const int8_t *bytes, uint32_t from, uint32_t count, size_t step, int32_t least)
{
	for (size_t at = from * step; from < count && bytes[at] < least; at += step)
		from++;
	return from;
}

static void scan_channel(struct decoder *decoder, uint32_t index, const struct npu_channel *gate)
{
	const struct npu_grid grid = decoder->grids[index];
	uint32_t offset = gate->offset;
	int32_t least = gate->least;

	for (uint32_t y = 0; y < grid.height; y++) {
		const uint8_t *row = decoder->output + y * grid.row_bytes;
		const int8_t *bytes = (const int8_t *)row + offset;

		for (uint32_t x = 0; (x = find(bytes, x, grid.width, grid.cell_bytes, least)) < grid.width; x++)
			offer(decoder, &grid, gate, row + x * grid.cell_bytes,
			      (index << SIDE_BITS | y) << SIDE_BITS | x);
	}
}

static void scan(struct decoder *decoder)
{
	candidates_clear(&decoder->candidates);
	for (uint32_t index = 0; index < decoder->head->grids.count; index++) {
		const struct npu_grid *grid = decoder->grids + index;

		if (grid->objectness)
			scan_channel(decoder, index, channels_at(decoder, grid->objectness));
		else
			for (uint32_t i = 0; i < decoder->head->classes; i++)
				scan_channel(decoder, index, channels_at(decoder, grid->classes) + i);
	}
}

/* ---- Boxes ---- */

/* YOLOv8: how far one edge lies from the cell's middle. */
static int32_t reach(const struct decoder *decoder, const struct npu_grid *grid, unsigned edge,
		     const uint8_t *cell)
{
	uint32_t bins = decoder->head->bins;
	const struct npu_channel *channels = channels_at(decoder, grid->box) + edge * bins;
	struct softmax all = softmax(decoder, channels, bins, cell, grid->logit_gain);
	uint64_t strides = all.moment * ONE / all.sum;
	uint64_t pixels = strides * (edge % 2 ? grid->stride_y : grid->stride_x) / ONE >> TO_PIXELS;

	return pixels < LONGEST_REACH ? pixels : LONGEST_REACH;
}

static void decode_box(const struct decoder *decoder, uint32_t place, struct npu_detection *box)
{
	const struct npu_grid *grid = decoder->grids + (place >> 2 * SIDE_BITS);
	uint32_t column = place % (1 << SIDE_BITS), row = (place >> SIDE_BITS) % (1 << SIDE_BITS);
	const uint8_t *cell = decoder->output + row * grid->row_bytes + column * grid->cell_bytes;
	int32_t x = column * grid->stride_x >> TO_PIXELS, y = row * grid->stride_y >> TO_PIXELS;

	if (decoder->head->kind == NPU_HEAD_YOLOV8) {
		x += grid->stride_x / 2 >> TO_PIXELS;
		y += grid->stride_y / 2 >> TO_PIXELS;
		box->x1 = x - reach(decoder, grid, 0, cell);
		box->y1 = y - reach(decoder, grid, 1, cell);
		box->x2 = x + reach(decoder, grid, 2, cell);
		box->y2 = y + reach(decoder, grid, 3, cell);
		return;
	}

	const struct npu_channel *terms = channels_at(decoder, grid->box);
	int32_t width = look_up(decoder, terms + 2, cell), height = look_up(decoder, terms + 3, cell);

	box->x1 = x + (int32_t)look_up(decoder, terms, cell) - NPU_CENTRE_BIAS - width / 2;
	box->y1 = y + (int32_t)look_up(decoder, terms + 1, cell) - NPU_CENTRE_BIAS - height / 2;
	box->x2 = box->x1 + width;
	box->y2 = box->y1 + height;
}

/* ---- Suppression ---- */

static int32_t shared_length(int32_t start, int32_t end, int32_t other_start, int32_t other_end)
{
	return (end < other_end ? end : other_end) - (start > other_start ? start : other_start);
}

static uint32_t area(const struct npu_detection *box)
{
	return (uint32_t)(box->x2 - box->x1) * (uint32_t)(box->y2 - box->y1);
}

static bool suppresses(const struct npu_detection *kept, const struct npu_detection *box,
		       uint32_t threshold)
{
	if (kept->x2 <= box->x1 || kept->x1 >= box->x2 || kept->y2 <= box->y1 ||
	    kept->y1 >= box->y2 || kept->class_index != box->class_index)
		return false;

	uint32_t shared = (uint32_t)shared_length(kept->x1, kept->x2, box->x1, box->x2) *
			  (uint32_t)shared_length(kept->y1, kept->y2, box->y1, box->y2);

	/* shared / (both areas - shared) > threshold, without a division. */
	return (uint64_t)shared * (ONE + threshold) > ((uint64_t)area(kept) + area(box)) * threshold;
}

static uint32_t square_root(uint32_t value)
{
	uint32_t root = 0;

	for (uint32_t bit = 1 << 15; bit; bit >>= 1)
		if ((root | bit) * (root | bit) <= value)
			root |= bit;
	return root;
}

static void keep_or_drop(const struct decoder *decoder, const struct candidate *candidate,
			 struct npu_results *results)
{
	uint32_t product = candidate->rank >> 32;
	struct npu_detection box = {.class_index = candidate->class_index};

	decode_box(decoder, ~(uint32_t)candidate->rank, &box);
	for (uint32_t i = 0; i < results->count; i++)
		if (suppresses(results->items + i, &box, decoder->head->iou_threshold))
			return;
	box.score = decoder->head->kind == NPU_HEAD_YUNET ? square_root(product) : product / ONE;
	if (results->count < results->capacity)
		results->items[results->count++] = box;
	else
		results->truncated = true;
}

static void detect(struct decoder *decoder, struct npu_results *results)
{
	const struct candidates *list = &decoder->candidates;

	decoder->taken = UINT64_MAX;
	do {
		scan(decoder);
		for (unsigned bucket = BUCKETS; bucket--;)
			for (const struct candidate *each = list->buckets[bucket];
			     each && !results->truncated; each = each->next)
				keep_or_drop(decoder, each, results);
		decoder->taken = list->dropped + 1;
	} while (list->dropped && !results->truncated);
}

void npu_decode(const struct npu_program *program, const void *output, struct npu_results *results)
{
	struct decoder decoder;

	results->count = 0;
	results->truncated = false;
	if (!program->base)
		return;
	if (program->header.head.kind == NPU_HEAD_NONE) {
		if (npu_custom_head)
			npu_custom_head(program, output, results);
		return;
	}
	decoder.base = program->base;
	decoder.output = output;
	decoder.head = &program->header.head;
	decoder.grids = npu_at(program, decoder.head->grids.offset);
	if (decoder.head->kind == NPU_HEAD_CLASSIFIER)
		rank_classes(&decoder, results);
	else
		detect(&decoder, results);
}
