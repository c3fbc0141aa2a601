#include "client/statctl/rows.h"

#include "client/statctl/ctl.h"

struct sorting {
	json_t *rows;
	row_order *order;
	const void *context;
};

static int index_compare(const void *left, const void *right, void *context)
{
	const struct sorting *sorting = context;
	size_t a = *(const size_t *)left, b = *(const size_t *)right;
	int order =
		sorting->order(json_array_get(sorting->rows, a), json_array_get(sorting->rows, b), sorting->context);

	return order ? order : COMPARE(a, b);
}

json_t *rows_sorted(json_t *rows, row_order *order, const void *context)
{
	size_t count = json_array_size(rows);
	AUTO(drop_memory) size_t *indices = must(calloc(count + 1, sizeof(*indices)));
	json_t *sorted = must(json_array());

	for (size_t i = 0; i < count; i++)
		indices[i] = i;
	qsort_r(indices, count, sizeof(*indices), index_compare, &(struct sorting){ rows, order, context });
	for (size_t i = 0; i < count; i++)
		json_array_append(sorted, json_array_get(rows, indices[i]));
	return sorted;
}
