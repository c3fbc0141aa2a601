#include "client/statctl/arguments.h"

#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <string.h>

#include "client/statctl/suggest.h"
#include "proto/text.h"
#include "proto/units.h"

#define BLANKS " \t\r\n"
#define FIRST_LONG_OPTION 256 /* getopt's codes for options, past every letter */

const struct option_spec common_options[OPTIONS_MAX] = {
	{ "socket", "PATH", "The daemon's socket; the default is $STATD_SOCKET, else " SYSTEM_SOCKET, 0, nullptr },
	{ "format", "FORMAT", "table (the default), json or csv", 0, nullptr },
	{ "json", nullptr, "Short for --format json", 0, nullptr },
	{ "help", nullptr, "Show this help", 'h', nullptr },
	{ "version", nullptr, "Show the version", 'V', nullptr },
};

const char *const format_names[FORMATS] = { "table", "json", "csv", "prometheus" };

/* The options that are known at this point of the line, as getopt wants them. */
struct known_options {
	size_t count;
	struct option list[2 * OPTIONS_MAX + 1];
	char letters[4 * OPTIONS_MAX + 3];
};

static void learn_options(struct known_options *known, const struct option_spec specs[OPTIONS_MAX])
{
	for (const struct option_spec *spec = specs; spec < specs + OPTIONS_MAX && spec->name; spec++) {
		int code = spec->letter ? spec->letter : FIRST_LONG_OPTION + (int)known->count;

		known->list[known->count++] = (struct option){ spec->name, spec->value != nullptr, nullptr, code };
		if (spec->letter)
			sprintf(known->letters + strlen(known->letters), "%c%s", spec->letter, spec->value ? ":" : "");
	}
}

static void give_option(struct ctl *ctl, const char *name, const char *value)
{
	struct given_option *option = ctl->options;

	while (option->name)
		option++;
	*option = strcmp(name, "json") == 0 ? (struct given_option){ "format", name }
	                                    : (struct given_option){ name, value };
}

static int unknown_option(const struct ctl *ctl, const struct known_options *known, const char *word)
{
	AUTO(drop_memory) char *name = must(strndup(word, strcspn(word, "=")));
	struct suggestion suggestion = { .typed = name + strspn(name, "-") };

	for (size_t i = 0; i < known->count; i++)
		suggestion_offer(&suggestion, known->list[i].name);
	if (suggestion.best)
		return ctl_misused(ctl, "unknown option '%s'; did you mean '--%s'?", word, suggestion.best);
	return ctl_misused(ctl, "unknown option '%s'%s", word,
	                   ctl->command ? "" : "; a command's own options go after its name");
}

static int take_option(struct ctl *ctl, const struct known_options *known, int argc, char **argv)
{
	const char *word = argv[optind];
	int code = getopt_long(argc, argv, known->letters, known->list, nullptr);

	if (code == ':')
		return ctl_misused(ctl, "%s needs a value", word);
	for (const struct option *option = known->list; option->name; option++)
		if (option->val == code) {
			give_option(ctl, option->name, option->has_arg ? optarg : "");
			return EXIT_SUCCESS;
		}
	return unknown_option(ctl, known, word);
}

int choice_find(const char *const *choices, const char *text)
{
	for (int i = 0; choices[i]; i++)
		if (strcasecmp(choices[i], text) == 0)
			return i;
	return -1;
}

int words_of_name(const char *name, const char *const *words)
{
	size_t length = strcspn(name, " ");

	if (strlen(words[0]) != length || strncmp(name, words[0], length) != 0)
		return 0;
	if (!name[length])
		return 1;
	return words[1] && strcmp(name + length + 1, words[1]) == 0 ? 2 : 0;
}

/* After a word such as "watch", which starts several names. `group` may be a mistyped one's best match. */
static int unknown_verb(const struct ctl *ctl, const char *group, char **words)
{
	const char *verb = words[1] && words[1][0] != '-' ? words[1] : nullptr;
	struct suggestion suggestion = { .typed = verb ? verb : "" };
	int length = (int)strcspn(group, " ");
	char verbs[128] = "";

	for (const struct command *const *command = commands; *command; command++) {
		const char *name = (*command)->name;

		if (strncmp(name, group, (size_t)length + 1) != 0)
			continue;
		suggestion_offer(&suggestion, name + length + 1);
		snprintf(verbs + strlen(verbs), sizeof(verbs) - strlen(verbs), "%s%s", *verbs ? ", " : "",
		         name + length + 1);
	}
	if (verb && suggestion.best)
		return ctl_misused(ctl, "unknown command '%s %s'; did you mean '%.*s %s'?", words[0], verb, length,
		                   group, suggestion.best);
	return ctl_misused(ctl, "unknown command '%s%s%s'; '%.*s' goes with one of %s", words[0], verb ? " " : "",
	                   verb ? verb : "", length, group, verbs);
}

static int unknown_command(const struct ctl *ctl, char **words, const struct suggestion *suggestion)
{
	if (!suggestion->best)
		return ctl_misused(ctl, "unknown command '%s'", words[0]);
	if (strchr(suggestion->best, ' '))
		return unknown_verb(ctl, suggestion->best, words);
	return ctl_misused(ctl, "unknown command '%s'; did you mean '%s'?", words[0], suggestion->best);
}

static bool asks_for_help(const struct ctl *ctl, const char *next_word)
{
	return next_word ? strcmp(next_word, "--help") == 0 || strcmp(next_word, "-h") == 0
	                 : ctl_option(ctl, "help") != nullptr;
}

static int take_command(struct ctl *ctl, struct known_options *known, char **argv)
{
	struct suggestion suggestion = { .typed = argv[optind] };

	if (strcmp(argv[optind], "help") == 0 || strcmp(argv[optind], "version") == 0) {
		give_option(ctl, argv[optind++], "");
		return EXIT_SUCCESS;
	}
	for (const struct command *const *command = commands; *command; command++) {
		int words = words_of_name((*command)->name, (const char *const *)argv + optind);

		if (words) {
			optind += words;
			ctl->command = *command;
			learn_options(known, ctl->command->options);
			return EXIT_SUCCESS;
		}
		suggestion_offer(&suggestion, (*command)->name);
	}
	/* `statctl watch --help` gets the list of commands. */
	if (suggestion.best && suggestion.distance == 0 && asks_for_help(ctl, argv[optind + 1])) {
		optind++;
		return EXIT_SUCCESS;
	}
	return unknown_command(ctl, argv + optind, &suggestion);
}

/* Decimal only, with blanks around it or not. A long double holds every count exactly. */
static bool read_number(const char *text, long double *ret_number)
{
	char *end;

	*ret_number = strtold(text, &end);
	return end != text && !end[strspn(end, BLANKS)] && !strpbrk(text, "xX");
}

static bool is_option(const char *word)
{
	long double number;

	return word[0] == '-' && word[1] && !strchr(".0123456789", word[1]) && !read_number(word, &number);
}

int arguments_parse(struct ctl *ctl, int argc, char **argv)
{
	struct known_options known = { .letters = "+:" };
	size_t letters = 1;
	bool options_ended = false;
	int status = EXIT_SUCCESS;

	for (int i = 0; i < argc; i++)
		letters += is_option(argv[i]) ? strlen(argv[i]) : 1;
	ctl->options = must(calloc(letters, sizeof(*ctl->options)));
	ctl->operands = must(calloc((size_t)argc + 1, sizeof(*ctl->operands)));
	learn_options(&known, common_options);

	while (optind < argc && status == EXIT_SUCCESS) {
		if (!options_ended && strcmp(argv[optind], "--") == 0) {
			options_ended = true;
			optind++;
		} else if (!options_ended && is_option(argv[optind])) {
			status = take_option(ctl, &known, argc, argv);
		} else if (!ctl->command) {
			status = take_command(ctl, &known, argv);
		} else {
			ctl->operands[ctl->operand_count++] = argv[optind++];
			options_ended |= ctl->command->runs_program;
		}
	}
	return status;
}

static int check_format(struct ctl *ctl)
{
	const char *name = ctl_option(ctl, "format");

	for (size_t i = 0; i < command_formats(ctl->command); i++)
		if (!name || strcasecmp(name, format_names[i]) == 0) {
			ctl->format = (enum format)i;
			return EXIT_SUCCESS;
		}
	if (strcasecmp(name, format_names[FORMAT_PROMETHEUS]) == 0)
		return ctl_misused(ctl, "only dump has the format prometheus");
	return ctl_misused(ctl, "unknown format '%s'; choose table, json%s", name,
	                   ctl->command->has_prometheus ? ", csv or prometheus" : " or csv");
}

/* Whatever may go to the daemon must be UTF-8. */
static const char *find_bad_text(const struct ctl *ctl)
{
	for (char **operand = ctl->operands; *operand; operand++)
		if (!text_valid(*operand, strlen(*operand)))
			return *operand;
	for (const struct given_option *option = ctl->options; option->name; option++)
		if (strcmp(option->name, "socket") != 0 && strcmp(option->name, "output") != 0 &&
		    !text_valid(option->value, strlen(option->value)))
			return option->value;
	return nullptr;
}

int arguments_check(struct ctl *ctl)
{
	const struct command *command = ctl->command;
	const char *bad_text = command->runs_program ? nullptr : find_bad_text(ctl);

	if (ctl->operand_count < command->operands_min)
		return ctl_misused(ctl, "%s needs %s", command->name, command->operands);
	if (ctl->operand_count > command->operands_max)
		return ctl_misused(ctl, "unexpected argument '%s'%s", ctl->operands[command->operands_max],
		                   strstr(command->operands, "GLOB") ? "; quote a pattern, or the shell expands it"
		                                                     : "");
	/* An unset variable in a script must not send a command to the system's daemon. */
	if (ctl_option(ctl, "socket") && !*ctl_option(ctl, "socket"))
		return ctl_misused(ctl, "--socket needs a path");
	if (bad_text)
		return ctl_misused(ctl, "'%s' is not UTF-8", bad_text);
	return check_format(ctl);
}

static bool read_whole(const char *text, json_int_t low, json_int_t high, json_int_t *ret_whole)
{
	long double number;

	if (!read_number(text, &number) || !(number >= low && number <= high) || (json_int_t)number != number)
		return false;
	*ret_whole = (json_int_t)number;
	return true;
}

int argument_count(const struct ctl *ctl, const char *what, const char *text, json_int_t *ret_count)
{
	if (read_whole(text, 0, INT64_MAX, ret_count))
		return EXIT_SUCCESS;
	return ctl_misused(ctl, "%s must be a whole number from 0 to 2^63-1, not '%s'", what, text);
}

int argument_pid(const struct ctl *ctl, const char *text, json_int_t *ret_pid)
{
	return read_whole(text, 1, INT32_MAX, ret_pid) ? EXIT_SUCCESS : ctl_misused(ctl, "'%s' is not a pid", text);
}

int argument_duration(const struct ctl *ctl, const char *text, json_int_t *ret_ns)
{
	uint64_t ns;
	int r = duration_parse(text, &ns);

	if (r == -ERANGE)
		return ctl_misused(ctl, "the duration '%s' is too long", text);
	if (r < 0)
		return ctl_misused(ctl, "'%s' is not a duration; give a unit, as in 250ms, 1.5s or 1h30m", text);
	*ret_ns = (json_int_t)ns;
	return EXIT_SUCCESS;
}

int argument_number(const struct ctl *ctl, const char *text, double *ret_number)
{
	long double number;

	if (!read_number(text, &number))
		return ctl_misused(ctl, "'%s' is not a number such as 7, -0.5 or 1e6", text);

	/* Rounding the long double again could miss the nearest double. */
	*ret_number = strtod(text, nullptr);
	if (isinf(*ret_number) && !strcasestr(text, "inf"))
		return ctl_misused(ctl, "the number '%s' is too large", text);
	return EXIT_SUCCESS;
}

int argument_selection(const struct ctl *ctl, const char *pattern, json_t **ret_params)
{
	json_int_t pid = 0;

	if (ctl_option(ctl, "pid") && argument_pid(ctl, ctl_option(ctl, "pid"), &pid) != EXIT_SUCCESS)
		return EXIT_USAGE;
	*ret_params = must(json_pack("{s:s*,s:s*,s:s*,s:s*,s:o*,s:o*}", "match", pattern, "app", ctl_option(ctl, "app"),
	                             "user", ctl_option(ctl, "user"), "by", ctl_option(ctl, "by"), "pid",
	                             pid ? json_integer(pid) : nullptr, "all",
	                             pid || ctl_option(ctl, "all") ? json_true() : nullptr));
	return EXIT_SUCCESS;
}

int request_for_pid(struct ctl *ctl, const char *method)
{
	json_int_t pid = 0;
	int status = argument_pid(ctl, ctl->operands[0], &pid);

	return status == EXIT_SUCCESS ? ctl_request(ctl, method, json_pack("{s:I}", "pid", pid), nullptr) : status;
}
