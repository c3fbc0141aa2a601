#include "client/statctl/trace.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>

#include "client/statctl/field.h"
#include "client/statctl/outfile.h"
#include "client/statctl/terminal.h"
#include "proto/text.h"
#include "proto/units.h"
#include "proto/update.h"

#define PROGRESS_INTERVAL (100 * MILLISECOND)
#define PROGRESS_WIDTH 40
#define PIECE_SIZE (64 * KIB)

static const char *const figures[] = { "records", "lost", "aged_out" };

struct saving {
	struct outfile file;
	int error;
	uint64_t size, events;
	json_t *totals; /* the trace's "otherData" */
	bool shows_progress;
	uint64_t shown_at;
};

/* The first piece is the whole trace or a full buffer, and so holds all of the first member. */
static json_t *read_totals(const char *bytes, size_t size)
{
	const char *colon = memchr(bytes, ':', size);

	return colon ? json_loadb(colon + 1, size - (size_t)(colon + 1 - bytes), JSON_DISABLE_EOF_CHECK, nullptr)
	             : nullptr;
}

/* Every event has a phase. One that is cut in two is missed, which a percentage can bear. */
static uint64_t count_events(const char *bytes, size_t size)
{
	static const char mark[] = "\"ph\":";
	uint64_t count = 0;

	for (const char *at = bytes; (at = memmem(at, size - (size_t)(at - bytes), mark, strlen(mark))); at++)
		count++;
	return count;
}

static void show_progress(struct saving *saving)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC), records = (uint64_t)field_integer(saving->totals, "records");
	char size[UNITS_TEXT_SIZE];

	if (now < saving->shown_at + PROGRESS_INTERVAL)
		return;
	saving->shown_at = now;
	fprintf(stderr, "\rSaving: %2" PRIu64 "%%, %-12s", least(99, saving->events * 100 / greatest(records, 1)),
	        bytes_format(size, saving->size));
	fflush(stderr);
}

static ssize_t write_piece(void *cookie, const char *bytes, size_t size)
{
	struct saving *saving = cookie;

	if (!saving->size && !saving->totals)
		saving->totals = read_totals(bytes, size);
	for (size_t done = 0; done < size && !saving->error;) {
		ssize_t written = TEMP_FAILURE_RETRY(write(saving->file.fd, bytes + done, size - done));

		if (written < 0)
			saving->error = -errno;
		else
			done += (size_t)written;
	}
	if (saving->error)
		return 0;
	saving->size += size;
	if (saving->shows_progress) {
		saving->events += count_events(bytes, size);
		show_progress(saving);
	}
	return (ssize_t)size;
}

static int write_trace(struct saving *saving, trace_source *source, void *context)
{
	AUTO(drop_memory) char *buffer = must(malloc(PIECE_SIZE));
	FILE *out = must(fopencookie(saving, "w", (cookie_io_functions_t){ .write = write_piece }));

	saving->shows_progress = isatty(STDERR_FILENO) && !isatty(saving->file.fd);
	setvbuf(out, buffer, _IOFBF, PIECE_SIZE);
	/* Past `ulimit -f`, a write must fail as on a full disk. */
	signal(SIGXFSZ, SIG_IGN);

	int r = source(context, out);

	fclose(out);
	if (saving->shown_at)
		fprintf(stderr, "\r%*s\r", PROGRESS_WIDTH, "");
	fflush(stderr);
	return r;
}

static void saving_clear(struct saving *saving)
{
	outfile_close(&saving->file);
	json_decref(saving->totals);
}

int trace_save(struct ctl *ctl, const char *path, trace_source *source, void *context, const char *advice,
               json_t **ret_saved)
{
	AUTO(saving_clear) struct saving saving = {};
	char name[PRINTED_TEXT_MAX];

	saving.error = outfile_open(&saving.file, path);

	int r = saving.error ? 0 : write_trace(&saving, source, context);

	if (r < 0)
		return ctl_status(ctl, r);
	if (saving.error || (saving.error = outfile_commit(&saving.file)))
		return ctl_fail("cannot write '%s': %s%s", path, strerror(-saving.error), advice);
	text_copy(name, sizeof(name), path, strlen(path));
	*ret_saved = must(json_pack("{s:s,s:I}", "file", name, "size", (json_int_t)saving.size));
	for (size_t i = 0; i < LENGTH(figures); i++)
		json_object_set_new(*ret_saved, figures[i], json_integer(field_integer(saving.totals, figures[i])));
	return EXIT_SUCCESS;
}

json_t *recordings_total(json_t *recordings)
{
	json_t *total = must(json_object());

	for (size_t i = 0; i < LENGTH(figures); i++) {
		uint64_t sum = 0;

		for (size_t k = 0; k < json_array_size(recordings); k++)
			sum = count_add(sum, (uint64_t)field_integer(json_array_get(recordings, k), figures[i]));
		json_object_set_new(total, figures[i], json_integer((json_int_t)sum));
	}
	return total;
}

void print_losses(FILE *out, json_t *total)
{
	if (field_integer(total, "lost")) {
		print_styled(out, STYLE_WARNING, "Records lost");
		fprintf(out,
		        ": %" JSON_INTEGER_FORMAT
		        ". They came faster than the daemon read them, or passed its limit on recordings.\n",
		        field_integer(total, "lost"));
	}
	if (field_integer(total, "aged_out"))
		fprintf(out, "Records aged out of the flight recorder: %" JSON_INTEGER_FORMAT ".\n",
		        field_integer(total, "aged_out"));
}

void print_saved(FILE *out, json_t *saved)
{
	json_int_t records = field_integer(saved, "records");
	char size[UNITS_TEXT_SIZE];

	fprintf(out, "Saved %" JSON_INTEGER_FORMAT " %s to ", records, records == 1 ? "record" : "records");
	print_text(out, field_is(saved, "file", "-") ? "stdout" : field_text(saved, "file"));
	fprintf(out, " (%s). Perfetto opens it.\n", bytes_format(size, (uint64_t)field_integer(saved, "size")));
	print_losses(out, saved);
}
