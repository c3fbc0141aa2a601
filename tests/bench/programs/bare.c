/* What is left of counting.c without libstatd. */
#include <signal.h>

int main(int argc, char **)
{
	return argc > 3 ? raise(SIGSTOP) : 0;
}
