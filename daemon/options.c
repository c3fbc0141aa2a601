#include "daemon/options.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdckdint.h>
#include <stdio.h>
#include <strings.h>

#include "daemon/log.h"
#include "proto/address.h"
#include "proto/limits.h"
#include "proto/units.h"

#define SYSTEM_STATE_DIR "/var/lib/statd"

static const char help[] =
	"Usage: statd [OPTION]...\n"
	"Keep the counters, memory figures and findings of this host's processes.\n"
	"statd stays in the foreground. Ask it with statctl.\n"
	"\n"
	"  --socket PATH           where to listen ($STATD_SOCKET, or " SYSTEM_SOCKET ")\n"
	"  --state-dir DIR         where to keep the store (" SYSTEM_STATE_DIR ")\n"
	"  --no-store              keep nothing on disk\n"
	"  --sample-interval TIME  how often to sample memory (1s)\n"
	"  --growth-interval TIME  how often to take a sample for the growth rule (the sample interval)\n"
	"  --period TIME           what increases and rates are taken over (10s)\n"
	"  --summary-interval TIME how often to log a summary of each app (5m; 0 for never)\n"
	"  --driver-root DIR       where the drivers' files are (/proc)\n"
	"  --metrics HOST:PORT     serve every user's series to Prometheus, at /metrics (off)\n"
	"  --limit NAME=N          set a limit for each user: series, processes, connections,\n"
	"                          segments, watches, memory, buffers or recordings;\n"
	"                          sizes take K, M and G\n"
	"  --quiet                 log errors only\n"
	"  --help, --version\n"
	"\n"
	"For an ordinary user, the defaults lie in $XDG_RUNTIME_DIR and $XDG_STATE_HOME.\n";

static const struct option known[] = {
	{ "socket", required_argument, nullptr, 's' },
	{ "state-dir", required_argument, nullptr, 'd' },
	{ "no-store", no_argument, nullptr, 'n' },
	{ "sample-interval", required_argument, nullptr, 'i' },
	{ "growth-interval", required_argument, nullptr, 'g' },
	{ "period", required_argument, nullptr, 'p' },
	{ "summary-interval", required_argument, nullptr, 'u' },
	{ "driver-root", required_argument, nullptr, 'r' },
	{ "metrics", required_argument, nullptr, 'm' },
	{ "limit", required_argument, nullptr, 'l' },
	{ "quiet", no_argument, nullptr, 'q' },
	{ "help", no_argument, nullptr, 'h' },
	{ "version", no_argument, nullptr, 'V' },
	{},
};

static int parse_interval(const char *option, const char *text, bool may_be_zero, uint64_t *ret_ns)
{
	if (duration_parse(text, ret_ns) < 0)
		return log_failure(-EINVAL, "--%s: '%s' is no duration; write one like 500ms, 10s or 5m", option, text);
	if ((*ret_ns < MILLISECOND && (*ret_ns || !may_be_zero)) || *ret_ns > SECOND * 3600 * 24 * 30)
		return log_failure(-EINVAL, "--%s: %s is not between 1ms and 30d", option, text);
	return 0;
}

static int parse_amount(const char *text, uint64_t *ret_amount)
{
	static const char prefixes[] = "KMGT";
	char *unit;
	uint64_t number = strtoumax(text, &unit, 10), scale = 1;

	if (unit == text || strchr(text, '-'))
		return -EINVAL;
	unit += strspn(unit, " ");
	for (size_t i = 0; prefixes[i] && scale == 1; i++)
		if (strncasecmp(unit, &prefixes[i], 1) == 0)
			scale = KIB << (10 * i);
	unit += scale > 1;
	if ((*unit && strcasecmp(unit, "B") != 0 && strcasecmp(unit, "iB") != 0) || ckd_mul(ret_amount, number, scale))
		return -EINVAL;
	return 0;
}

static int parse_limit(const char *text, struct quota *quota)
{
	size_t length = strcspn(text, "=");
	uint64_t amount;

	for (enum limit limit = 0; limit < LIMITS; limit++) {
		if (strlen(limit_name(limit)) != length || strncasecmp(text, limit_name(limit), length) != 0)
			continue;
		if (!text[length] || parse_amount(text + length + 1, &amount) < 0 || !amount)
			return log_failure(-EINVAL, "--limit %s: write %s=N, with a whole number above 0", text,
			                   limit_name(limit));
		quota_set(quota, limit, amount);
		return 0;
	}
	return log_failure(-EINVAL, "--limit %s: there is no such limit; see statd --help", text);
}

/* Also takes the address as Prometheus shows it: http://HOST:PORT/metrics. */
static int parse_metrics(const char *text, struct options *options)
{
	const char *host = text + strspn(text, " ");

	host += strncasecmp(host, "http://", strlen("http://")) == 0 ? strlen("http://") : 0;

	bool bracketed = *host == '[';
	size_t size = strcspn(host += bracketed, bracketed ? "]" : ":");
	const char *colon = host + size + (host[size] == ']');
	char *rest = nullptr;
	unsigned long port = *colon == ':' && isdigit((unsigned char)colon[1]) ? strtoul(colon + 1, &rest, 10) : 0;

	if (rest && *rest == '/')
		rest += strncmp(rest, "/metrics", strlen("/metrics")) == 0 ? strlen("/metrics") : 1;
	if (!rest || rest[strspn(rest, " ")] || port > UINT16_MAX || size >= sizeof(options->metrics_host))
		return log_failure(
			-EINVAL,
			"--metrics: '%s' is no HOST:PORT; write one like 127.0.0.1:9478, [::1]:9478, or :9478 "
			"for every address",
			text);
	snprintf(options->metrics_host, sizeof(options->metrics_host), "%.*s", (int)size, host);
	snprintf(options->metrics_port, sizeof(options->metrics_port), "%lu", port);
	return 0;
}

static int choose_socket(const char *path, struct sockaddr_un *address)
{
	if (!path)
		path = getenv("STATD_SOCKET");
	if (!path || !*path) {
		if (geteuid() != 0 && address_of_user(address) == 0)
			return 0;
		path = SYSTEM_SOCKET;
	}
	if (address_from_path(path, address) < 0)
		return log_failure(-EINVAL, "the socket's path is longer than %zu bytes: %s",
		                   sizeof(address->sun_path) - 1, path);
	return 0;
}

static int choose_state_dir(const char *path, char *folder)
{
	const char *state_home = getenv("XDG_STATE_HOME"), *home = getenv("HOME"), *tail = "";

	if (!path)
		path = getenv("STATE_DIRECTORY");
	if (!path && geteuid() != 0 && state_home && *state_home == '/') {
		path = state_home;
		tail = "/statd";
	} else if (!path && geteuid() != 0 && home && *home == '/') {
		path = home;
		tail = "/.local/state/statd";
	}
	if (path && (!*path || strlen(path) > PATH_MAX - 100))
		return log_failure(-EINVAL, "the state folder's path is %s", *path ? "too long" : "empty");
	snprintf(folder, PATH_MAX, "%s%s", path ? path : SYSTEM_STATE_DIR, tail);
	return 0;
}

int options_parse(int argc, char **argv, struct options *options)
{
	const char *socket = nullptr, *state_dir = nullptr;
	bool store = true;
	int r = 0;

	*options = (struct options){
		.driver_root = "/proc",
		.sample_interval = SECOND,
		.period = 10 * SECOND,
		.summary_interval = 300 * SECOND,
	};
	quota_default(&options->quota);
	for (int letter; r == 0 && (letter = getopt_long(argc, argv, "h", known, nullptr)) != -1;) {
		switch (letter) {
		case 's':
			socket = optarg;
			break;
		case 'd':
			state_dir = optarg;
			break;
		case 'n':
			store = false;
			break;
		case 'i':
			r = parse_interval("sample-interval", optarg, false, &options->sample_interval);
			break;
		case 'g':
			r = parse_interval("growth-interval", optarg, false, &options->growth_interval);
			break;
		case 'p':
			r = parse_interval("period", optarg, false, &options->period);
			break;
		case 'u':
			r = parse_interval("summary-interval", optarg, true, &options->summary_interval);
			break;
		case 'r':
			options->driver_root = optarg;
			break;
		case 'm':
			r = parse_metrics(optarg, options);
			break;
		case 'l':
			r = parse_limit(optarg, &options->quota);
			break;
		case 'q':
			options->quiet = true;
			break;
		case 'h':
		case 'V':
			fputs(letter == 'h' ? help : "statd " STATD_RELEASE "\n", stdout);
			return 1;
		default:
			return log_failure(-EINVAL, "see statd --help");
		}
	}
	if (r == 0 && optind < argc)
		r = log_failure(-EINVAL, "unexpected argument '%s'; commands go to statctl", argv[optind]);
	if (r == 0)
		r = choose_socket(socket, &options->socket);
	return r == 0 && store ? choose_state_dir(state_dir, options->state_dir) : r;
}
