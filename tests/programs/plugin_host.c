/* Loads the library as another language would, and unloads it while a thread that used it still runs. */
#include <dlfcn.h>
#include <pthread.h>
#include <statd.h>
#include <stdio.h>

static void *use_and_unload(void *path)
{
	void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);

	if (!library)
		return path;

	typeof(statd_counter_get) *get = dlsym(library, "statd_counter_get");
	typeof(statd_counter_add) *add = dlsym(library, "statd_counter_add");

	add(get("plugin", nullptr), 5);
	dlclose(library);
	return nullptr;
}

int main(int argc, char **argv)
{
	for (int round = 0; round < 2; round++) {
		pthread_t thread;
		void *failure;

		if (argc != 2 || pthread_create(&thread, nullptr, use_and_unload, argv[1]) != 0 ||
		    pthread_join(thread, &failure) != 0 || failure) {
			fputs("plugin_host: cannot use the library\n", stderr);
			return 1;
		}
	}
	return 0;
}
