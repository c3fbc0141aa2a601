#include "proto/address.h"

#include <errno.h>
#include <stdio.h>

static int address_join(const char *head, const char *tail, struct sockaddr_un *ret_address)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if ((size_t)snprintf(address.sun_path, sizeof(address.sun_path), "%s%s", head, tail) >=
	    sizeof(address.sun_path))
		return -ENAMETOOLONG;
	*ret_address = address;
	return 0;
}

int address_from_path(const char *path, struct sockaddr_un *ret_address)
{
	return address_join(path, "", ret_address);
}

int address_of_user(struct sockaddr_un *ret_address)
{
	const char *folder = secure_getenv("XDG_RUNTIME_DIR");

	return folder && *folder == '/' ? address_join(folder, "/statd/statd.sock", ret_address) : -ENOENT;
}

int addresses_find(const char *path, struct addresses *ret_addresses)
{
	if (!path)
		path = secure_getenv("STATD_SOCKET");

	bool chosen = path && *path;
	int r = address_from_path(chosen ? path : SYSTEM_SOCKET, &ret_addresses->list[0]);

	if (r < 0)
		return r;
	ret_addresses->count = !chosen && address_of_user(&ret_addresses->list[1]) == 0 ? 2 : 1;
	return 0;
}
