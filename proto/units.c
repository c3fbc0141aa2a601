#include "proto/units.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define BLANKS " \t\r\n"

static const struct unit {
	uint64_t ns;
	const char *names[6];
} units[] = {
	{ 1, { "ns", "nsec" } },
	{ MICROSECOND, { "us", "usec", "\u00b5s", "\u03bcs" } },
	{ MILLISECOND, { "ms", "msec" } },
	{ SECOND, { "s", "sec", "secs", "second", "seconds" } },
	{ MINUTE, { "m", "min", "mins", "minute", "minutes" } },
	{ HOUR, { "h", "hr", "hour", "hours" } },
	{ DAY, { "d", "day", "days" } },
};

static uint64_t unit_find(const char *text, size_t length)
{
	for (size_t i = 0; i < LENGTH(units); i++)
		for (const char *const *name = units[i].names; *name; name++)
			if (strlen(*name) == length && strncasecmp(*name, text, length) == 0)
				return units[i].ns;
	return 0;
}

int duration_parse(const char *text, uint64_t *ret_ns)
{
	long double total = 0;

	text += strspn(text, BLANKS);
	do {
		char *end;
		long double number = strtold(text, &end);

		if (end == text || !strchr("+.0123456789", *text) ||
		    strspn(text, "+-.0123456789eE") < (size_t)(end - text))
			return -EINVAL;
		text = end + strspn(end, BLANKS);

		size_t length = strcspn(text, BLANKS ".0123456789");
		uint64_t unit = unit_find(text, length);

		if (!unit && (*text || number != 0))
			return -EINVAL;
		total += number * (long double)unit;
		text += length + strspn(text + length, BLANKS);
	} while (*text);

	if (!(total <= (long double)INT64_MAX))
		return -ERANGE;
	*ret_ns = (uint64_t)(total + 0.5L);
	return 0;
}

char *duration_format(char to[UNITS_TEXT_SIZE], uint64_t ns)
{
	const struct unit *unit = units;

	/* 999.7 us would round to 1e+03 us. */
	while (unit + 1 < units + LENGTH(units) && ns >= unit[1].ns - (unit[1].ns <= SECOND ? unit[1].ns / 2000 : 0))
		unit++;
	if (unit->ns <= SECOND)
		snprintf(to, UNITS_TEXT_SIZE, "%.3g %s", (double)ns / (double)unit->ns, unit->names[0]);
	else
		snprintf(to, UNITS_TEXT_SIZE, "%" PRIu64 "%s %" PRIu64 "%s", ns / unit->ns, unit->names[0],
		         ns % unit->ns / unit[-1].ns, unit[-1].names[0]);
	return to;
}

char *bytes_format(char to[UNITS_TEXT_SIZE], uint64_t bytes)
{
	static const char *const names[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	double value = (double)bytes;
	size_t unit = 0;

	for (; value >= 1023.95; unit++)
		value /= 1024;
	snprintf(to, UNITS_TEXT_SIZE, "%.*f %s", unit ? 1 : 0, value, names[unit]);
	return to;
}
