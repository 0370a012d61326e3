/* The directory on the host. Each pair of words on standard input is a size, and 1 for a buffer.
 * After giving each a place, it writes the address and the directory to standard output. */
#include <stdio.h>

#include "directory.h"

static struct npu_directory dram;

void *npu_memory(uint32_t address)
{
	return address == NPU_DIRECTORY_ADDRESS ? &dram : NULL;
}
uint32_t npu_room(const void *pointer)
{
	return pointer ? 0 : MEMORY_BYTES;
}
void npu_flush(void)
{
}

int main(void)
{
	struct npu_directory directory;

	for (uint32_t wish[2], tag = 0; fread(wish, sizeof(wish), 1, stdin); tag++) {
		directory_read(&directory);

		uint32_t address = directory_find_room(&directory, wish[0], 0);

		if (address)
			directory_add(&directory, (struct npu_place){address, wish[0], tag, wish[1]});
		directory_write(&directory);
		fwrite(&address, sizeof(address), 1, stdout);
		fwrite(&dram, sizeof(dram), 1, stdout);
	}
	return 0;
}
