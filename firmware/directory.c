#include <generated/npu_reserved.h>

#include "directory.h"

#define SPAN(first, size) {.address = (first), .bytes = (size)},
static const struct npu_place reserved[] = {NPU_EACH_OF_RESERVED(SPAN)};
#define RESERVED (sizeof(reserved) / sizeof(reserved[0]))

static bool overlaps(const struct npu_place *place, uint32_t address, uint32_t bytes)
{
	return place->address < (uint64_t)address + bytes &&
	       address < (uint64_t)place->address + place->bytes;
}

static bool fits(uint32_t address, uint32_t bytes)
{
	return (uint64_t)address + bytes <= npu_room(npu_memory(0));
}

bool directory_allows(uint32_t address, uint32_t bytes)
{
	for (unsigned i = 0; i < RESERVED; i++)
		if (overlaps(reserved + i, address, bytes))
			return false;
	return fits(address, bytes);
}

static uint32_t sum_of(const struct npu_directory *directory)
{
	uint32_t sum = 0;

	for (uint32_t i = 0; i < directory->count; i++) {
		const struct npu_place *place = directory->places + i;

		sum = npu_checksum(npu_checksum(sum, place->address), place->bytes);
		sum = npu_checksum(npu_checksum(sum, place->tag), place->buffer);
	}
	return sum;
}

static void drop(struct npu_directory *directory, uint32_t index)
{
	for (directory->count--; index < directory->count; index++)
		directory->places[index] = directory->places[index + 1];
}

static void copy(struct npu_directory *to, const struct npu_directory *from)
{
	uint32_t count = from->count;

	to->magic = from->magic;
	to->checksum = from->checksum;
	to->count = count <= NPU_MAX_PLACES ? count : 0;
	for (uint32_t i = 0; i < to->count; i++)
		to->places[i] = from->places[i];
}

void directory_read(struct npu_directory *directory)
{
	npu_flush();
	copy(directory, npu_memory(NPU_DIRECTORY_ADDRESS));
	if (directory->magic != NPU_DIRECTORY_MAGIC || directory->checksum != sum_of(directory))
		directory->count = 0;
	/* DRAM can outlast a new bitstream that reserves more. */
	for (uint32_t i = directory->count; i--;)
		if (!directory_allows(directory->places[i].address, directory->places[i].bytes))
			drop(directory, i);
}

void directory_write(struct npu_directory *directory)
{
	directory->magic = NPU_DIRECTORY_MAGIC;
	directory->checksum = sum_of(directory);
	copy(npu_memory(NPU_DIRECTORY_ADDRESS), directory);
	npu_flush();
}

/* What lies in the way of the span, if only the buffers and the first `kept` programs count. */
static const struct npu_place *obstacle(const struct npu_directory *directory, uint32_t kept,
					uint32_t address, uint32_t bytes)
{
	for (unsigned i = 0; i < RESERVED; i++)
		if (overlaps(reserved + i, address, bytes))
			return reserved + i;
	for (uint32_t i = 0; i < directory->count; i++) {
		const struct npu_place *place = directory->places + i;

		if ((i < kept || place->buffer) && overlaps(place, address, bytes))
			return place;
	}
	return NULL;
}

uint32_t directory_find_room(const struct npu_directory *directory, uint32_t bytes, int spared)
{
	for (int kept = NPU_MAX_PLACES; kept >= spared; kept--) {
		uint32_t address = NPU_PROGRAMS_ADDRESS;

		while (fits(address, bytes)) {
			const struct npu_place *other = obstacle(directory, kept, address, bytes);

			if (!other)
				return address;
			address = (other->address + other->bytes + NPU_ALIGNMENT - 1) &
				  -NPU_ALIGNMENT;
		}
	}
	return 0;
}

void directory_clear(struct npu_directory *directory, uint32_t address, uint32_t bytes)
{
	for (uint32_t i = directory->count; i--;)
		if (overlaps(directory->places + i, address, bytes))
			drop(directory, i);
}

void directory_add(struct npu_directory *directory, struct npu_place place)
{
	directory_clear(directory, place.address, place.bytes);
	if (directory->count == NPU_MAX_PLACES) {
		uint32_t oldest = NPU_MAX_PLACES - 1;

		while (oldest && directory->places[oldest].buffer)
			oldest--;
		drop(directory, oldest);
	}

	uint32_t index = directory->count++;

	for (; index && !place.buffer; index--)
		directory->places[index] = directory->places[index - 1];
	directory->places[index] = place;
}

bool directory_lists(const struct npu_directory *directory, struct npu_place place)
{
	for (uint32_t i = 0; i < directory->count && i < NPU_MAX_PLACES; i++) {
		const struct npu_place *listed = directory->places + i;

		if (listed->address == place.address && listed->bytes == place.bytes &&
		    listed->tag == place.tag && listed->buffer == place.buffer)
			return true;
	}
	return false;
}
