/* An array of pointers that grows. All zero is empty. */
#pragma once

#include "proto/base.h"

struct list {
	void **items;
	size_t count, capacity;
};

/* Makes room, so that the next `more` calls of list_put() cannot fail. Returns 0 or -ENOMEM. */
int list_reserve(struct list *list, size_t more);

static inline void list_put(struct list *list, void *item)
{
	list->items[list->count++] = item;
}

/* Returns 0 or -ENOMEM. */
int list_insert(struct list *list, size_t position, void *item);
int list_append(struct list *list, void *item);
void list_remove(struct list *list, size_t position);
void list_free(struct list *list);
