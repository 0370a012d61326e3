/* The BIOS commands that list, choose, add and remove programs. */
#include <stdio.h>
#include <string.h>

#include "bios.h"
#include "directory.h"

static void list_command(int count, char **parameters)
{
	struct npu_directory directory;
	struct npu_program program;

	(void)parameters;
	if (count) {
		printf("npu_list\n");
		return;
	}
	directory_read(&directory);
	if (!directory.count)
		printf("No program is listed\n");
	for (uint32_t i = 0; i < directory.count; i++) {
		const struct npu_place *place = directory.places + i;

		printf("%c %p %10u bytes  ", i || place->buffer ? ' ' : '*',
		       npu_memory(place->address), (unsigned)place->bytes);
		if (place->buffer)
			printf("buffer %u\n", (unsigned)place->tag);
		else if (!bios_failed(npu_check(&program, npu_memory(place->address))))
			printf("%s\n", (const char *)npu_at(&program, program.header.name));
	}
}
define_turn_command(npu_list, list_command, "List the programs in DRAM");

static bool is_address(const char *text, void **pointer)
{
	uint32_t address;

	if (strncmp(text, "0x", 2) != 0 || !bios_number(text, 16, &address) || !address)
		return false;
	*pointer = (void *)(uintptr_t)address;
	return true;
}

static enum npu_status locate(const char *text, void **place)
{
	if (is_address(text, place) || (*place = npu_locate(text)))
		return NPU_OK;
	return npu_fail(NPU_NOT_FOUND, text, 0, 0);
}

static void print_current(void)
{
	printf("%s is at %p\n", (const char *)npu_at(&bios_program, bios_program.header.name),
	       bios_program.base);
}

static void select_command(int count, char **parameters)
{
	void *bundle;

	bios_forget_steps();
	if (count != 1)
		printf("npu_select name|address\n");
	else if (!bios_failed(locate(parameters[0], &bundle)) &&
		 !bios_failed(npu_select(&bios_program, bundle)))
		print_current();
}
define_turn_command(npu_select, select_command, "Choose the program that the other commands run");

static void add_command(int count, char **parameters)
{
	void *image;

	bios_forget_steps();
	if (count != 1 || !is_address(parameters[0], &image))
		printf("npu_add address\n");
	else if (!bios_failed(npu_install(&bios_program, image)))
		print_current();
}
define_turn_command(npu_add, add_command, "Give a bundle in memory a place of its own in DRAM");

static void remove_command(int count, char **parameters)
{
	void *place = NULL;

	if (count != 1)
		printf("npu_remove name|address|all\n");
	else if (bios_is(parameters[0], "all") || !bios_failed(locate(parameters[0], &place)))
		bios_failed(npu_remove(place));
}
define_turn_command(npu_remove, remove_command, "Free the place of a program or a buffer");
