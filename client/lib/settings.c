#include "client/lib/settings.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "proto/base.h"
#include "proto/text.h"

static const char *variable(const char *name)
{
	const char *value = secure_getenv(name);

	return value && *value ? value : nullptr;
}

static bool means_no(const char *value)
{
	static const char *const words[] = { "0", "no", "off", "false" };

	for (size_t i = 0; i < LENGTH(words); i++)
		if (strcasecmp(value, words[i]) == 0)
			return true;
	return false;
}

/* The program may change its directory before we connect again. */
static void address_anchor(struct sockaddr_un *address)
{
	char folder[sizeof(address->sun_path)], path[2 * sizeof(address->sun_path)];

	if (address->sun_path[0] == '/' || !getcwd(folder, sizeof(folder)))
		return;
	snprintf(path, sizeof(path), "%s/%s", folder, address->sun_path);
	address_from_path(path, address);
}

/* A child that has the same relative path as its parent means the same socket, wherever it has moved since. */
static void load_addresses(struct settings *settings)
{
	const char *socket = variable("STATD_SOCKET");

	if (settings->addresses.count && (!socket || strcmp(socket, settings->socket) == 0))
		return;
	snprintf(settings->socket, sizeof(settings->socket), "%s", socket ? socket : "");
	if (addresses_find(nullptr, &settings->addresses) == 0)
		address_anchor(&settings->addresses.list[0]);
	else
		settings->addresses.count = 0;
}

void settings_load(struct settings *settings)
{
	const char *app = settings->app_given ? nullptr : variable("STATD_APP"), *thread = variable("STATD_THREAD");
	const char *profile = variable("STATD_PROFILE");

	if (!app && !settings->app[0])
		app = *program_invocation_short_name ? program_invocation_short_name : "unnamed";
	if (app)
		text_copy(settings->app, sizeof(settings->app), app, SIZE_MAX);
	if (thread)
		settings->no_thread = means_no(thread);
	if (profile)
		settings->profile = !means_no(profile);
	load_addresses(settings);
}
