// Counts at each odd moment of a program's life, and exits with 7. It is linked with the static library.
#include <cstdlib>
#include <statd.h>
#include <thread>

// The library has a function of this name too.
extern "C" int name_check()
{
	return 7;
}

namespace
{
void count(const char *name) noexcept
{
	statd_counter_add(statd_counter_get(name, nullptr), 1);
}

struct witness {
	const char *last_words;

	witness(const char *first, const char *last) noexcept : last_words(last)
	{
		count(first);
	}

	~witness()
	{
		count(last_words);
	}
};

const witness of_program("life.static_constructor", "life.static_destructor");

[[gnu::destructor]] void at_unload()
{
	count("life.unload");
}
} // namespace

int main()
{
	std::atexit([] { count("life.atexit"); });
	std::thread([] { thread_local const witness of_thread("life.thread", "life.thread_destructor"); }).join();
	return name_check();
}
