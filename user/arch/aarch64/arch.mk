# The library that decodes instructions, and a header by which to check that it is installed.
ARCH_LIBS := -lcapstone
ARCH_LIBS_HEADER := capstone/capstone.h

# The functions by which a probe is timed cannot start with a landing pad for indirect calls.
$(BUILD)/user/arch/aarch64/effects.o: override CFLAGS += -mbranch-protection=none
