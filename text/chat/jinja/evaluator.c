#include "text/chat/jinja/evaluator.h"

#include "text/chat/jinja/access.h"

static struct value look_up(const struct scope *scope, struct span name)
{
    struct pass *pass = scope->pass;
    for (; scope != NULL; scope = scope->outer) {
        pass_spend(pass, 1);
        const struct value *found = dict_find(pass, &scope->variables, value_string(name));
        if (found != NULL) {
            return *found;
        }
    }

    const struct builtin *function = builtin_find(pass, builtin_functions, name);
    return function != NULL ? (struct value){.kind = VALUE_FUNCTION, .function = function}
                            : value_undefined(name);
}

static struct list evaluate_items(const struct scope *scope, const struct expression *item)
{
    struct list list = {0};
    for (; item != NULL; item = item->next) {
        list_add(scope->pass, &list, evaluator_evaluate(scope, item));
    }
    return list;
}

static struct value evaluate_dict(const struct scope *scope, const struct expression *pair)
{
    struct dict dict = {0};
    for (; pair != NULL; pair = pair->next) {
        struct value key = evaluator_evaluate(scope, pair->items);
        dict_set(scope->pass, &dict, key, evaluator_evaluate(scope, pair->items->next));
    }
    return value_mapping(scope->pass, VALUE_DICT, dict);
}

static struct arguments evaluate_arguments(const struct scope *scope, const struct expression *item)
{
    struct arguments arguments = {0};
    for (; item != NULL; item = item->next) {
        struct value value = evaluator_evaluate(scope, item);
        if (item->keyword.size > 0) {
            dict_set(scope->pass, &arguments.named, value_string(item->keyword), value);
        } else {
            list_add(scope->pass, &arguments.positional, value);
        }
    }
    return arguments;
}

static struct value call(struct pass *pass, const struct expression *expression,
                         struct value callee, const struct arguments *arguments)
{
    switch (callee.kind) {
    case VALUE_MACRO:
        return evaluator_call_macro(callee.macro, arguments);
    case VALUE_FUNCTION:
        return builtin_call(pass, callee.function, value_none(), arguments);
    case VALUE_METHOD:
        return builtin_method(pass, callee.method->name, callee.method->self, arguments);
    case VALUE_UNDEFINED:
        pass_fail(pass, "the %s \"%s\" is not supported",
                  expression->left->kind == EXPRESSION_NAME ? "function" : "method",
                  span_to_string(pass, callee.text));
    default:
        value_refuse(pass, callee, "something to call");
    }
}

static struct value evaluate_call(const struct scope *scope, const struct expression *expression,
                                  struct value left)
{
    struct arguments arguments = evaluate_arguments(scope, expression->items);
    if (expression->kind == EXPRESSION_FILTER) {
        return builtin_filter(scope->pass, expression->name, left, &arguments);
    }
    if (expression->kind == EXPRESSION_TEST) {
        return builtin_test(scope->pass, expression->name, left, &arguments);
    }
    return call(scope->pass, expression, left, &arguments);
}

static struct value evaluate_chain(const struct scope *scope, const struct expression *link,
                                   struct value left)
{
    for (; link != NULL; link = link->next) {
        struct value right = evaluator_evaluate(scope, link->right);
        if (!value_is_true(operator_apply(scope->pass, link->operation, left, right))) {
            return value_boolean(false);
        }
        left = right;
    }
    return value_boolean(true);
}

/* For the kinds that start by evaluating their left side. */
static struct value evaluate_from_left(const struct scope *scope,
                                       const struct expression *expression)
{
    struct pass *pass = scope->pass;
    struct value left = evaluator_evaluate(scope, expression->left);

    switch (expression->kind) {
    case EXPRESSION_ATTRIBUTE:
        return access_attribute(pass, left, expression->name);
    case EXPRESSION_ITEM:
        return access_item(pass, left, evaluator_evaluate(scope, expression->right));
    case EXPRESSION_SLICE: {
        const struct expression *bounds = expression->items;
        struct value start = evaluator_evaluate(scope, bounds);
        struct value stop = evaluator_evaluate(scope, bounds->next);
        return access_slice(pass, left, start, stop, evaluator_evaluate(scope, bounds->next->next));
    }
    case EXPRESSION_NOT:
        return value_boolean(!value_is_true(left));
    case EXPRESSION_AND:
        return value_is_true(left) ? evaluator_evaluate(scope, expression->right) : left;
    case EXPRESSION_OR:
        return value_is_true(left) ? left : evaluator_evaluate(scope, expression->right);
    case EXPRESSION_SIGN:
        if (!value_is_number(left)) {
            value_refuse(pass, left, "a number");
        }
        return operator_apply(pass, OPERATION_MULTIPLY, left, expression->literal);
    case EXPRESSION_BINARY:
        return operator_apply(pass, expression->operation, left,
                              evaluator_evaluate(scope, expression->right));
    case EXPRESSION_CHAIN:
        return evaluate_chain(scope, expression->items, left);
    default:
        return evaluate_call(scope, expression, left);
    }
}

static struct value evaluate_choice(const struct scope *scope, const struct expression *choice)
{
    bool holds = value_is_true(evaluator_evaluate(scope, choice->condition));
    const struct expression *chosen = holds ? choice->left : choice->right;
    return chosen != NULL ? evaluator_evaluate(scope, chosen) : value_undefined(span_of("else"));
}

static struct value evaluate(const struct scope *scope, const struct expression *expression)
{
    switch (expression->kind) {
    case EXPRESSION_LITERAL:
        return expression->literal;
    case EXPRESSION_NAME:
        return look_up(scope, expression->name);
    case EXPRESSION_LIST:
        return value_sequence(scope->pass, VALUE_LIST, evaluate_items(scope, expression->items));
    case EXPRESSION_TUPLE:
        return value_sequence(scope->pass, VALUE_TUPLE, evaluate_items(scope, expression->items));
    case EXPRESSION_DICT:
        return evaluate_dict(scope, expression->items);
    case EXPRESSION_CHOICE:
        return evaluate_choice(scope, expression);
    case EXPRESSION_BLOCK:
        return value_string(evaluator_render(scope, expression->body));
    default:
        return evaluate_from_left(scope, expression);
    }
}

struct value evaluator_evaluate(const struct scope *scope, const struct expression *expression)
{
    struct pass *pass = scope->pass;
    int outer_line = pass->line;
    pass->line = expression->line;

    pass_enter(pass);
    struct value value = evaluate(scope, expression);
    pass_leave(pass);

    pass->line = outer_line;
    return value;
}
