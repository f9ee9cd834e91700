// Sets aside the macros of <windows.h> that clash with names here. Each public header includes this
// first, and restore_macros.inc last.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max
