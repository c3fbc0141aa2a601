/* The two ways in agree. */
#include <inttypes.h>

#include "tests/programs/client.h"

#define UPDATES 20000

static struct connection connection;

/* One update's series, spelled for each way in. */
struct subject {
	char name[16], values[2][8], json[128];
	const char *labels[5];
};

static void subject_pick(struct subject *subject)
{
	uint64_t shape = random_below(4);
	const char *first = shape == 3 ? "zone" : "queue", *second = shape == 3 ? "queue" : "zone";

	*subject = (struct subject){ .labels = { shape ? first : nullptr, subject->values[0],
		                                 shape > 1 ? second : nullptr, subject->values[1] } };
	snprintf(subject->name, sizeof(subject->name), "série.%d", (int)random_below(5));
	for (size_t i = 0; i < 2; i++)
		snprintf(subject->values[i], sizeof(subject->values[i]), "v%d", (int)random_below(3));
	if (shape == 1)
		snprintf(subject->json, sizeof(subject->json), "'%s':'%s'", first, subject->values[0]);
	if (shape > 1)
		snprintf(subject->json, sizeof(subject->json), "'%s':'%s','%s':'%s'", first, subject->values[0], second,
		         subject->values[1]);
}

static void push(const struct subject *subject, const char *member, const char *value)
{
	notify(connection, "push", "{'labels':{%s},'%s':{'%s':%s}}", subject->json, member, subject->name, value);
}

static void update_resource(const struct subject *subject, uint64_t bytes)
{
	bool unpaired = subject->name[strlen(subject->name) - 1] == '0';
	statd_resource resource = statd_resource_get(subject->name, subject->labels, unpaired ? STATD_UNPAIRED : 0);
	bool acquired = random_below(4), releasing = acquired && random_below(2),
	     released = releasing && random_below(4);

	statd_resource_acquiring(resource);
	if (acquired)
		statd_resource_acquired(resource, bytes);
	if (releasing)
		statd_resource_releasing(resource);
	if (released)
		statd_resource_released(resource, bytes);
	push(subject, "resources",
	     format("{'acquire_attempts':1,'acquired':%d,'acquired_bytes':%" PRIu64
	            ",'release_attempts':%d,'released':%d,"
	            "'released_bytes':%" PRIu64 ",'unpaired':%s}",
	            acquired, acquired * bytes, releasing, released, released * bytes, unpaired ? "true" : "false"));
}

static void update_both_ways(void)
{
	uint64_t amount = random_next() >> (12 + random_below(52)), choice = random_below(5);
	double level = ((double)random_below(2000) - 1000) / 7;
	struct subject subject;

	subject_pick(&subject);
	if (choice == 0) {
		statd_counter_add(statd_counter_get(subject.name, subject.labels), amount);
		push(&subject, "counters", format("%" PRIu64, amount));
	} else if (choice == 1) {
		statd_gauge_set(statd_gauge_get(subject.name, subject.labels), level);
		push(&subject, "gauges", format("%.17g", level));
	} else if (choice == 2) {
		statd_gauge_add(statd_gauge_get(subject.name, subject.labels), level);
		push(&subject, "gauge_steps", format("%.17g", level));
	} else if (choice == 3) {
		statd_timer_observe(statd_timer_get(subject.name, subject.labels), amount);
		push(&subject, "timers", format("%" PRIu64, amount));
	} else {
		update_resource(&subject, amount);
	}
}

static json_t *series_of_app(const char *app)
{
	json_t *all = at(ask("dump", "{'app':'%s','parts':['series']}", app), "series"), *series;
	size_t i;

	json_array_foreach(all, i, series)
		json_object_del(series, "app");
	return all;
}

START_TEST(one_workload_gives_the_same_dump_both_ways)
{
	daemon_start("--period 1h");
	connection = worker_start("json").connection;
	ck_assert_int_eq(statd_init("library"), 0);
	for (int i = 0; i < UPDATES; i++)
		update_both_ways();
	call(connection, "status", "{}");

	json_t *ours = series_of_app("library"), *theirs = series_of_app("json"), *series;
	size_t i;

	ck_assert_uint_gt(json_array_size(ours), 200);
	ck_assert_uint_eq(json_array_size(ours), json_array_size(theirs));
	json_array_foreach(ours, i, series)
		if (!json_equal(series, json_array_get(theirs, i)))
			ck_abort_msg("%s is not %s", json_dumps(series, 0), json_dumps(json_array_get(theirs, i), 0));
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("lib_json", one_workload_gives_the_same_dump_both_ways);
}
