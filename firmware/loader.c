/* Once a bundle has passed, nothing that the library reads through it lies outside it. */
#include "npu.h"

#define REQUIRE(condition, subject)                                    \
	do {                                                           \
		if (!(condition))                                      \
			return npu_fail(NPU_MALFORMED, subject, 0, 0); \
	} while (0)

static enum npu_status check_sum(const char *subject, const void *data, uint32_t bytes,
				 uint32_t wanted)
{
	const uint32_t *word = data, *end = word + bytes / 4;
	uint32_t sum = 0;

	/* Fewer branches: on a soft CPU each costs as much as the sum. */
	for (const uint32_t *fours = word + bytes / 16 * 4; word != fours; word += 4) {
		sum = npu_checksum(npu_checksum(sum, word[0]), word[1]);
		sum = npu_checksum(npu_checksum(sum, word[2]), word[3]);
	}
	while (word != end)
		sum = npu_checksum(sum, *word++);
	return sum == wanted ? NPU_OK : npu_fail(NPU_DAMAGED, subject, sum, wanted);
}

static enum npu_status check_identity(const struct npu_header *header)
{
	struct npu_geometry hardware;

	if (header->magic != NPU_BUNDLE_MAGIC)
		return npu_fail(NPU_NO_PROGRAM, "", 0, 0);
	if (header->version != NPU_BUNDLE_VERSION)
		return npu_fail(NPU_OTHER_FORMAT, "", header->version, NPU_BUNDLE_VERSION);
	NPU_TRY(check_sum("header", (const uint8_t *)header + NPU_SEALED_FROM,
			  sizeof(*header) - NPU_SEALED_FROM, header->checksum));
	npu_read_geometry(&hardware);
#define COMPARE(name)                               \
	if (header->geometry.name != hardware.name) \
		return npu_fail(NPU_OTHER_HARDWARE, #name, header->geometry.name, hardware.name);
	NPU_EACH_OF_GEOMETRY(COMPARE)
	return NPU_OK;
}

/* The parts must follow each other, aligned, within the memory. */
static enum npu_status check_map(const struct npu_header *header, uint32_t room)
{
	const struct {
		uint32_t offset, bytes, copies;
	} parts[] = {
		{header->tables.offset, header->tables.bytes, 1},
		{header->commands.offset, header->commands.bytes, 1},
		{header->weights.offset, header->weights.bytes, 1},
		{header->input_buffer, header->input_bytes, 1},
		{header->output_buffers, header->output_bytes, NPU_OUTPUT_BUFFERS},
		{header->scratch, header->scratch_bytes, 1},
	};
	uint64_t end = sizeof(*header);

	for (unsigned i = 0; i < sizeof(parts) / sizeof(parts[0]); i++) {
		REQUIRE(parts[i].offset >= end, "memory map");
		REQUIRE((parts[i].offset | parts[i].bytes) % NPU_ALIGNMENT == 0, "memory map");
		end = parts[i].offset + (uint64_t)parts[i].bytes * parts[i].copies;
	}
	REQUIRE(end <= UINT32_MAX && header->tables.bytes, "memory map");
	REQUIRE(header->commands.bytes % (4 * NPU_COMMAND_WORDS) == 0, "commands");
	REQUIRE(header->cycle_limit, "cycle limit");
	return end <= room ? NPU_OK : npu_fail(NPU_TOO_LARGE, "", end, room);
}

enum npu_status npu_check_header(const struct npu_header *header, uint32_t room)
{
	NPU_TRY(check_identity(header));
	return check_map(header, room);
}

static enum npu_status check_section(const struct npu_program *program, const char *subject,
				     const struct npu_section *section)
{
	return check_sum(subject, npu_at(program, section->offset), section->bytes,
			 section->checksum);
}

static bool in_tables(const struct npu_program *program, uint32_t offset, uint32_t count,
		      uint32_t size)
{
	const struct npu_section *tables = &program->header.tables;

	return offset % 4 == 0 && offset >= tables->offset &&
	       offset + (uint64_t)count * size <= tables->offset + tables->bytes;
}

/* Any text in the tables ends, as their last byte is zero. */
static bool is_text(const struct npu_program *program, uint32_t offset)
{
	return in_tables(program, offset, 1, 1);
}

static bool are_texts(const struct npu_program *program, struct npu_array texts)
{
	if (!in_tables(program, texts.offset, texts.count, sizeof(uint32_t)))
		return false;

	const uint32_t *offsets = npu_at(program, texts.offset);

	for (uint32_t i = 0; i < texts.count; i++)
		if (!is_text(program, offsets[i]))
			return false;
	return true;
}

/* The bytes that `count` items span; UINT32_MAX if they overlap, or are none or too many. */
static uint32_t span(uint32_t count, uint32_t step, uint32_t bytes_each)
{
	if (!count || !bytes_each || (count > 1 && step < bytes_each))
		return UINT32_MAX;

	uint64_t bytes = (uint64_t)(count - 1) * step + bytes_each;

	return bytes < UINT32_MAX ? bytes : UINT32_MAX;
}

static bool is_tensor(const struct npu_program *program, const struct npu_tensor *tensor,
		      uint32_t buffer_bytes)
{
	if (!tensor->channels || !tensor->depth)
		return false;

	uint32_t planes = (tensor->channels - 1) / tensor->depth + 1;
	uint32_t row = span(tensor->width, tensor->depth, tensor->depth);
	uint32_t plane = span(tensor->height, tensor->row_bytes, row);
	uint64_t end = (uint64_t)tensor->offset + span(planes, tensor->plane_bytes, plane);
	uint32_t steps = tensor->offset | tensor->depth | tensor->row_bytes | tensor->plane_bytes;

	return end <= buffer_bytes && steps % 4 == 0 && is_text(program, tensor->name) &&
	       in_tables(program, tensor->scales, tensor->channels, sizeof(float)) &&
	       in_tables(program, tensor->shifts, tensor->channels, sizeof(float)) &&
	       in_tables(program, tensor->zero_points, tensor->channels, sizeof(int8_t));
}

static bool is_table(const struct npu_program *program, uint32_t offset)
{
	return in_tables(program, offset, NPU_TABLE_ENTRIES, sizeof(uint16_t));
}

static bool are_channels(const struct npu_program *program, uint32_t offset, uint32_t count,
			 uint32_t cells_bytes)
{
	if (!count || !in_tables(program, offset, count, sizeof(struct npu_channel)))
		return false;

	const struct npu_channel *channel = npu_at(program, offset);

	for (; count; count--, channel++)
		if (!is_table(program, channel->table) ||
		    (uint64_t)channel->offset + cells_bytes > program->header.output_bytes)
			return false;
	return true;
}

static bool is_grid(const struct npu_program *program, const struct npu_grid *grid)
{
	const struct npu_head *head = &program->header.head;
	uint32_t bytes =
		span(grid->height, grid->row_bytes, span(grid->width, grid->cell_bytes, 1));
	uint32_t longest = (uint32_t)NPU_MAX_STRIDE << NPU_SCORE_BITS;

	return grid->width <= NPU_MAX_GRID_SIDE && grid->height <= NPU_MAX_GRID_SIDE &&
	       grid->stride_x <= longest && grid->stride_y <= longest &&
	       are_channels(program, grid->classes, head->classes, bytes) &&
	       (!grid->objectness || are_channels(program, grid->objectness, 1, bytes)) &&
	       (head->kind == NPU_HEAD_CLASSIFIER ||
		are_channels(program, grid->box, 4 * head->bins, bytes));
}

static enum npu_status check_head(const struct npu_program *program)
{
	const struct npu_head *head = &program->header.head;
	struct npu_array grids = head->grids;

	if (head->kind == NPU_HEAD_NONE)
		return NPU_OK;
	REQUIRE(head->kind <= NPU_HEAD_LAST && head->bins - 1 < NPU_MAX_BINS, "head");
	REQUIRE(head->iou_threshold <= 1 << NPU_SCORE_BITS, "head");
	REQUIRE(is_table(program, head->halvings), "head");
	REQUIRE(*(const uint16_t *)npu_at(program, head->halvings), "head");
	REQUIRE(grids.count - 1 < NPU_MAX_GRIDS, "grids");
	REQUIRE(in_tables(program, grids.offset, grids.count, sizeof(struct npu_grid)), "grids");
	for (uint32_t i = 0; i < grids.count; i++)
		REQUIRE(is_grid(program,
				(const struct npu_grid *)npu_at(program, grids.offset) + i),
			"grids");
	return NPU_OK;
}

static enum npu_status check_tables(const struct npu_program *program)
{
	const struct npu_header *header = &program->header;
	struct npu_array outputs = header->outputs;

	REQUIRE(program->base[header->tables.offset + header->tables.bytes - 1] == 0, "texts");
	REQUIRE(is_text(program, header->name), "texts");
	REQUIRE(are_texts(program, header->layers) && are_texts(program, header->labels), "texts");
	REQUIRE(is_tensor(program, &header->input, header->input_bytes), "input");
	REQUIRE(in_tables(program, outputs.offset, outputs.count, sizeof(struct npu_tensor)),
		"outputs");
	for (uint32_t i = 0; i < outputs.count; i++)
		REQUIRE(is_tensor(program, npu_outputs(program) + i, header->output_bytes),
			"outputs");
	return check_head(program);
}

static enum npu_status check_bundle(struct npu_program *program)
{
	const struct npu_header *header = &program->header;
	uint32_t room = npu_room(program->base);

	if (room < sizeof(*header) || (uintptr_t)program->base % NPU_ALIGNMENT)
		return npu_fail(NPU_BAD_BUFFER, "program", 0, 0);
	npu_flush();
	program->header = *(const struct npu_header *)program->base;
	NPU_TRY(npu_check_header(header, room));
	NPU_TRY(check_section(program, "tables", &header->tables));
	NPU_TRY(check_section(program, "commands", &header->commands));
	if (!header->trusted)
		NPU_TRY(check_section(program, "weights", &header->weights));
	return check_tables(program);
}

enum npu_status npu_check(struct npu_program *program, void *bundle)
{
	program->base = bundle;

	enum npu_status status = check_bundle(program);

	if (status != NPU_OK)
		program->base = NULL;
	return status;
}

const char *npu_text(const struct npu_program *program, struct npu_array texts, uint32_t index)
{
	const uint32_t *offsets = npu_at(program, texts.offset);

	return index < texts.count ? npu_at(program, offsets[index]) : NULL;
}
