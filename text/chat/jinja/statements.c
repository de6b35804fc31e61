/* The evaluator's statements. */
#include "text/chat/jinja/evaluator.h"
#include "text/chat/jinja/print.h"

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

static void define(struct scope *scope, struct span name, struct value value)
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
    struct pass *pass = scope->pass;
    if (target->kind == EXPRESSION_NAME) {
        define(scope, target->name, value);
        return;
    }

    if (target->kind == EXPRESSION_ATTRIBUTE) {
        struct value holder = evaluator_evaluate(scope, target->left);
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
    struct list all = value_elements(scope->pass, evaluator_evaluate(scope, statement->subject));
    if (statement->condition == NULL) {
        return all;
    }

    struct list chosen = {0};
    struct scope *trial = open_scope(scope);
    for (size_t i = 0; i < all.count; i++) {
        assign(trial, statement->target, all.items[i]);
        if (value_is_true(evaluator_evaluate(trial, statement->condition))) {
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
        composer_add(out,
                     print_to_span(scope->pass, evaluator_evaluate(scope, statement->subject)));
        break;
    case STATEMENT_IF: {
        bool holds = value_is_true(evaluator_evaluate(scope, statement->condition));
        return run_body(scope, holds ? statement->body : statement->otherwise, out);
    }
    case STATEMENT_FOR:
        return run_for(scope, statement, out);
    case STATEMENT_SET:
        assign(scope, statement->target, evaluator_evaluate(scope, statement->subject));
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

struct span evaluator_render(const struct scope *outer, const struct statement *body)
{
    struct composer out = {.pass = outer->pass};
    run_body(open_scope(outer), body, &out);
    return composer_span(&out);
}

struct value evaluator_call_macro(const struct macro *macro, const struct arguments *arguments)
{
    struct scope *scope = open_scope(macro->scope);
    struct pass *pass = scope->pass;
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
            value = evaluator_evaluate(scope, at->right);
        }
        define(scope, at->name, value);
    }

    if (used < arguments->positional.count + arguments->named.keys.count) {
        pass_fail(pass, "the macro \"%s\" is given an argument that it does not take",
                  span_to_string(pass, definition->target->name));
    }
    return value_string(evaluator_render(scope, definition->body));
}
