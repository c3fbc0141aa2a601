#include "tests/support/scrape.h"

#include <netinet/in.h>
#include <string.h>

#include "proto/limits.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* Unlike Check's assertions, this costs nothing when it holds. */
#define REQUIRE(condition, line) ((condition) ? (void)0 : ck_abort_msg("not %s at: %.600s", #condition, line))

unsigned metrics_port(void)
{
	const char *last = nullptr;

	for (const char *at = file_read("statd.log"); (at = strstr(at, "http://127.0.0.1:")); at++)
		last = at;
	ck_assert_ptr_nonnull(last);
	return (unsigned)strtoul(last + strlen("http://127.0.0.1:"), nullptr, 10);
}

int http_open(unsigned port, const char *request)
{
	struct sockaddr_in address = { AF_INET, htons((uint16_t)port), { htonl(INADDR_LOOPBACK) }, {} };
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	ck_assert_int_eq(setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){ 64 * KIB }, sizeof(int)), 0);
	ck_assert_int_eq(connect(fd, (struct sockaddr *)&address, sizeof(address)), 0);
	send(fd, request, strlen(request), MSG_NOSIGNAL);
	return fd;
}

char *http_rest(int fd)
{
	AUTO(drop_memory) char *text = nullptr;
	FILE *stream = fdopen(fd, "r");

	ck_assert_ptr_nonnull(stream);

	ssize_t size = getdelim(&text, &(size_t){}, '\0', stream);

	fclose(stream);
	return format("%.*s", size > 0 ? (int)size : 0, size > 0 ? text : "");
}

char *http_body(char *reply)
{
	REQUIRE(strncmp(reply, "HTTP/1.1 200 ", 13) == 0 && strstr(reply, "\r\n\r\n"), reply);

	char *body = strstr(reply, "\r\n\r\n") + 4, *from = body, *to = body, *end = body + strlen(body);

	for (size_t size = 1; size; from += size + 4, to += size) {
		size = strtoul(from, &from, 16);
		REQUIRE(size + 4 <= (size_t)(end - from) && memcmp(from + size + 2, "\r\n", 2) == 0, from);
		memmove(to, from + 2, size);
	}
	*to = '\0';
	return body;
}

static void claim(json_t *claimed, const char *name, size_t size)
{
	REQUIRE(!json_object_getn(claimed, name, size), name);
	json_object_setn_new_nocheck(claimed, name, size, json_true());
}

static const char *skip_name(const char *at)
{
	REQUIRE(strspn(at, NAME_LETTERS) && (*at < '0' || *at > '9') && strncmp(at, "__", 2) != 0, at);
	return at + strspn(at, NAME_LETTERS);
}

/* Reads labels into an object, as Prometheus does: it leaves out the empty ones. */
static const char *read_labels(const char *at, json_t *labels)
{
	for (char opening = '{'; *at == opening; opening = ',') {
		const char *name = at + 1, *equals = skip_name(name), *value = equals + 2;

		REQUIRE(equals[0] == '=' && equals[1] == '"' && !json_object_getn(labels, name, equals - name), name);
		for (at = value; *at != '"'; at += 1 + (*at == '\\'))
			REQUIRE(*at && *at != '\n' && (*at != '\\' || strchr("\\\"n", at[1])), name);
		if (at > value)
			json_object_setn_new(labels, name, equals - name, json_stringn(value, at - value));
		at++;
	}
	return at + (*at == '}');
}

static void check_sample(const char *line, const char *family, json_t *claimed)
{
	size_t size = strcspn(family, " "), suffix_size = (size_t)(skip_name(line) - line) - size;
	json_t *labels = json_pack("{ss%}", "", line, size + suffix_size);
	const char *value = read_labels(line + size + suffix_size, labels);
	AUTO(drop_memory) char *series = json_dumps(labels, JSON_SORT_KEYS);
	char *end;

	REQUIRE(strncmp(line, family, size) == 0, line);
	if (strncmp(family + size, " histogram\n", 11) != 0)
		REQUIRE(!suffix_size, line);
	else
		REQUIRE(!strncmp(line + size, "_bucket{", 8) || !strncmp(line + size, "_sum{", 5) ||
		                !strncmp(line + size, "_count{", 7),
		        line);
	strtod(value, &end);
	REQUIRE(*value == ' ' && end > value && *end == '\n', line);
	claim(claimed, series, strlen(series));
	json_decref(labels);
}

static void claim_family(json_t *claimed, const char *family)
{
	static const char *const parts[] = { "_bucket", "_sum", "_count" };
	int size = (int)(skip_name(family) - family);

	claim(claimed, family, (size_t)size);
	for (size_t i = 0; i < LENGTH(parts) && strncmp(family + size, " histogram\n", 11) == 0; i++) {
		const char *part = format("%.*s%s", size, family, parts[i]);

		claim(claimed, part, strlen(part));
	}
}

static const char *next_line(const char *line)
{
	while (*line && *line != '\n')
		line++;
	REQUIRE(*line == '\n', line);
	return line + 1;
}

const char *check_scrape(const char *text)
{
	json_t *claimed = json_object();
	AUTO(drop_memory) char *family = nullptr;

	for (const char *at = text, *next; *at; at = next) {
		next = next_line(at);

		AUTO(drop_memory) char *line = strndup(at, (size_t)(next - at));

		if (strncmp(line, "# TYPE ", 7) == 0) {
			free(family);
			family = strdup(line + 7);
			claim_family(claimed, family);
		} else if (strncmp(line, "# HELP ", 7) != 0) {
			check_sample(line, family ? family : "? ", claimed);
		}
	}
	json_decref(claimed);
	return text;
}

const char *scrape(unsigned port)
{
	return check_scrape(http_body(http_rest(http_open(port, GET_METRICS))));
}

static size_t walk_samples(const char *text, const char *start, double *ret_sum)
{
	size_t count = 0;

	*ret_sum = 0;
	for (const char *line = text; *line; line = next_line(line)) {
		if (*line == '#' || strncmp(line, start, strlen(start)) != 0)
			continue;

		char value[64] = "";
		const char *end = next_line(line), *blank = memrchr(line, ' ', (size_t)(end - line));

		memcpy(value, blank, least((size_t)(end - blank), sizeof(value) - 1));
		*ret_sum += strtod(value, nullptr);
		count++;
	}
	return count;
}

size_t count_samples(const char *text, const char *start)
{
	return walk_samples(text, start, &(double){});
}

double sum_samples(const char *text, const char *start)
{
	double sum;

	walk_samples(text, start, &sum);
	return sum;
}

static const char *const hostile_names[] = {
	"a.b",
	"a_b",
	"a-b",
	"a..b",
	"a:b",
	"aB",
	"A.B",
	"ab",
	"a.c",
	"a0",
	"_a_b",
	"a b ",
	"x",
	"x_total",
	"x.total",
	"x_total_total",
	"x_total_value",
	"x_seconds",
	"x.seconds",
	"x_seconds_count",
	"x_seconds_sum",
	"x_seconds_bucket",
	"x_count",
	"total",
	"9",
	"app_9",
	"up",
	"scrape_duration_seconds",
	"statd_findings",
	"statd_resource_live",
	"statd.rss.bytes",
	"stat.d_findings",
	"ALERTS",
	"wait_ms",
	"k_b",
	"x_k_b",
	"mega.bits",
	"minutes",
	"size.kilobytes",
	"my.counter",
	"a_gauge_b",
	"内存",
	"温度",
	"unnamed",
	"\"} 1\n# TYPE x gauge\nx{a=\"",
	"back\\slash\\",
	"\x1b[2J\r",
	"=SUM(A1)",
	"*",
	"[a",
	"a*",
};

static const char *const hostile_labels[] = {
	"{}",
	"{\"a\":\"\"}",
	"{\"b\":\"\",\"label_a_empty\":\"true\"}",
	"{\"label_a_empty\":\"true\"}",
	"{\"a.b\":\"1\"}",
	"{\"a_b\":\"1\"}",
	"{\"label_a_2eb\":\"1\"}",
	"{\"app\":\"1\",\"label_app\":\"2\",\"user\":\"3\",\"le\":\"4\",\"quantile\":\"5\",\"resource\":\"6\"}",
	"{\"statd_name\":\"a.b\"}",
	"{\"__name__\":\"1\",\"9\":\"2\",\"camelCase\":\"3\",\"é\\\"\\n\":\"4\"}",
	"{\"v\":\"\\n\"}",
	"{\"v\":\"\\\\n\"}",
	"{\"v\":\"\\\",w=\\\"\\\\\"}",
};

static void push_all_kinds(struct connection connection, const char *name, json_t *labels)
{
	json_t *message = json_pack("{sssiss s{sOss s{si}s{si}s{si}s{s{si}}}}", "jsonrpc", "2.0", "id", 1, "method",
	                            "push", "params", "labels", labels, "app", "hostile \"\\\n", "counters", name, 1,
	                            "gauges", name, 1, "timers", name, 1, "resources", name, "acquired", 1);
	AUTO(drop_memory) char *line = json_dumps(message, 0);

	json_decref(message);
	send_raw(connection, format("%s\n", line));
	ck_assert_msg(at(receive(connection), "result"), "refused: %.1000s", line);
}

size_t push_hostile_series(void)
{
	struct connection connection = connection_open();
	char longest[LABEL_BYTES_MAX + 1] = "";
	json_t *most = parsed("{}");

	for (size_t name = 0; name < LENGTH(hostile_names); name++)
		for (size_t labels = 0; labels < LENGTH(hostile_labels); labels++)
			push_all_kinds(connection, hostile_names[name], parsed(hostile_labels[labels]));

	/* The longest of everything, in the letters that take the most room. */
	memset(longest, '"', LABEL_BYTES_MAX);
	for (int i = 0; i < LABELS_MAX; i++)
		json_object_set_new(most, format("%c%s", 'A' + i, longest + 1), json_string(longest));
	for (size_t i = 0; i < NAME_BYTES_MAX; i++)
		longest[i] = "xY"[i % 2];
	push_all_kinds(connection, format("%.*s", NAME_BYTES_MAX, longest), most);
	connection_close(connection);
	return LENGTH(hostile_names) * LENGTH(hostile_labels) + 1;
}

void push_counters(const char *before, unsigned count, const char *after)
{
	struct connection connection = connection_open();

	for (unsigned first = 0; first < count; first += 1000) {
		AUTO(drop_memory) char *members = nullptr;
		size_t size;
		FILE *out = open_memstream(&members, &size);

		for (unsigned i = first; i < least(first + 1000, count); i++)
			fprintf(out, ",'%s%u%s':1", before, i, after);
		fclose(out);
		call(connection, "push", "{'counters':{%s}}", members + 1);
	}
	connection_close(connection);
}
