#include "arch/operand.h"

#include <strings.h>

bool operand_accept(const char **text, const char *token)
{
	*text += strspn(*text, " ");
	if (strncasecmp(*text, token, strlen(token)) != 0)
		return false;
	*text += strlen(token);
	return true;
}

const char *operand_finish(struct operand *operand, const char *problem)
{
	if (problem)
		*operand = (struct operand){ .base = NO_REGISTER, .index = NO_REGISTER };
	else
		operand->flags |= OPERAND_READABLE;
	return problem;
}
