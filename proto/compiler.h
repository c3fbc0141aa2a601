/* Builds read this first, and with no -std, so that an older compiler gives this message and not one about an option.
 */
#if defined(__clang__) ? __clang_major__ < 22 : __GNUC__ < 16
#error "statd needs GCC 16 or clang 22, or later. CC names the compiler, as in: make CC=clang-22"
#endif
