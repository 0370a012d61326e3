/* From a head's outputs to ranked classes, or to the boxes that survive suppression. */
#include "candidates.h"
#include "channels.h"

__attribute__((weak)) void npu_custom_head(const struct npu_program *program, const int8_t *output,
					   struct npu_results *results);

static void append(struct npu_results *results, const struct npu_detection *item)
{
	if (results->count < results->capacity)
		results->items[results->count++] = *item;
	else
		results->truncated = true;
}

static void classify(const struct npu_program *program, const uint8_t *output,
		     struct npu_results *results)
{
	const struct npu_grid *grid = npu_at(program, program->header.head.grids.offset);
	const struct npu_channel *classes = npu_at(program, grid->classes);
	uint32_t count = program->header.head.classes;
	uint32_t wanted = count < NPU_RANKED_CLASSES ? count : NPU_RANKED_CLASSES;
	uint32_t entries[NPU_RANKED_CLASSES + 1], indices[NPU_RANKED_CLASSES + 1];
	struct softmax all = npu_softmax(program, classes, count, output, grid->logit_gain);

	for (uint32_t i = 0; i < count; i++) {
		uint32_t entry = look_up(program, classes + i, output);
		uint32_t at = i < wanted ? i : wanted;

		for (; at && entries[at - 1] < entry; at--) {
			entries[at] = entries[at - 1];
			indices[at] = indices[at - 1];
		}
		entries[at] = entry;
		indices[at] = i;
	}
	for (uint32_t i = 0; i < wanted; i++)
		append(results,
		       &(struct npu_detection){.class_index = indices[i],
					       .score = npu_probability(&all, entries[i])});
}

static int32_t shared_length(int32_t start, int32_t length, int32_t other, int32_t other_length)
{
	int32_t end = start + length, other_end = other + other_length;

	return (end < other_end ? end : other_end) - (start > other ? start : other);
}

static inline bool suppresses(const struct candidate *kept, const struct candidate *box,
			      uint32_t threshold)
{
	if (kept->x >= box->x + box->width || box->x >= kept->x + kept->width ||
	    kept->y >= box->y + box->height || box->y >= kept->y + kept->height ||
	    kept->class_index != box->class_index)
		return false;

	uint32_t shared = (uint32_t)shared_length(kept->x, kept->width, box->x, box->width) *
			  shared_length(kept->y, kept->height, box->y, box->height);
	uint64_t areas = (uint64_t)kept->width * kept->height + (uint32_t)box->width * box->height;

	/* shared / (areas - shared) > threshold, without a division. */
	return (uint64_t)shared * (ONE + threshold) > areas * threshold;
}

/* `kept` lists the boxes that this scan has kept; `earlier` are those of the scans before. */
static bool survives(const struct candidate *box, const struct candidate *kept,
		     const struct npu_detection *earlier, uint32_t count, uint32_t threshold)
{
	for (; kept; kept = kept->next)
		if (suppresses(kept, box, threshold))
			return false;
	for (; count; count--, earlier++) {
		struct candidate other = {
			.class_index = earlier->class_index,
			.x = earlier->x1,
			.y = earlier->y1,
			.width = earlier->x2 - earlier->x1,
			.height = earlier->y2 - earlier->y1,
		};

		if (suppresses(&other, box, threshold))
			return false;
	}
	return true;
}

static uint32_t square_root(uint32_t value)
{
	uint32_t root = 0;

	for (uint32_t bit = 1 << 15; bit; bit >>= 1)
		if ((root | bit) * (root | bit) <= value)
			root |= bit;
	return root;
}

static void append_box(const struct npu_head *head, const struct candidate *box,
		       struct npu_results *results)
{
	uint32_t product = box->rank >> 32;
	struct npu_detection item = {
		.class_index = box->class_index,
		.score = head->kind == NPU_HEAD_YUNET ? square_root(product) : product / ONE,
		.x1 = box->x,
		.y1 = box->y,
		.x2 = box->x + box->width,
		.y2 = box->y + box->height,
	};

	append(results, &item);
}

/* Kept boxes stay on the stack, since the caller's results may lie in slow DRAM. */
static void suppress(const struct npu_head *head, struct candidates *list,
		     struct npu_results *results)
{
	struct candidate *kept = NULL, *next;
	uint32_t earlier = results->count;

	for (unsigned bucket = BUCKETS; bucket-- && !results->truncated;) {
		for (struct candidate *box = list->buckets[bucket]; box; box = next) {
			next = box->next;
			if (survives(box, kept, results->items, earlier, head->iou_threshold)) {
				append_box(head, box, results);
				box->next = kept;
				kept = box;
			}
		}
	}
}

/* If more cells pass than the list holds, the rest follow in further scans. */
static void detect(const struct npu_program *program, const uint8_t *output,
		   struct npu_results *results)
{
	struct candidates list;

	list.taken = UINT64_MAX;
	do {
		npu_scan(program, output, &list);
		suppress(&program->header.head, &list, results);
		list.taken = list.dropped + 1;
	} while (list.dropped && !results->truncated);
}

void npu_decode(const struct npu_program *program, const void *output, struct npu_results *results)
{
	enum npu_head_kind kind = program->header.head.kind;

	results->count = 0;
	results->truncated = false;
	if (!program->base)
		return;
	if (kind == NPU_HEAD_CLASSIFIER)
		classify(program, output, results);
	else if (kind != NPU_HEAD_NONE)
		detect(program, output, results);
	else if (npu_custom_head)
		npu_custom_head(program, output, results);
}
