/* Finds a detector's candidate boxes.
 *
 * Most cells hold nothing, so one stored byte of each, its *gate*, is compared with a threshold
 * first. The gate is the objectness; a head without one has a gate for each class.
 */
#include "candidates.h"
#include "channels.h"

#define TO_PIXELS (NPU_SCORE_BITS - NPU_PIXEL_BITS)
#define LONGEST_REACH INT16_MAX /* Two of them make a width. */

/* The records are copied out of the DRAM, which is several times slower than the stack. */
struct scan {
	const struct npu_program *program;
	const uint8_t *output;
	struct candidates *list;
	uint32_t first_cell; /* Cells are numbered through all grids. */
	struct npu_grid grid;
	struct npu_channel box[4], gate;
	uint32_t gate_class;
};

/* YOLOv8: how far one edge lies from the cell's middle. */
static uint32_t reach(const struct scan *scan, unsigned edge, const uint8_t *cell)
{
	const struct npu_grid *grid = &scan->grid;
	const struct npu_channel *box = npu_at(scan->program, grid->box);
	uint32_t bins = scan->program->header.head.bins;
	struct softmax all =
		npu_softmax(scan->program, box + edge * bins, bins, cell, grid->logit_gain);
	uint64_t strides = all.moment * ONE / all.sum;
	uint64_t pixels = strides * (edge % 2 ? grid->stride_y : grid->stride_x) / ONE >> TO_PIXELS;

	return pixels < LONGEST_REACH ? pixels : LONGEST_REACH;
}

static void decode_box(const struct scan *scan, const uint8_t *cell, uint32_t column, uint32_t row,
		       struct candidate *box)
{
	const struct npu_program *program = scan->program;
	const struct npu_grid *grid = &scan->grid;
	int32_t x = column * grid->stride_x >> TO_PIXELS, y = row * grid->stride_y >> TO_PIXELS;

	if (program->header.head.kind == NPU_HEAD_YOLOV8) {
		int32_t left = reach(scan, 0, cell), top = reach(scan, 1, cell);

		box->x = x + (int32_t)(grid->stride_x / 2 >> TO_PIXELS) - left;
		box->y = y + (int32_t)(grid->stride_y / 2 >> TO_PIXELS) - top;
		box->width = left + reach(scan, 2, cell);
		box->height = top + reach(scan, 3, cell);
		return;
	}
	x += (int32_t)look_up(program, &scan->box[0], cell) - NPU_CENTRE_BIAS;
	y += (int32_t)look_up(program, &scan->box[1], cell) - NPU_CENTRE_BIAS;
	box->width = look_up(program, &scan->box[2], cell);
	box->height = look_up(program, &scan->box[3], cell);
	box->x = x - box->width / 2;
	box->y = y - box->height / 2;
}

static void offer(const struct scan *scan, const uint8_t *cell, uint32_t column, uint32_t row)
{
	const struct npu_program *program = scan->program;
	const struct npu_head *head = &program->header.head;
	const struct npu_grid *grid = &scan->grid;
	const struct npu_channel *classes = npu_at(program, grid->classes);
	uint32_t product, class_index;

	if (head->kind == NPU_HEAD_YOLOV2) {
		struct softmax all =
			npu_softmax(program, classes, head->classes, cell, grid->logit_gain);

		product = npu_probability(&all, all.top);
		class_index = all.top_index;
	} else {
		product = largest(program, classes, head->classes, cell, &class_index);
	}
	if (grid->objectness)
		product *= look_up(program, &scan->gate, cell);
	else if (class_index == scan->gate_class)
		product *= ONE;
	else
		return; /* Its best class's gate offers this cell. */
	if (product < head->least_product)
		return;

	/* Among equal scores, the first cell ranks highest. */
	uint32_t order = ~(scan->first_cell + row * grid->width + column);
	struct candidate *box = candidates_add(scan->list, (uint64_t)product << 32 | order);

	if (box) {
		box->class_index = class_index;
		decode_box(scan, cell, column, row, box);
	}
}

/* Skips the bytes, `step` apart, that are below `least`. Returns how many of `left` remain. */
static inline __attribute__((always_inline)) uint32_t skip(const int8_t *byte, uint32_t left,
							   size_t step, int32_t least)
{
	while (left >= 4 && byte[0] < least && byte[step] < least && byte[2 * step] < least &&
	       byte[3 * step] < least) {
		byte += 4 * step;
		left -= 4;
	}
	for (; left && *byte < least; byte += step)
		left--;
	return left;
}

static void scan_gate(const struct scan *scan)
{
	size_t offset = scan->gate.offset, step = scan->grid.cell_bytes;
	uint32_t width = scan->grid.width;
	int32_t least = scan->gate.least;

	for (uint32_t y = 0; y < scan->grid.height; y++) {
		const uint8_t *row = scan->output + y * scan->grid.row_bytes;

		for (uint32_t x = 0; x < width; x++) {
			const int8_t *byte = (const int8_t *)row + offset + x * step;

			/* With the usual step as a constant, a cell takes just a load and a branch.
			 */
			x = width - (step == 16 ? skip(byte, width - x, 16, least)
						: skip(byte, width - x, step, least));
			if (x < width)
				offer(scan, row + x * step, x, y);
		}
	}
}

void npu_scan(const struct npu_program *program, const uint8_t *output, struct candidates *list)
{
	const struct npu_head *head = &program->header.head;
	const struct npu_grid *grids = npu_at(program, head->grids.offset);
	struct scan scan = {.program = program, .output = output, .list = list};

	candidates_clear(list);
	for (uint32_t index = 0; index < head->grids.count; index++) {
		scan.grid = grids[index];

		uint32_t objectness = scan.grid.objectness;
		const struct npu_channel *box = npu_at(program, scan.grid.box);
		const struct npu_channel *gates = npu_at(program, objectness ?: scan.grid.classes);

		for (unsigned i = 0; i < 4; i++)
			scan.box[i] = box[i];
		for (uint32_t i = 0; i < (objectness ? 1 : head->classes); i++) {
			scan.gate = gates[i];
			scan.gate_class = i;
			scan_gate(&scan);
		}
		scan.first_cell += scan.grid.width * scan.grid.height;
	}
}
