# The tables of a Go program of two functions. A real one's are a hundred times too large to fuzz.
# With OLD defined, they are those of Go 1.18.
	.text
text:
first:	sub $24, %rsp
	.fill 55, 1, 0x90
	add $24, %rsp
	ret
second:	.fill 63, 1, 0x90
	ret
text_end:

	.section .go.buildinfo, "a"
	.byte 0

	.section .gopclntab, "aw"
	.balign 8
header:
.ifdef OLD
	.long 0xfffffff0
.else
	.long 0xfffffff1
.endif
	.byte 0, 0, 1, 8
	.quad 2, 1, text
	.quad names - header, units - header, files - header, series - header, functions - header
names:	.asciz "main.first"
name_2:	.asciz "runtime.systemstack"
name_3:	.asciz "main.inner"
units:	.long 0
files:	.asciz "/src/main.go"
# Each step is a change of the value, zigzag-encoded, and a length.
series:	.byte 0
sizes:	.byte 2, 4, 48, 59, 47, 1, 0
file:	.byte 2, 64, 0
lines:	.byte 20, 16, 2, 16, 0x90, 1, 32, 0
inlined: .byte 0, 16, 2, 16, 1, 32, 0

	.macro function start, name, flags
	.long \start - text, \name - names, 0, 0
	.long sizes - series, file - series, lines - series, 3, 0
.ifndef OLD
	.long 9
.endif
	.byte 0, \flags, 0, 4
	.long 0, 0, inlined - series
	.long -1, -1, -1, 0
	.endm

	.balign 8
functions:
	.long first - text, record_1 - functions
	.long second - text, record_2 - functions
	.long text_end - text
record_1: function first, names, 0
record_2: function second, name_2, 6
calls:
.ifdef OLD
	.long 0xffff, 0, 9
.else
	.long 0
.endif
	.long name_3 - names, 4, 0

	.section .noptrdata, "aw"
	.quad header, names
	.fill 20, 8, 0
	.quad text
	.fill 17, 8, 0
	.quad calls
	.fill 5, 8, 0
