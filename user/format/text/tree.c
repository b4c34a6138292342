/*
 * The hot part of the call tree, in a fixed number of lines. Direct recursion is one node, an only
 * child stays in its parent's column, and the middle of a long chain is left out. The least weight
 * that is shown is raised until the tree fits.
 */
#include "format/text/text.h"

#define USUAL_LINES 45
#define LEAST_SHARE 0.005
/* In a chain of calls that have almost no self weight, this many are shown at each end. */
#define CHAIN_END_FRAMES 3
#define MAX_INDENT 60
#define CUT_FRAME UINT32_MAX

struct node {
	uint32_t frame;
	uint32_t first_child, next_sibling; /* heaviest first, once sorted; 0 ends the list */
	uint32_t repeats;
	double weight;
};

struct tree {
	const struct page *page;
	VEC(struct node) nodes; /* the first is the root */
	double total_weight, least_weight;
	bool prints;
	size_t lines, max_lines;
	char margin[MAX_INDENT + 4];
};

static uint32_t child_of(struct tree *tree, struct interner *edges, uint32_t parent, uint32_t frame)
{
	uint32_t child = intern(edges, (uint32_t[]){ parent, frame }, 2 * sizeof(uint32_t)) + 1;

	if (child == tree->nodes.count) {
		vec_push(&tree->nodes,
			 { .frame = frame, .next_sibling = tree->nodes.items[parent].first_child });
		tree->nodes.items[parent].first_child = child;
	}
	return child;
}

static void add_row(struct tree *tree, struct interner *edges, uint32_t row)
{
	const struct report *report = tree->page->report;
	const struct row_id *id = report_row_id(report, row);
	struct stack stack = report_stack(report, id->stack);
	double weight = report_weight(report, row);
	uint32_t node = 0;

	if (id->cut_reason) {
		node = child_of(tree, edges, node, CUT_FRAME);
		tree->nodes.items[node].weight += weight;
	}
	while (stack.depth) {
		uint32_t frame = stack.frames[stack.depth - 1], repeats = 0;

		for (; stack.depth && stack.frames[stack.depth - 1] == frame; stack.depth--)
			repeats++;
		node = child_of(tree, edges, node, frame);
		tree->nodes.items[node].weight += weight;
		tree->nodes.items[node].repeats = MAX(tree->nodes.items[node].repeats, repeats);
	}
}

/* Drops the children that can never be shown, and puts the rest in order. */
static void sort_children(struct tree *tree, struct node *parent)
{
	struct node *nodes = tree->nodes.items;
	uint32_t next = parent->first_child;

	for (parent->first_child = 0; next;) {
		uint32_t child = next, *link = &parent->first_child;

		next = nodes[child].next_sibling;
		if (nodes[child].weight < LEAST_SHARE * tree->total_weight)
			continue;
		while (*link && nodes[*link].weight > nodes[child].weight)
			link = &nodes[*link].next_sibling;
		nodes[child].next_sibling = *link;
		*link = child;
	}
}

static const struct node *visible(const struct tree *tree, uint32_t index)
{
	return index && tree->nodes.items[index].weight >= tree->least_weight ?
		       &tree->nodes.items[index] :
		       NULL;
}

static const struct node *only_child(const struct tree *tree, const struct node *node)
{
	const struct node *child = visible(tree, node->first_child);

	return child && !visible(tree, child->next_sibling) ? child : NULL;
}

static void write_node(struct tree *tree, const struct node *node, const char *branch)
{
	const struct page *page = tree->page;

	tree->lines++;
	if (!tree->prints)
		return;
	size_t used = fprintf(page->out, "  %5.1f%%  ", 100 * node->weight / tree->total_weight) +
		      strlen(tree->margin) + strlen(branch);

	page_print(page, TONE_FAINT, "%s%s", tree->margin, branch);
	if (node->frame == CUT_FRAME)
		page_print(page, TONE_WARNING, "[incomplete]");
	else
		page_frame(page, report_frame(page->report, node->frame),
			   page_room(page, used + (node->repeats > 1 ? 25 : 0)));
	if (node->repeats > 1)
		page_print(page, TONE_FAINT, " (recursive, %u levels)", node->repeats);
	putc('\n', page->out);
}

/* Writes the only children below a node, and returns the last. */
static const struct node *write_chain(struct tree *tree, const struct node *node)
{
	size_t length = 0;

	for (const struct node *below = node; (below = only_child(tree, below));)
		length++;
	for (size_t i = 0, skipped = 0; i < length; i++) {
		const struct node *child = only_child(tree, node),
				  *next = visible(tree, child->first_child);
		bool passes_on = next && child->weight - next->weight < tree->least_weight;

		node = child;
		if (passes_on && length > 2 * CHAIN_END_FRAMES + 1 && i >= CHAIN_END_FRAMES &&
		    i + CHAIN_END_FRAMES < length && !tree->page->style->max_rows) {
			skipped++;
			continue;
		}
		tree->lines += skipped > 0;
		if (skipped && tree->prints)
			page_print(tree->page, TONE_FAINT, "%10s%s(%zu more frame%s)\n", "",
				   tree->margin, skipped, plural(skipped));
		skipped = 0;
		write_node(tree, node, "");
	}
	return node;
}

static void write_children(struct tree *tree, const struct node *parent)
{
	size_t margin = strlen(tree->margin);

	for (const struct node *child = visible(tree, parent->first_child), *next;
	     child && tree->lines <= tree->max_lines; child = next) {
		next = visible(tree, child->next_sibling);
		write_node(tree, child, next ? "|- " : "`- ");
		if (margin < MAX_INDENT)
			memcpy(tree->margin + margin, next ? "|  " : "   ", 4);
		write_children(tree, write_chain(tree, child));
		tree->margin[margin] = '\0';
	}
}

static void walk(struct tree *tree)
{
	tree->lines = 0;
	write_children(tree, write_chain(tree, &tree->nodes.items[0]));
}

void text_write_tree(const struct page *page, const char *heading, double total_weight)
{
	CLEANUP(interner_free) struct interner edges = { 0 };
	struct tree tree = { .page = page,
			     .total_weight = total_weight,
			     .max_lines = MAX(page->style->max_rows, USUAL_LINES) };

	vec_push(&tree.nodes, { .weight = total_weight });
	for (uint32_t row = 0; row < page->report->rows.count; row++)
		add_row(&tree, &edges, row);
	vec_each(&tree.nodes, node)
		sort_children(&tree, node);
	tree.least_weight = LEAST_SHARE * total_weight;
	for (walk(&tree); tree.lines > tree.max_lines; walk(&tree))
		tree.least_weight *= 1.1;
	if (tree.lines) {
		page_print(page, TONE_HEADING, "\n%s, down to %.1f%%\n", heading,
			   100 * tree.least_weight / total_weight);
		tree.prints = true;
		walk(&tree);
	}
	vec_free(&tree.nodes);
}
