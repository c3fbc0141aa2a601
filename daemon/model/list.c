#include "daemon/model/list.h"

#include <errno.h>
#include <string.h>

int list_reserve(struct list *list, size_t more)
{
	if (more <= list->capacity - list->count)
		return 0;

	size_t capacity = greatest(list->count + more, list->capacity + list->capacity / 2 + 4);
	void **items = reallocarray(list->items, capacity, sizeof(void *));

	if (!items)
		return -ENOMEM;
	list->items = items;
	list->capacity = capacity;
	return 0;
}

int list_insert(struct list *list, size_t position, void *item)
{
	int r = list_reserve(list, 1);

	if (r < 0)
		return r;
	memmove(list->items + position + 1, list->items + position, (list->count++ - position) * sizeof(void *));
	list->items[position] = item;
	return 0;
}

int list_append(struct list *list, void *item)
{
	return list_insert(list, list->count, item);
}

void list_remove(struct list *list, size_t position)
{
	memmove(list->items + position, list->items + position + 1, (--list->count - position) * sizeof(void *));
	if (!list->count)
		list_free(list);
}

void list_free(struct list *list)
{
	free(list->items);
	*list = (struct list){};
}
