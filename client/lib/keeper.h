/* The library's one thread. It keeps the process attached, whatever the program's own threads are doing. */
#pragma once

void keeper_set_up(void);

/* Call it without the process's lock. Returns 0 or a negative errno. */
int keeper_start(void);

/* A thread that is starting may hold a lock of the host's allocator, as AddressSanitizer's does, and a fork at that
 * moment would leave it held in the child. */
void keeper_await_start(void);
