/* The expression language of --hist, --by and --where: its trees, and their parser. */
#pragma once

#include "base/vec.h"
#include "program.h"

#define STRING_DEFAULT_BYTES 128

#define INPUT_BIT(input) (1U << (input))
#define INPUTS_ARGUMENTS (INPUT_BIT(ARGUMENT_MAX_COUNT) - 1)
#define INPUTS_AT_RETURN                                                                \
	(INPUT_BIT(INPUT_RETVAL) | INPUT_BIT(INPUT_ERRNO) | INPUT_BIT(INPUT_DURATION) | \
	 INPUT_BIT(INPUT_AFTER))
/* What a system call touches. These too are complete only at its return. */
#define INPUTS_TOUCHED (INPUT_BIT(INPUT_FILE) | INPUT_BIT(INPUT_PEER))
#define INPUTS_OF_LABELS (INPUT_BIT(INPUT_CONTAINER) | INPUT_BIT(INPUT_RANK))
#define INPUTS_OF_PROCESS (INPUTS_OF_LABELS | INPUT_BIT(INPUT_CMDLINE))
#define INPUTS_IN_LOADER (INPUTS_OF_PROCESS | INPUT_BIT(INPUT_PROBE))
/* The inputs that every source of events offers. */
#define INPUTS_COMMON                                                         \
	(INPUT_BIT(INPUT_PID) | INPUT_BIT(INPUT_TID) | INPUT_BIT(INPUT_CPU) | \
	 INPUT_BIT(INPUT_COMM) | INPUTS_IN_LOADER)

/* A pointer type. `int32 **` has two stars and the format of int32. All zero if not a pointer. */
struct pointer_type {
	unsigned int stars;
	uint8_t format;
};

/* A type that a dialect knows: an entry in one of its tables. The id is 0 if there is none. */
struct data_type {
	const void *table;
	uint32_t id;
	bool is_pointed_at; /* the type is that of a pointer to the entry */
};

/*
 * A node of an expression tree. It compiles to one struct step (program.h), and `code`, `detail`
 * and `number` mean the same as there.
 */
struct expr {
	enum step_code code;
	uint8_t detail;
	uint64_t number;
	char *literal;
	uint32_t length; /* the most bytes that a string result can have */
	struct expr *a, *b;

	bool is_string;
	struct pointer_type pointer;
	struct data_type type;
	uint32_t inputs; /* INPUT_BIT() of each input that this subtree reads */
	unsigned int depth;
};

struct expr_parser;

/* What a source, or a grammar that embeds expressions, adds to the language. */
struct expr_dialect {
	/* If one of its own comes next, parses it and returns true. *operand is NULL on error. */
	bool (*parse_operand)(struct expr_parser *parser, struct expr **operand);
	/* Takes any operand, or NULL, and applies what follows it, such as ->FIELD. */
	struct expr *(*parse_members)(struct expr_parser *parser, struct expr *operand);
};

/* The parser's position in a text, and its first error. */
struct expr_parser {
	const char *source;
	size_t at;
	uint32_t inputs; /* INPUT_BIT() of each input that the source of events offers */
	const char *source_name;
	const struct expr_dialect *dialect; /* may be NULL */
	unsigned int depth;
	char error[256];
	size_t error_at;
};

/* Parses the longest expression at the position, and stops after it. Returns NULL on error. */
struct expr *expr_parse(struct expr_parser *parser);
/* For a dialect: parses what a cast at start applies to, which must be fit to be an address. */
struct expr *expr_parse_address(struct expr_parser *parser, size_t start);
void expr_free(struct expr *expr);
DEFINE_CLEANUP(struct expr *, expr_free)

/* Helpers for grammars that embed expressions. Each first skips white space and comments. */
char expr_peek(struct expr_parser *parser);
bool expr_accept(struct expr_parser *parser, const char *token);
bool expr_keyword(struct expr_parser *parser, const char *word);
/* The length of the identifier that comes next, or 0. */
size_t expr_word_length(struct expr_parser *parser);
/* A copy of what was parsed from start on, without white space around it. */
char *expr_text_since(const struct expr_parser *parser, size_t start);
/* Records the first error, and returns NULL. */
void *expr_fail(struct expr_parser *parser, size_t at, const char *format, ...) PRINTF(3);

struct expr *expr_input(enum input input);
struct expr *expr_number(int64_t value);
/* Takes ownership of a and b, which must be numeric. */
struct expr *expr_operator(enum cell_operator operation, struct expr *a, struct expr *b);
/* Casts a numeric expression to int64, and takes ownership of it. */
struct expr *expr_signed(struct expr *number);
/* These take ownership too. A format is as in cell.h. */
struct expr *expr_cast(struct expr *number, uint8_t format);
struct expr *expr_read(struct expr *address, uint8_t format);
struct expr *expr_read_string(struct expr *address, uint32_t length);
struct expr *expr_ip_address(struct expr *address, uint8_t size);
struct expr *expr_join(struct expr *list);
struct expr *expr_copy(const struct expr *expr);
