/* The list, in DRAM, of what has a place there. litenpu/bundle/directory.py follows the same rules.
 * Change a copy, and write it back within the same turn. */
#pragma once

#include "npu.h"

/* Anything but a sound directory, as after power-up, reads as an empty one. */
void directory_read(struct npu_directory *directory);
void directory_write(struct npu_directory *directory);

/* Whether the span lies in DRAM, clear of the firmware's data and of what the SoC reserves. */
bool directory_allows(uint32_t address, uint32_t bytes);

/* The lowest free address, after giving up as few of the oldest programs as it takes, and none of
 * the first `spared`. 0 if there is none. */
uint32_t directory_find_room(const struct npu_directory *directory, uint32_t bytes, int spared);

/* Drops whatever overlaps the span. */
void directory_clear(struct npu_directory *directory, uint32_t address, uint32_t bytes);

/* A program goes first and a buffer last. A full list loses its oldest program. */
void directory_add(struct npu_directory *directory, struct npu_place place);

bool directory_lists(const struct npu_directory *directory, struct npu_place place);
