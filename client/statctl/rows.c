#include "client/statctl/rows.h"

#include "client/statctl/ctl.h"
#include "client/statctl/field.h"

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

json_t *only_part(json_t *params, const char *part)
{
	json_object_set_new(params, "parts", must(json_pack("[s]", part)));
	return params;
}

struct walk {
	rpc_visitor *visit;
	void *context;
	json_t *latest; /* of the series that came as objects, by kind */
};

// NOLINTNEXTLINE(misc-no-recursion): jansson bounds the depth
static void refill(json_t *object, json_t *values)
{
	void *member = json_object_iter(object);

	for (size_t i = 0; member && i < json_array_size(values); i++, member = json_object_iter_next(object, member))
		if (json_is_array(json_array_get(values, i)))
			refill(json_object_iter_value(member), json_array_get(values, i));
		else
			json_object_iter_set(object, member, json_array_get(values, i));
}

/* In a compact dump, an array has the members of the last object of its kind. */
static void visit_expanded(void *context, const char *part, json_t *row)
{
	struct walk *walk = context;
	json_t *series = json_object_get(walk->latest, field_text(json_array_get(row, 0), ""));

	if (series)
		refill(series, row);
	else if (strcmp(part, "series") == 0)
		json_object_set(walk->latest, field_text(row, "kind"), row);
	walk->visit(walk->context, part, series ? series : row);
}

int rows_walk(struct rpc *rpc, json_t *params, rpc_visitor *visit, void *context)
{
	AUTO(drop_json) json_t *latest = must(json_object());

	json_object_set_new(params, "compact", json_true());
	return rpc_walk(rpc, "dump", params, visit_expanded, &(struct walk){ visit, context, latest });
}
