#include "client/statctl/complete.h"

#include <signal.h>

#include "client/statctl/arguments.h"
#include "client/statctl/field.h"
#include "client/statctl/rows.h"
#include "client/statctl/terminal.h"
#include "proto/text.h"

#define PATIENCE_SECONDS 2 /* with a daemon that does not answer */

/* What the words before the cursor have said. */
struct line {
	const struct command *command;
	const char *group;                 /* the first word of a command's two, until the second comes */
	const struct option_spec *pending; /* whose value is next */
	const char *socket;
	int operands;
	bool options_ended;
};

static const struct option_spec *find_in(const struct option_spec specs[OPTIONS_MAX], const char *word)
{
	size_t length = strcspn(word + 2, "=");

	for (const struct option_spec *spec = specs; spec < specs + OPTIONS_MAX && spec->name; spec++)
		if (word[1] == '-' ? strlen(spec->name) == length && strncmp(spec->name, word + 2, length) == 0
		                   : spec->letter == word[1] && !length)
			return spec;
	return nullptr;
}

static const struct option_spec *find_option(const struct line *line, const char *word)
{
	const struct option_spec *spec = line->command ? find_in(line->command->options, word) : nullptr;

	return spec ? spec : find_in(common_options, word);
}

static void take_value(struct line *line, const char *value)
{
	if (strcmp(line->pending->name, "socket") == 0)
		line->socket = value;
	line->pending = nullptr;
}

static void take_name(struct line *line, const char *word)
{
	const char *words[] = { line->group ? line->group : word, line->group ? word : nullptr, nullptr };

	for (const struct command *const *command = commands; *command; command++)
		if (words_of_name((*command)->name, words))
			line->command = *command;
	if (!line->group && strcmp(word, "help") != 0)
		line->group = word;
}

static void take_word(struct line *line, const char *word)
{
	if (line->pending) {
		take_value(line, word);
	} else if (!line->options_ended && strcmp(word, "--") == 0) {
		line->options_ended = true;
	} else if (!line->options_ended && word[0] == '-' && word[1]) {
		const struct option_spec *spec = find_option(line, word);

		line->pending = spec && spec->value ? spec : nullptr;
		if (line->pending && strchr(word, '='))
			take_value(line, strchr(word, '=') + 1);
	} else if (!line->command) {
		take_name(line, word);
	} else {
		line->operands++;
	}
}

static void offer_commands(const char *group)
{
	const char *last = "";

	for (const struct command *const *command = commands; *command; last = (*command++)->name) {
		const char *name = (*command)->name;
		size_t length = strcspn(name, " ");

		if (group && name[length] && strlen(group) == length && strncmp(name, group, length) == 0)
			printf("%s\t%s\n", name + length + 1, (*command)->summary);
		else if (!group && !name[length])
			printf("%s\t%s\n", name, (*command)->summary);
		else if (!group && strncmp(name, last, length + 1) != 0)
			printf("%.*s\tThe %.*s commands\n", (int)length, name, (int)length, name);
	}
}

static void offer_options(const struct option_spec specs[OPTIONS_MAX])
{
	for (const struct option_spec *spec = specs; spec < specs + OPTIONS_MAX && spec->name; spec++)
		printf("--%s\t%s\n", spec->name, spec->help);
}

/* A name that is not plain text would have to be quoted in ways that differ between shells. */
static void offer_row(void *member, const char *part, json_t *process)
{
	const char *text = field_text(process, member);
	char escaped[TEXT_ESCAPED_SIZE(NAME_BYTES_MAX)];

	if (strcmp(part, "processes") != 0)
		return;
	if (json_is_integer(field(process, member))) {
		printf("%" JSON_INTEGER_FORMAT "\t", field_integer(process, member));
		print_text(stdout, field_text(process, "app"));
		putchar('\n');
	} else if (*text != ':' && strcmp(text, text_escape(escaped, sizeof(escaped), text)) == 0) {
		puts(text);
	}
}

static void give_up(int)
{
	_exit(EXIT_NO_DAEMON);
}

static void offer_from_processes(const struct line *line, char *member)
{
	AUTO(rpc_close) struct rpc rpc = {};

	signal(SIGALRM, give_up);
	alarm(PATIENCE_SECONDS);
	if (rpc_connect(&rpc, line->socket) == 0)
		rpc_walk(&rpc, "dump", only_part(json_object(), "processes"), offer_row, member);
}

/* `what` is the word that the help has for the value. */
static void offer_values(const struct line *line, const char *what)
{
	if (strcmp(what, "FILE") == 0 || strcmp(what, "PATH") == 0)
		puts(":files");
	else if (strcmp(what, "DIR") == 0)
		puts(":folders");
	else if (strcmp(what, "PID") == 0)
		offer_from_processes(line, "pid");
	else if (strcmp(what, "APP") == 0)
		offer_from_processes(line, "app");
	else if (strcmp(what, "USER") == 0)
		offer_from_processes(line, "user");
	else if (strcmp(what, "FORMAT") == 0)
		for (size_t i = 0; i < command_formats(line->command); i++)
			puts(format_names[i]);
}

static void offer_option_values(const struct line *line, const struct option_spec *spec)
{
	for (const char *const *choice = spec->choices; choice && *choice; choice++)
		puts(*choice);
	if (spec->value)
		offer_values(line, spec->value);
}

void complete(char **words)
{
	struct line line = {};
	char **word = words;

	for (; *word && word[1]; word++) {
		take_word(&line, *word);
		if (line.operands && line.command->runs_program)
			break;
	}
	if (!*word)
		return;

	bool dashed = !line.operands || !line.command->runs_program ? !line.options_ended && **word == '-' : false;

	if (line.pending) {
		offer_option_values(&line, line.pending);
	} else if (dashed && strchr(*word, '=')) {
		if (find_option(&line, *word))
			offer_option_values(&line, find_option(&line, *word));
	} else if (dashed) {
		if (line.command)
			offer_options(line.command->options);
		offer_options(common_options);
	} else if (!line.command) {
		offer_commands(line.group);
	} else if (line.command->runs_program) {
		printf(":command %td\n", word - words);
	} else if (!line.operands && strstr(line.command->operands, "PID")) {
		offer_values(&line, "PID");
	}
}
