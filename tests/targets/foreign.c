/* A library that needs no headers, so that clang can build it for any processor. */
long twice(long value)
{
	return 2 * value;
}

__asm__(".pushsection .note.stapsdt,\"\",%note\n"
	".4byte 8, 0, 3\n"
	".asciz \"stapsdt\"\n"
	".popsection\n");
