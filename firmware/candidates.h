/* The best few of any number of candidates, in order, in little memory and about constant time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CANDIDATES 96
#define BUCKET_BITS 6
#define BUCKETS (1 << BUCKET_BITS)

struct candidate {
	uint64_t rank; /* Unique; the higher the better. */
	uint32_t class_index;
	struct candidate *next;
};

/* Each bucket is a sorted list of the ranks that share their top bits. */
struct candidates {
	struct candidate pool[CANDIDATES];
	struct candidate *buckets[BUCKETS];
	uint32_t count;
	uint64_t dropped; /* The best rank that found no room; 0 if all did. */
};

static inline void candidates_clear(struct candidates *list)
{
	for (unsigned i = 0; i < BUCKETS; i++)
		list->buckets[i] = NULL;
	list->count = 0;
	list->dropped = 0;
}

/* Frees the worst entry for `rank`, unless that is worse still. */
static inline struct candidate *candidates_evict(struct candidates *list, uint64_t rank)
{
	struct candidate **link = list->buckets;

	while (!*link)
		link++;
	while ((*link)->next)
		link = &(*link)->next;

	struct candidate *worst = *link;

	if (rank < worst->rank) {
		list->dropped = rank;
		return NULL;
	}
	list->dropped = worst->rank;
	*link = NULL;
	return worst;
}

static inline void candidates_add(struct candidates *list, uint64_t rank, uint32_t class_index)
{
	if (rank < list->dropped)
		return;

	struct candidate *entry = list->count < CANDIDATES ? &list->pool[list->count++] :
							     candidates_evict(list, rank);
	struct candidate **link = &list->buckets[rank >> (64 - BUCKET_BITS)];

	if (!entry)
		return;
	while (*link && (*link)->rank > rank)
		link = &(*link)->next;
	*entry = (struct candidate){rank, class_index, *link};
	*link = entry;
}
