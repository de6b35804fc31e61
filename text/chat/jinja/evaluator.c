#include "text/chat/jinja/evaluator.h"

#include "text/chat/jinja/access.h"
#include "text/chat/jinja/compare.h"
#include "text/chat/jinja/filters.h"
#include "text/chat/jinja/functions.h"
#include "text/chat/jinja/methods.h"
#include "text/chat/jinja/print.h"
#include "text/chat/jinja/tests.h"

struct macro {
    const struct statement *definition;
    const struct scope *scope;
};

/* Expressions and statements call each other, through blocks and macros. */
static struct value evaluate(const struct scope *scope, const struct expression *expression);
static struct value call_macro(const struct macro *macro, const struct jinja_arguments *arguments);

static struct value look_up(const struct scope *scope, struct jinja_span name)
{
    struct jinja_pass *pass = scope->pass;
    for (; scope != NULL; scope = scope->outer) {
        pass_spend(pass, 1);
        const struct value *found = dict_find(pass, &scope->variables, value_string(name));
        if (found != NULL) {
            return *found;
        }
    }

    const struct builtin *function = functions_find(pass, name);
    return function != NULL ? (struct value){.kind = VALUE_FUNCTION, .function = function}
                            : value_undefined(name);
}

static struct list evaluate_items(const struct scope *scope, const struct expression *item)
{
    struct list list = {0};
    for (; item != NULL; item = item->next) {
        list_add(scope->pass, &list, evaluate(scope, item));
    }
    return list;
}

static struct value evaluate_dict(const struct scope *scope, const struct expression *pair)
{
    struct dict dict = {0};
    for (; pair != NULL; pair = pair->next) {
        struct value key = evaluate(scope, pair->items);
        dict_set(scope->pass, &dict, key, evaluate(scope, pair->items->next));
    }
    return value_mapping(scope->pass, VALUE_DICT, dict);
}

static struct jinja_arguments evaluate_arguments(const struct scope *scope,
                                                 const struct expression *item)
{
    struct jinja_arguments arguments = {0};
    for (; item != NULL; item = item->next) {
        struct value value = evaluate(scope, item);
        if (item->keyword.size > 0) {
            dict_set(scope->pass, &arguments.named, value_string(item->keyword), value);
        } else {
            list_add(scope->pass, &arguments.positional, value);
        }
    }
    return arguments;
}

static struct value call(struct jinja_pass *pass, const struct expression *expression,
                         struct value callee, const struct jinja_arguments *arguments)
{
    switch (callee.kind) {
    case VALUE_MACRO:
        return call_macro(callee.macro, arguments);
    case VALUE_FUNCTION:
        return builtin_call(pass, callee.function, value_none(), arguments);
    case VALUE_METHOD:
        return methods_call(pass, callee.method->name, callee.method->self, arguments);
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
    struct jinja_arguments arguments = evaluate_arguments(scope, expression->items);
    if (expression->kind == EXPRESSION_FILTER) {
        return filters_call(scope->pass, expression->name, left, &arguments);
    }
    if (expression->kind == EXPRESSION_TEST) {
        return tests_call(scope->pass, expression->name, left, &arguments);
    }
    return call(scope->pass, expression, left, &arguments);
}

static struct value evaluate_chain(const struct scope *scope, const struct expression *link,
                                   struct value left)
{
    for (; link != NULL; link = link->next) {
        struct value right = evaluate(scope, link->right);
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
    struct jinja_pass *pass = scope->pass;
    struct value left = evaluate(scope, expression->left);

    switch (expression->kind) {
    case EXPRESSION_ATTRIBUTE:
        return access_attribute(pass, left, expression->name);
    case EXPRESSION_ITEM:
        return access_item(pass, left, evaluate(scope, expression->right));
    case EXPRESSION_SLICE: {
        const struct expression *bounds = expression->items;
        struct value start = evaluate(scope, bounds);
        struct value stop = evaluate(scope, bounds->next);
        return access_slice(pass, left, start, stop, evaluate(scope, bounds->next->next));
    }
    case EXPRESSION_NOT:
        return value_boolean(!value_is_true(left));
    case EXPRESSION_AND:
        return value_is_true(left) ? evaluate(scope, expression->right) : left;
    case EXPRESSION_OR:
        return value_is_true(left) ? left : evaluate(scope, expression->right);
    case EXPRESSION_SIGN:
        if (!value_is_number(left)) {
            value_refuse(pass, left, "a number");
        }
        return operator_apply(pass, OPERATION_MULTIPLY, left, expression->literal);
    case EXPRESSION_BINARY:
        return operator_apply(pass, expression->operation, left,
                              evaluate(scope, expression->right));
    case EXPRESSION_CHAIN:
        return evaluate_chain(scope, expression->items, left);
    default:
        return evaluate_call(scope, expression, left);
    }
}

static struct value evaluate_choice(const struct scope *scope, const struct expression *choice)
{
    bool holds = value_is_true(evaluate(scope, choice->condition));
    const struct expression *chosen = holds ? choice->left : choice->right;
    return chosen != NULL ? evaluate(scope, chosen) : value_undefined(span_of("else"));
}

static struct value evaluate_by_kind(const struct scope *scope, const struct expression *expression)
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

static struct value evaluate(const struct scope *scope, const struct expression *expression)
{
    struct jinja_pass *pass = scope->pass;
    int outer_line = pass->line;
    pass->line = expression->line;

    pass_enter(pass);
    struct value value = evaluate_by_kind(scope, expression);
    pass_leave(pass);

    pass->line = outer_line;
    return value;
}

enum flow {
    FLOW_ON,
    FLOW_BREAK,
    FLOW_CONTINUE,
};

static enum flow run_body(struct scope *scope, const struct statement *body, struct composer *out);

/* Not on the stack, since a macro may outlive the scope that defined it. */
static struct scope *open_scope(const struct scope *outer)
{
    struct scope *scope = pass_allocate(outer->pass, 1, sizeof *scope);
    *scope = (struct scope){.pass = outer->pass, .outer = outer};
    return scope;
}

static void define(struct scope *scope, struct jinja_span name, struct value value)
{
    dict_set(scope->pass, &scope->variables, value_string(name), value);
}

static size_t count_expressions(const struct expression *expression)
{
    size_t count = 0;
    for (; expression != NULL; expression = expression->next) {
        count++;
    }
    return count;
}

static void assign(struct scope *scope, const struct expression *target, struct value value)
{
    struct jinja_pass *pass = scope->pass;
    if (target->kind == EXPRESSION_NAME) {
        define(scope, target->name, value);
        return;
    }

    if (target->kind == EXPRESSION_ATTRIBUTE) {
        struct value holder = evaluate(scope, target->left);
        if (holder.kind != VALUE_NAMESPACE) {
            value_refuse(pass, holder, "a namespace");
        }
        dict_set(pass, holder.dict, value_string(target->name), value);
        return;
    }

    struct list parts = value_elements(pass, value);
    size_t wanted = count_expressions(target->items);
    if (parts.count != wanted) {
        pass_fail(pass, "expected %zu values to unpack, found %zu", wanted, parts.count);
    }
    size_t i = 0;
    for (const struct expression *item = target->items; item != NULL; item = item->next) {
        assign(scope, item, parts.items[i++]);
    }
}

static struct list choose_elements(const struct scope *scope, const struct statement *statement)
{
    struct list all = value_elements(scope->pass, evaluate(scope, statement->subject));
    if (statement->condition == NULL) {
        return all;
    }

    struct list chosen = {0};
    struct scope *inner = open_scope(scope);
    for (size_t i = 0; i < all.count; i++) {
        assign(inner, statement->target, all.items[i]);
        if (value_is_true(evaluate(inner, statement->condition))) {
            list_add(scope->pass, &chosen, all.items[i]);
        }
    }
    return chosen;
}

static enum flow run_for(struct scope *scope, const struct statement *statement,
                         struct composer *out)
{
    struct loop *loop = pass_allocate(scope->pass, 1, sizeof *loop);
    loop->over = choose_elements(scope, statement);

    bool has_finished_turn = false;
    struct scope *turn = open_scope(scope);
    for (size_t i = 0; i < loop->over.count; i++) {
        /* Each turn starts afresh, in the same memory. */
        turn->variables.keys.count = 0;
        turn->variables.values.count = 0;

        loop->index = i;
        scope->pass->line = statement->line;
        define(turn, span_of("loop"), (struct value){.kind = VALUE_LOOP, .loop = loop});
        assign(turn, statement->target, loop->over.items[i]);

        enum flow flow = run_body(turn, statement->body, out);
        if (flow == FLOW_BREAK) {
            break;
        }
        has_finished_turn |= flow == FLOW_ON;
    }

    /* Jinja also runs `else` when every turn was cut short. */
    return has_finished_turn ? FLOW_ON : run_body(open_scope(scope), statement->otherwise, out);
}

static void define_macro(struct scope *scope, const struct statement *definition)
{
    struct macro *macro = pass_allocate(scope->pass, 1, sizeof *macro);
    *macro = (struct macro){definition, scope};
    assign(scope, definition->target, (struct value){.kind = VALUE_MACRO, .macro = macro});
}

static enum flow run_statement(struct scope *scope, const struct statement *statement,
                               struct composer *out)
{
    scope->pass->line = statement->line;
    switch (statement->kind) {
    case STATEMENT_PRINT:
        composer_add(out, print_to_span(scope->pass, evaluate(scope, statement->subject)));
        break;
    case STATEMENT_IF: {
        bool holds = value_is_true(evaluate(scope, statement->condition));
        return run_body(scope, holds ? statement->body : statement->otherwise, out);
    }
    case STATEMENT_FOR:
        return run_for(scope, statement, out);
    case STATEMENT_SET:
        assign(scope, statement->target, evaluate(scope, statement->subject));
        break;
    case STATEMENT_MACRO:
        define_macro(scope, statement);
        break;
    case STATEMENT_BREAK:
        return FLOW_BREAK;
    case STATEMENT_CONTINUE:
        return FLOW_CONTINUE;
    }
    return FLOW_ON;
}

static enum flow run_body(struct scope *scope, const struct statement *body, struct composer *out)
{
    enum flow flow = FLOW_ON;
    pass_enter(scope->pass);
    for (; body != NULL && flow == FLOW_ON; body = body->next) {
        flow = run_statement(scope, body, out);
    }
    pass_leave(scope->pass);
    return flow;
}

struct jinja_span evaluator_render(const struct scope *outer, const struct statement *body)
{
    struct composer out = {.pass = outer->pass};
    run_body(open_scope(outer), body, &out);
    return composer_span(&out);
}

static struct value call_macro(const struct macro *macro, const struct jinja_arguments *arguments)
{
    struct scope *scope = open_scope(macro->scope);
    struct jinja_pass *pass = scope->pass;
    const struct statement *definition = macro->definition;

    size_t used = 0;
    size_t place = 0;
    for (const struct expression *at = definition->parameters; at != NULL; at = at->next) {
        const struct value *given =
            place < arguments->positional.count
                ? &arguments->positional.items[place++]
                : dict_find(pass, &arguments->named, value_string(at->name));
        struct value value = value_undefined(at->name);
        if (given != NULL) {
            value = *given;
            used++;
        } else if (at->right != NULL) {
            value = evaluate(scope, at->right);
        }
        define(scope, at->name, value);
    }

    if (used < arguments->positional.count + arguments->named.keys.count) {
        pass_fail(pass, "the macro \"%s\" is given an argument that it does not take",
                  span_to_string(pass, definition->target->name));
    }
    return value_string(evaluator_render(scope, definition->body));
}
