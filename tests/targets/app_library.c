/* Stands in for each library that the manual's examples name. FUNCTION is its one function. */
#ifndef FUNCTION
#define FUNCTION function
#endif

long FUNCTION(long number)
{
	__asm__ volatile(".rept 200; nop; .endr"); /* for examples with --min-size */
	return number % 100;
}
