// Lends MinGW's standard library to Clang's MSVC mode, for lack of Microsoft's. Its headers see
// GCC's macros; Eigen and rnnkit, which come after, see only those of clang-cl.
#pragma once

#ifndef _MSC_VER
#error "this is not Clang's MSVC mode"
#endif

#pragma clang system_header
#pragma push_macro("_MSC_VER")
#undef _MSC_VER
#define __MINGW32__ 1
#define __MINGW64__ 1
#define __declspec(attribute) __attribute__((attribute))
// MinGW would include the intrinsics, which must see _MSC_VER.
#define __INTRIN_H_
#define _X86INTRIN_H_INCLUDED

#include <bits/stdc++.h>
#include <fcntl.h>
#include <io.h>
#include <share.h>
#include <sys/stat.h>

#undef __declspec
#undef __GNUC__
#undef __GNUC_MINOR__
#undef __GNUG__
#undef __MINGW32__
#undef __MINGW64__
#pragma pop_macro("_MSC_VER")
#define _setjmp _setjmp_of_microsoft  // <intrin.h> declares it in another way.
