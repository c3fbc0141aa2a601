#include "daemon/output/prometheus_name.h"

#define FAMILY_PREFIX "app_"
#define LABEL_PREFIX "label_"
#define EMPTY_LABEL_END "_empty=\"true\","

typedef char word_text[12];

/* What `promtool check metrics` objects to. */
static const word_text short_units[] = {
	"s", "ms", "us", "ns", "sec", "b", "kb", "mb", "gb", "tb", "pb", "m", "h", "d"
};
static const word_text type_words[] = { "counter", "gauge", "histogram", "summary" };
static const word_text other_units[] = { "minutes", "hours", "days",  "weeks", "kelvins",  "fahrenheit", "rankine",
	                                 "inches",  "yards", "miles", "bits",  "calories", "pounds",     "ounces" };
static const word_text unit_prefixes[] = { "pico", "nano", "micro", "milli", "centi", "deci", "deca", "hecto", "kilo",
	                                   "kibi", "mega", "mibi",  "giga",  "gibi",  "tera", "tebi", "peta",  "pebi" };
static const word_text base_units[] = { "amperes", "bytes",  "celsius", "grams",   "joules",
	                                "kelvin",  "meters", "metres",  "seconds", "volts" };

static const word_text reserved_first_words[] = { "statd", "scrape" };
static const word_text reserved_last_words[] = { "total", "seconds", "bucket", "count", "sum" };

static bool is_lower(char letter)
{
	return letter >= 'a' && letter <= 'z';
}

static bool is_upper(char letter)
{
	return letter >= 'A' && letter <= 'Z';
}

static bool is_digit(char letter)
{
	return letter >= '0' && letter <= '9';
}

/* A scrape asks this of every word of every name. Unrolled, it compares the size and a letter with constants. */
[[gnu::always_inline]] static inline bool is_listed(const word_text *list, size_t count, struct key word)
{
#pragma GCC unroll 32
	for (size_t i = 0; i < count; i++)
		if (strlen(list[i]) == word.size && list[i][0] == word.bytes[0] &&
		    memcmp(list[i], word.bytes, word.size) == 0)
			return true;
	return false;
}

#define IS_LISTED(list, word) is_listed(list, LENGTH(list), word)

static bool is_unusual_unit(struct key word)
{
	for (size_t size = strlen("kilo"); size <= strlen("milli") && size < word.size; size++) {
		struct key prefix = { word.bytes, size }, unit = { word.bytes + size, word.size - size };

		if (IS_LISTED(unit_prefixes, prefix) && (IS_LISTED(base_units, unit) || IS_LISTED(other_units, unit)))
			return true;
	}
	return IS_LISTED(other_units, word);
}

static struct key last_word(const struct family *family)
{
	const char *end = family->text + family->size, *start = end;

	while (start > family->text && start[-1] != '_')
		start--;
	return (struct key){ start, (size_t)(end - start) };
}

static void family_append(struct family *family, const char *text)
{
	family->size = (size_t)(stpcpy(family->text + family->size, text) - family->text);
}

static void family_prefix(struct family *family)
{
	size_t size = strlen(FAMILY_PREFIX);

	memmove(family->text + size, family->text, family->size);
	memcpy(family->text, FAMILY_PREFIX, size);
	family->size += size;
}

/* A word that Prometheus would take for a wrong unit or for a type is joined to the one before. */
static void family_end_word(struct family *family)
{
	for (struct key word; !is_digit((word = last_word(family)).bytes[0]) || word.bytes == family->text;) {
		size_t start = (size_t)(word.bytes - family->text);

		if (!start &&
		    (is_digit(word.bytes[0]) || IS_LISTED(reserved_first_words, word) || is_unusual_unit(word))) {
			family_prefix(family);
		} else if (start &&
		           (IS_LISTED(short_units, word) || IS_LISTED(type_words, word) || is_unusual_unit(word))) {
			memmove(family->text + start - 1, word.bytes, word.size);
			family->size--;
		} else {
			return;
		}
	}
}

static bool is_word_letter(char letter)
{
	return is_lower(letter) || is_upper(letter) || is_digit(letter);
}

/* Takes the next word of a dotted, dashed or camelCase name, and returns what is left. */
static const char *family_add_word(struct family *family, const char *name)
{
	char *to = family->text + family->size;

	if (family->size)
		*to++ = '_';
	do
		*to++ = (char)(is_upper(*name) ? *name - 'A' + 'a' : *name);
	while (is_word_letter(*++name) && !(is_lower(name[-1]) && is_upper(*name)));
	family->size = (size_t)(to - family->text);
	family_end_word(family);
	return name;
}

/* The last word tells the kinds apart, so that a gauge can be neither a counter nor part of a histogram. */
static void family_end(struct family *family, enum kind kind, const char *suffix)
{
	struct key word = last_word(family);
	bool suffixed = word.bytes > family->text;

	family->text[family->size] = '\0';
	if (kind != KIND_GAUGE && !(suffixed && strcmp(word.bytes - 1, suffix) == 0))
		family_append(family, suffix);
	else if (kind == KIND_GAUGE &&
	         (suffixed ? IS_LISTED(reserved_last_words, word) : strcmp(word.bytes, "up") == 0))
		family_append(family, "_value");
}

void family_of(struct family *family, const char *name, enum kind kind)
{
	const char *suffix = kind == KIND_COUNTER ? "_total" : kind == KIND_TIMER ? "_seconds" : "";
	size_t size = strlen(name);

	family->size = 0;
	for (const char *rest = name; *rest;)
		rest = is_word_letter(*rest) ? family_add_word(family, rest) : rest + 1;
	if (!family->size)
		family_append(family, "unnamed");
	family_end(family, kind, suffix);
	family->renamed = strncmp(family->text, name, size) != 0 || strcmp(family->text + size, suffix) != 0;
}

/* Labels are most of a scrape's bytes, so these write through a pointer. NULL if there is no room. */
static char *room_for(struct buffer *out, size_t size)
{
	return size <= out->capacity - out->size || buffer_grow(out, size) ? out->bytes + out->size : nullptr;
}

static char *copy_value(char *to, const char *value)
{
	*to++ = '=';
	*to++ = '"';
	for (char letter; (letter = *value); value++) {
		if (letter == '"' || letter == '\\' || letter == '\n')
			*to++ = '\\';
		*to++ = (char)(letter == '\n' ? 'n' : letter);
	}
	*to++ = '"';
	*to++ = ',';
	return to;
}

void put_label(struct buffer *out, const char *name, const char *value)
{
	char *to = value && *value ? room_for(out, strlen(name) + 2 * strlen(value) + 4) : nullptr;

	if (to)
		out->size = (size_t)(copy_value(stpcpy(to, name), value) - out->bytes);
}

/* Returns NULL unless Prometheus takes the name as it is, and statd has no use of its own for it. */
static char *copy_plain_name(char *to, const char *name)
{
	static const char *const taken[] = { "app", "user", "resource", "statd_name", "le", "quantile" };

	if ((!is_lower(*name) && !is_upper(*name)) ||
	    (*name == LABEL_PREFIX[0] && strncmp(name, LABEL_PREFIX, strlen(LABEL_PREFIX)) == 0))
		return nullptr;
	for (size_t i = 0; i < LENGTH(taken); i++)
		if (name[0] == taken[i][0] && name[1] == taken[i][1] && strcmp(name, taken[i]) == 0)
			return nullptr;
	for (; *name; *to++ = *name++)
		if (is_lower(*name) ? is_upper(name[1]) : !is_word_letter(*name) && *name != '_')
			return nullptr;
	return to;
}

static char *copy_escaped_name(char *to, const char *name)
{
	static const char hex[] = "0123456789abcdef";

	for (to = stpcpy(to, LABEL_PREFIX); *name; name++) {
		if (is_lower(*name) || is_digit(*name)) {
			*to++ = *name;
		} else {
			*to++ = '_';
			*to++ = hex[(unsigned char)*name / 16];
			*to++ = hex[(unsigned char)*name % 16];
		}
	}
	return to;
}

void put_user_labels(struct buffer *out, struct key key)
{
	char *to = room_for(out, 3 * key.size + LABELS_MAX * sizeof(LABEL_PREFIX EMPTY_LABEL_END));

	for (struct label label = {}; to && key_next_label(key, &label); out->size = (size_t)(to - out->bytes)) {
		char *plain = *label.value ? copy_plain_name(to, label.name) : nullptr;

		to = plain ? plain : copy_escaped_name(to, label.name);
		/* Prometheus drops a label that has no value, which would merge this series with another. */
		to = *label.value ? copy_value(to, label.value) : stpcpy(to, EMPTY_LABEL_END);
	}
}
