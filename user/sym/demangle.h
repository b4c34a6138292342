/* C++ and Rust names as their authors wrote them. */
#pragma once

/* NULL if the symbol is not a valid mangled name. The caller frees it. */
char *demangle(const char *symbol);
/* The same without parameter lists and return types. */
char *demangle_brief(const char *symbol);
