# The library that decodes instructions, and a header by which to check that it is installed.
ARCH_LIBS := -lZydis
ARCH_LIBS_HEADER := Zydis/Zydis.h
