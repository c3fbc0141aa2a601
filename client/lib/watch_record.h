/* A watch as the daemon sees it: its record in the segment, with its history. All of it needs watching_lock(). */
#pragma once

#include "client/lib/watch.h"

/* Describes the watch in the newest segment. Returns 0 or a negative errno. */
int watch_record_open(struct watch *watch, bool keep_history);
/* Moves it, if its segment has been replaced and there is room. */
void watch_record_follow(struct watch *watch);

/* Sets or clears one of the watch's flags. */
void watch_record_flag(struct watch *watch, enum watch_record_flag flag, bool set);

void watch_record_sample(struct watch *watch, const struct tensor_sample *sample, const struct entry *op);
/* Gives VERDICT_SUSPECT, VERDICT_STOMP or neither to the sample from this time, if the history still holds it. */
void watch_record_stomp(struct watch *watch, uint64_t at, enum verdict verdict);
