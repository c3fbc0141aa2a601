/* The man pages name all that the programs, the library and the protocol offer. */
#include <ctype.h>

#include "tests/support/harness.h"

/* These take what a --help lists, one term a line. */
#define OPTION_TERMS " | grep -oE -- '^  (-., )?--[-a-z]+(, --[-a-z]+)?' | grep -oE -- '--[-a-z]+'"
#define COMMAND_TERMS " | sed -En '/^Commands:/,/^$/s/^  ([a-z]+( [a-z]+)?) +[A-Z].*/\\1/p'"

static char *output_of(const char *command)
{
	struct outcome outcome = shell("%s", command);

	ck_assert_msg(outcome.status == 0 && *outcome.out && !*outcome.err, "nothing from %s: %s", command,
	              outcome.err);
	return outcome.out;
}

/* As plain text, with a line for each paragraph. */
static char *page(const char *name)
{
	return output_of(format("groff -man -Tascii -P-cbou -rLL=1000n '" CHECKOUT "/docs/man/%s'", name));
}

static bool is_in_word(char letter)
{
	return isalnum((unsigned char)letter) || letter == '_' || letter == '-';
}

static bool has_word(const char *text, const char *word)
{
	for (const char *found = text; (found = strstr(found, word)); found++)
		if ((found == text || !is_in_word(found[-1])) && !is_in_word(found[strlen(word)]))
			return true;
	return false;
}

static void assert_names(const char *name, const char *lister)
{
	const char *text = page(name);

	for (char *words = output_of(lister), *word; *(word = strsep(&words, "\n"));)
		ck_assert_msg(has_word(text, word), "docs/man/%s lacks %s", name, word);
}

/* From a line that starts with the term to the next line that is indented as little. */
static char *entry_of(const char *text, const char *term)
{
	const char *margin = "\n       ", *start = strstr(text, format("%s%s ", margin, term));

	if (!start)
		start = strstr(text, format("%s%s\n", margin, term));
	ck_assert_msg(start, "docs/man/statctl.1 has no entry for '%s'", term);

	const char *end = start;

	do
		end = strchr(end + 1, '\n');
	while (end[1] == '\n' || strspn(end + 1, " ") >= strlen(margin));
	return format("%.*s", (int)(end - start), start);
}

START_TEST(groff_gives_no_warning)
{
	struct outcome outcome = shell("set -e; for page in '" CHECKOUT "'/docs/man/*.[1-8]; do "
	                               "groff -man -Tutf8 -ww -z \"$page\"; done");

	ck_assert_str_eq(outcome.err, "");
	ck_assert_int_eq(outcome.status, 0);
}
END_TEST

START_TEST(the_daemons_options_are_there)
{
	assert_names("statd-daemon.8", "statd --help" OPTION_TERMS);
	assert_names("statd-devices.8", "statd-devices --help" OPTION_TERMS);
}
END_TEST

START_TEST(each_command_has_an_entry_with_its_options)
{
	const char *common = output_of("statctl --help" OPTION_TERMS);
	const char *section = strstr(page("statctl.1"), "\nCOMMANDS\n");

	ck_assert_ptr_nonnull(section);
	assert_names("statctl.1", "statctl --help" OPTION_TERMS);
	for (char *commands = output_of("statctl --help" COMMAND_TERMS), *command;
	     *(command = strsep(&commands, "\n"));) {
		const char *entry = entry_of(section, command);

		for (char *options = output_of(format("statctl %s --help" OPTION_TERMS, command)), *option;
		     *(option = strsep(&options, "\n"));)
			ck_assert_msg(has_word(common, option) || has_word(entry, option),
			              "docs/man/statctl.1 lacks %s under '%s'", option, command);
	}
}
END_TEST

START_TEST(each_exported_name_is_there)
{
	assert_names("libstatd.3",
	             format("nm -D --defined-only '%s' | grep -o 'statd_[a-z_0-9]*'", built("lib/libstatd.so")));
}
END_TEST

START_TEST(each_method_is_there)
{
	assert_names("statd-protocol.7",
	             "sed -En 's/.*\\{ \"([a-z._]+)\", method_.*/\\1/p' '" CHECKOUT "/daemon/rpc/methods.c'");
}
END_TEST

START_TEST(the_installed_manual_has_an_index_and_no_dead_link)
{
	output_of("env -u MAKEFLAGS make -s -C '" CHECKOUT
	          "' install-docs BUILD=\"$PWD/build\" DESTDIR=\"$PWD\" DOCDIR=/doc "
	          "&& echo done");
	ASSERT_CONTAINS(file_read("doc/README.md"), "](commands.md)");

	struct outcome outcome =
		shell("cd doc && grep -Eoh '\\]\\([^):# ]+[)#]' *.md | sed 's/^..//; s/.$//' | xargs ls");

	ck_assert_str_eq(outcome.err, "");
	ASSERT_CONTAINS(outcome.out, "examples/worker.c\n");
	ASSERT_CONTAINS(outcome.out, "prometheus/alerts.yml\n");
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("manual_pages", groff_gives_no_warning, the_daemons_options_are_there,
	                each_command_has_an_entry_with_its_options, each_exported_name_is_there, each_method_is_there,
	                the_installed_manual_has_an_index_and_no_dead_link);
}
