#include "client/statctl/cells.h"

#include "client/statctl/field.h"
#include "proto/units.h"

enum style cell_text(FILE *out, json_t *value)
{
	print_text(out, json_string_value(value));
	return STYLE_PLAIN;
}

enum style cell_integer(FILE *out, json_t *value)
{
	print_integer(out, json_integer_value(value));
	return STYLE_PLAIN;
}

enum style cell_nonzero(FILE *out, json_t *value)
{
	if (json_integer_value(value))
		cell_integer(out, value);
	return STYLE_WARNING;
}

/* The daemon sends NaN and the infinities as strings. */
enum style cell_number(FILE *out, json_t *value)
{
	if (json_is_integer(value))
		return cell_integer(out, value);
	if (json_is_real(value)) {
		fprintf(out, "%.12g", json_real_value(value));
		return STYLE_PLAIN;
	}
	cell_text(out, value);
	return STYLE_WARNING;
}

enum style cell_rate(FILE *out, json_t *value)
{
	double rate = json_number_value(value);

	if (rate == 0)
		fputs("0/s", out);
	else
		fprintf(out, rate < 100 ? "%.3g/s" : "%.0f/s", rate);
	return STYLE_PLAIN;
}

/* Live bytes are negative after an over-release. */
enum style cell_bytes(FILE *out, json_t *value)
{
	json_int_t bytes = json_integer_value(value);
	char text[UNITS_TEXT_SIZE];

	fprintf(out, "%s%s", bytes < 0 ? "-" : "", bytes_format(text, bytes < 0 ? -(uint64_t)bytes : (uint64_t)bytes));
	return STYLE_PLAIN;
}

enum style cell_duration(FILE *out, json_t *value)
{
	char text[UNITS_TEXT_SIZE];

	fputs(duration_format(text, (uint64_t)json_integer_value(value)), out);
	return STYLE_PLAIN;
}

enum style cell_time(FILE *out, json_t *value)
{
	time_t seconds = json_integer_value(value) / (json_int_t)SECOND;
	struct tm local;
	char text[32];

	if (localtime_r(&seconds, &local) && strftime(text, sizeof(text), "%F %T", &local))
		fputs(text, out);
	return STYLE_PLAIN;
}

enum style cell_yes(FILE *out, json_t *value)
{
	if (json_is_true(value))
		fputs("yes", out);
	return STYLE_PLAIN;
}

enum style cell_state(FILE *out, json_t *value)
{
	static const struct {
		const char *word;
		enum style style;
	} styles[] = {
		{ "ok", STYLE_GOOD },       { "running", STYLE_GOOD },   { "exited", STYLE_PLAIN },
		{ "idle", STYLE_PLAIN },    { "waiting", STYLE_PLAIN },  { "off", STYLE_PLAIN },
		{ "untracked", STYLE_DIM }, { "vanished", STYLE_PLAIN }, { "signaled", STYLE_BAD },
		{ "stalled", STYLE_BAD },   { "failing", STYLE_BAD },
	};

	cell_text(out, value);
	for (size_t i = 0; i < LENGTH(styles); i++)
		if (field_is(value, "", styles[i].word))
			return styles[i].style;
	return STYLE_WARNING;
}

/* Quotes keep a label from passing for two. */
static void print_label_part(FILE *out, const char *text)
{
	char quoted[PRINTED_TEXT_MAX];
	size_t used = 0;

	if (*text && !strpbrk(text, " ,={}\"")) {
		print_text(out, text);
		return;
	}
	for (; *text && used + 2 < sizeof(quoted); text++) {
		if (*text == '"' || *text == '\\')
			quoted[used++] = '\\';
		quoted[used++] = *text;
	}
	quoted[used] = '\0';
	fputc('"', out);
	print_text(out, quoted);
	fputc('"', out);
}

enum style cell_series(FILE *out, json_t *value)
{
	json_t *labels = field(value, "labels"), *text;
	const char *name;
	char separator = '{';

	print_text(out, field_text(value, "name"));
	json_object_foreach(labels, name, text) {
		putc_unlocked(separator, out);
		print_label_part(out, name);
		putc_unlocked('=', out);
		print_label_part(out, field_text(text, ""));
		separator = ',';
	}
	if (json_object_size(labels))
		fputc('}', out);
	return STYLE_PLAIN;
}

enum style cell_fate(FILE *out, json_t *value)
{
	enum style style = cell_state(out, field(value, "state"));

	if (field(value, "exit_status")) {
		fputc(' ', out);
		cell_integer(out, field(value, "exit_status"));
		style = field_integer(value, "exit_status") ? STYLE_WARNING : style;
	}
	if (field(value, "signal_name")) {
		fputc(' ', out);
		print_text(out, field_text(value, "signal_name"));
	}
	if (json_is_true(field(value, "oom")))
		fputs(" (out of memory)", out);
	return style;
}

enum style cell_lifetime(FILE *out, json_t *value)
{
	uint64_t start = (uint64_t)field_integer(value, "started_at");
	uint64_t end = field(value, "ended_at") ? (uint64_t)field_integer(value, "ended_at") : clock_ns(CLOCK_REALTIME);
	char text[UNITS_TEXT_SIZE];

	if (start)
		fputs(duration_format(text, end - least(start, end)), out);
	return STYLE_PLAIN;
}

static enum style print_memory(FILE *out, json_t *source, const char *member)
{
	json_t *figure = field(source, member);

	if (figure)
		cell_bytes(out, figure);
	if (!field(source, "state") || field_is(source, "state", "ok") || field_is(source, "state", "absent"))
		return STYLE_PLAIN;
	if (figure && strcmp(member, "now") != 0)
		return STYLE_PLAIN;
	fprintf(out, figure ? " (%s)" : "%s", field_text(source, "state"));
	return STYLE_WARNING;
}

enum style cell_memory_now(FILE *out, json_t *value)
{
	return print_memory(out, value, "now");
}

enum style cell_memory_average(FILE *out, json_t *value)
{
	return print_memory(out, value, "avg");
}

enum style cell_memory_peak(FILE *out, json_t *value)
{
	return print_memory(out, value, "peak");
}

enum style cell_finding_kind(FILE *out, json_t *finding)
{
	print_text(out, field_text(finding, "kind"));
	if (!field(finding, "resolved_at"))
		return STYLE_BAD;
	fputs(" (resolved)", out);
	return STYLE_PLAIN;
}
