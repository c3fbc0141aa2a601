/* The calls that statd.h inlines, as functions too: for other languages, and for whoever takes their address. */
#define STATD_INLINE
#include <statd.h>
