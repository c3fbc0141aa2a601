/* Keys: one spelling for each series, and nothing else passes as one. */
#include "proto/key.h"

#include <errno.h>

#include "tests/support/harness.h"

#define ROUNDS 2000

static char *letters(size_t count)
{
	return memset(format("%*s", (int)count, ""), 'x', count);
}

static struct key key_of(char *buffer, enum kind kind, const char *name, struct label *list, size_t count)
{
	struct labels labels;

	ck_assert_int_eq(labels_encode(list, count, &labels), 0);
	return key_build(buffer, kind, name, strlen(name), &labels);
}

/* Labels with distinct names, already in order. */
static size_t draw_labels(struct label *list)
{
	static const char *const names[] = { "=", "A", "a", "a b", "aa", "app", "le", "z", "\u00e9" };
	static const char *const values[] = { "", "0", "a", "\"\n", ",b=", "\u4e2d" };
	size_t count = 0;

	for (size_t i = 0; i < LENGTH(names); i++)
		if (random_below(2))
			list[count++] = (struct label){ names[i], values[random_below(LENGTH(values))] };
	return count;
}

static void shuffle(struct label *list, size_t count)
{
	for (; count > 1; count--) {
		struct label *other = &list[random_below(count)], last = list[count - 1];

		list[count - 1] = *other;
		*other = last;
	}
}

START_TEST(labels_in_any_order_come_back_sorted)
{
	for (int round = 0; round < ROUNDS; round++) {
		struct label sorted[LABELS_MAX], mixed[LABELS_MAX], label = {};
		size_t count = draw_labels(sorted);
		enum kind kind = (enum kind)(KIND_COUNTER + random_below(4));
		char buffer[KEY_BYTES_MAX];

		memcpy(mixed, sorted, count * sizeof(*mixed));
		shuffle(mixed, count);

		struct key key = key_of(buffer, kind, "name", mixed, count);

		ck_assert(key_valid(key) && key_kind(key) == kind);
		for (size_t i = 0; i < count; i++)
			ck_assert(key_next_label(key, &label) && strcmp(label.name, sorted[i].name) == 0 &&
			          strcmp(label.value, sorted[i].value) == 0);
		ck_assert(!key_next_label(key, &label));
	}
}
END_TEST

START_TEST(keys_sort_by_name_then_kind_then_labels)
{
	char buffers[7][KEY_BYTES_MAX];
	struct key keys[] = {
		key_of(buffers[0], KIND_COUNTER, "a", nullptr, 0),
		key_of(buffers[1], KIND_COUNTER, "a", (struct label[]){ { "k", "" } }, 1),
		key_of(buffers[2], KIND_COUNTER, "a", (struct label[]){ { "k", "v" } }, 1),
		key_of(buffers[3], KIND_COUNTER, "a", (struct label[]){ { "kv", "" } }, 1),
		key_of(buffers[4], KIND_RESOURCE, "a", nullptr, 0),
		key_of(buffers[5], KIND_COUNTER, "a\x01", nullptr, 0),
		key_of(buffers[6], KIND_COUNTER, "\u00e9", nullptr, 0),
	};

	for (size_t i = 0; i < LENGTH(keys); i++) {
		for (size_t j = 0; j < LENGTH(keys); j++) {
			int order = key_compare(keys[i], keys[j]);

			ck_assert_msg((order < 0) == (i < j) && (order > 0) == (i > j), "keys %zu and %zu", i, j);
		}
	}
}
END_TEST

START_TEST(each_bad_name_or_label_has_its_own_error)
{
	struct label many[LABELS_MAX + 1] = {};
	struct labels labels;

	ck_assert_int_eq(name_check("", 0), -EINVAL);
	ck_assert_int_eq(name_check(letters(NAME_BYTES_MAX + 1), NAME_BYTES_MAX + 1), -ENAMETOOLONG);
	ck_assert_int_eq(name_check("a\0b", 3), -EILSEQ);
	ck_assert_int_eq(name_check("\xc3", 1), -EILSEQ);

	ck_assert_int_eq(labels_encode(many, LENGTH(many), &labels), -E2BIG);
	ck_assert_int_eq(labels_encode((struct label[]){ { "a", "1" }, { "b", "" }, { "a", "2" } }, 3, &labels),
	                 -EEXIST);
	ck_assert_int_eq(labels_encode(&(struct label){ "", "v" }, 1, &labels), -EINVAL);
	ck_assert_int_eq(labels_encode(&(struct label){ "k", "\xff" }, 1, &labels), -EILSEQ);
	ck_assert_int_eq(labels_encode(&(struct label){ "k", letters(LABEL_BYTES_MAX + 1) }, 1, &labels),
	                 -ENAMETOOLONG);
	ck_assert_int_eq(labels_encode(&(struct label){ letters(LABEL_BYTES_MAX + 1), "" }, 1, &labels), -ENAMETOOLONG);
}
END_TEST

START_TEST(the_largest_key_fills_its_buffer)
{
	struct label list[LABELS_MAX];
	char buffer[KEY_BYTES_MAX];

	for (int i = 0; i < LABELS_MAX; i++)
		list[i] = (struct label){ format("%0*d", LABEL_BYTES_MAX, i), letters(LABEL_BYTES_MAX) };

	struct key key = key_of(buffer, KIND_TIMER, letters(NAME_BYTES_MAX), list, LABELS_MAX);

	ck_assert_uint_eq(key.size, KEY_BYTES_MAX);
	ck_assert(key_valid(key));
}
END_TEST

/* Builds the key again from its parts. */
static bool is_canonical(struct key key)
{
	struct label list[LABELS_MAX], label = {};
	char buffer[KEY_BYTES_MAX];
	size_t count = 0;

	while (key_next_label(key, &label))
		list[count++] = label;
	return name_check(key.bytes, strlen(key.bytes)) == 0 && kind_name(key_kind(key)) &&
	       key_compare(key, key_of(buffer, key_kind(key), key.bytes, list, count)) == 0;
}

START_TEST(a_damaged_key_passes_only_if_it_could_have_been_built)
{
	int passed = 0;

	for (int round = 0; round < 5 * ROUNDS; round++) {
		struct label list[LABELS_MAX];
		char buffer[KEY_BYTES_MAX];
		struct key key = key_of(buffer, KIND_GAUGE, "name", list, draw_labels(list));

		buffer[random_below(key.size)] = (char)random_below(random_below(2) ? 6 : 256);
		key.size -= random_below(2) * random_below(key.size);

		/* A block of the exact size lets the sanitizer see a read past the end. */
		AUTO(drop_memory) char *exact = malloc(key.size);

		key.bytes = memcpy(exact, buffer, key.size);
		if (key_valid(key)) {
			ck_assert(is_canonical(key));
			passed++;
		}
	}
	ck_assert(passed > 0 && passed < 5 * ROUNDS);
}
END_TEST

START_TEST(a_description_is_cut_to_fit)
{
	char buffer[KEY_BYTES_MAX], text[64];
	struct key key = key_of(buffer, KIND_COUNTER, "q", (struct label[]){ { "b", "2" }, { "a", "1" } }, 2);

	for (size_t capacity = 1; capacity < sizeof(text); capacity++)
		ck_assert_str_eq(key_describe(text, capacity, key), format("%.*s", (int)capacity - 1, "q{a=1,b=2}"));
	ck_assert_str_eq(key_describe(text, sizeof(text), key_of(buffer, KIND_COUNTER, "q", nullptr, 0)), "q");
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("key", labels_in_any_order_come_back_sorted, keys_sort_by_name_then_kind_then_labels,
	                each_bad_name_or_label_has_its_own_error, the_largest_key_fills_its_buffer,
	                a_damaged_key_passes_only_if_it_could_have_been_built, a_description_is_cut_to_fit);
}
