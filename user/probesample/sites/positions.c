/* Tells what becomes of an expression when its probe is not at the site itself. */
#include "probesample/sites/sites.h"

/* Whoever asks for values wants those of the call that faults, most of all. */
static bool is_changed(const struct probe_position *position, const struct node *node)
{
	return node->op == OP_REGISTER
		       ? position->may_fault || (position->changed_registers >> node->number & 1)
		       : (node->op == OP_LOAD || node->op == OP_STRING) &&
				 position->changes_memory && !node->needs_return;
}

bool position_preserves(const struct probe_position *position, const struct node *node)
{
	return !node || (!is_changed(position, node) && position_preserves(position, node->a) &&
			 position_preserves(position, node->b));
}

const struct node *position_translate(const struct probe_position *position,
				      const struct node *node)
{
	if (!node || !position->distance)
		return node;
	if (is_changed(position, node))
		return node_unknown();
	if (node->op == OP_REGISTER && node->number == REGISTER_PC)
		return node_plus(node, -(uint64_t)position->distance);
	if (node->op == OP_REGISTER && node->number == REGISTER_SP)
		return node_plus(node, -(uint64_t)position->stack_change);
	if (node->b && node->op == OP_STRING)
		return node_counted(position_translate(position, node->a),
				    position_translate(position, node->b), node->number);
	if (node->b)
		return node_binary(node->op, position_translate(position, node->a),
				   position_translate(position, node->b));
	if (node->text)
		return node_compare_text(node->op, position_translate(position, node->a),
					 node->text);
	return node->a ? node_unary(node->op, position_translate(position, node->a), node->number)
		       : node;
}
