import { counted } from '../../counted.ts';
import type * as ast from '../syntax/ast.ts';
import { typeName, UNKNOWN, withoutLimits, type Type } from '../types.ts';
import { collectAggregate, resolveUnknownCall } from './aggregate-calls.ts';
import { hasAggregateModifiers, resolveCondition, resolveLooseArguments } from './arguments.ts';
import type { Routine } from './catalog.ts';
import { coerce } from './coercion.ts';
import { invalid, newParameter, report, spend, suggestion, type Context } from './context.ts';
import { declaredType } from './declared-types.ts';
import { columnNames, NO_NAMES } from './names.ts';
import { rootScope, scopeOver, type Scope } from './scope.ts';
import type { Body, Expr } from './tree.ts';

// User-defined functions, and what they share with views, table functions and procedures.

/** BigQuery's own limits are lower. */
const MAX_NESTING = 64;

/**
 * Resolves a view or a routine, once for each `variant`. Its spans point into another text, so its first problem is
 * reported at `span`, where it is used.
 */
export function expand<T>(
  { name, isQuiet, variant }: { name: string; isQuiet?: boolean; variant?: string },
  span: ast.Span,
  context: Context,
  resolve: () => T,
): T | undefined {
  if (context.expanding.includes(name)) return report(context, span, `${name} refers to itself`);
  if (context.expanding.length >= MAX_NESTING) {
    return report(context, span, `Views and routines are nested more than ${MAX_NESTING} deep`);
  }
  const key = variant === undefined ? undefined : `${name}(${variant})`;
  spend(context, 1 + ((key?.length ?? 0) >> 3));
  let known = key === undefined ? undefined : context.bodies.get(key);
  if (!known) {
    const { problems } = context;
    const count = problems.length;
    context.expanding.push(name);
    try {
      known = { body: resolve(), problem: problems[count]?.message };
    } finally {
      context.expanding.pop();
      problems.length = count;
    }
    if (key !== undefined) context.bodies.set(key, known);
  }
  if (known.problem !== undefined && !isQuiet) report(context, span, `${known.problem} (in ${name})`);
  return known.body as T;
}

/** Puts a routine's arguments in the order of its parameters. Gives undefined after a problem. */
export function arrangeArguments<Arg>(
  routine: Routine,
  args: Arg[],
  named: { name: string; value: Arg }[],
  span: ast.Span,
  context: Context,
): Arg[] | undefined {
  const names = routine.definition.parameters.map(({ name }) => name.name);
  const stray = named.find(({ name }) => !names.some((other) => other.toLowerCase() === name));
  if (stray) {
    report(
      context,
      span,
      `${routine.name} has no argument named ${stray.name}${suggestion(context, stray.name, names)}`,
    );
    return undefined;
  }
  const all = names.map((name, i) => args[i] ?? named.find((arg) => arg.name === name.toLowerCase())?.value);
  const count = args.length + named.length;
  if (count === names.length && !all.includes(undefined)) return all as Arg[];
  const wanted = counted(names.length, 'argument');
  report(context, span, `${routine.name} takes ${wanted} (${names.join(', ')}), but is given ${count}`);
  return undefined;
}

export const parameterType = ({ type }: ast.Parameter): Type | undefined => type && withoutLimits(declaredType(type));

export function fitArgument(value: Expr, parameter: ast.Parameter, context: Context): Expr {
  const type = parameterType(parameter);
  return type ? coerce(value, type, `Argument ${parameter.name.name}`, context) : value;
}

export function reportWrongKind(routine: Routine, span: ast.Span, context: Context): void {
  const kind = routine.definition.kind.replace('create ', '');
  report(context, span, `${routine.name} is a ${kind}, which cannot be used here`);
}

type Definition = ast.StatementOf<'create function'>;

export function resolveFunctionBody(definition: Definition, types: Type[], context: Context): Body<Expr> | undefined {
  if (!definition.body) return undefined;
  const parameters = definition.parameters.map(({ name }, i) => newParameter(name.name, types[i]!));
  const clause = 'the body of a function';
  const scope = scopeOver(NO_NAMES, rootScope(context, clause, columnNames(parameters), true), clause);
  if (definition.aggregate) scope.aggregates = { scope: { ...scope }, add: (call) => call };
  const value = context.expr(definition.body, scope);
  const returns = definition.returns && withoutLimits(declaredType(definition.returns));
  return { parameters, value: returns ? coerce(value, returns, 'The body of the function', context) : value };
}

function callDefined(routine: Routine, definition: Definition, syntax: ast.Call, scope: Scope): Expr {
  const { context } = scope;
  const values = resolveLooseArguments(syntax, scope);
  const named = (syntax.named ?? []).map(({ name }, i) => ({ name, value: values[syntax.args.length + i]! }));
  const given = arrangeArguments(routine, values.slice(0, syntax.args.length), named, syntax, context);
  const returns = definition.returns && withoutLimits(declaredType(definition.returns));
  const args = given?.map((value, i) => fitArgument(value, definition.parameters[i]!, context));
  const types = args?.map((arg, i) => parameterType(definition.parameters[i]!) ?? arg.type);
  const body =
    types &&
    expand(
      { name: routine.name, isQuiet: context.broken.has(routine), variant: types.map(typeName).join() },
      syntax,
      context,
      () => resolveFunctionBody(definition, types, context),
    );
  const type = returns ?? body?.value.type ?? UNKNOWN;
  const safe = syntax.safe === true;
  return {
    kind: 'routine call',
    span: syntax,
    type,
    path: syntax.path.parts,
    routine,
    args: args ?? values,
    where: syntax.where && resolveCondition(syntax.where, scope),
    body,
    safe,
  };
}

export function callFunction(routine: Routine, syntax: ast.Call, scope: Scope): Expr {
  const { definition } = routine;
  if (definition.kind !== 'create function') {
    reportWrongKind(routine, syntax.path, scope.context);
    return resolveUnknownCall(syntax, scope);
  }
  if (definition.aggregate && !syntax.over) {
    if (syntax.orderBy && definition.language === 'JS')
      report(scope.context, syntax, `${routine.name} is an aggregate in JavaScript, which takes no ORDER BY`);
    return collectAggregate(routine.name, syntax, scope, (rows) => callDefined(routine, definition, syntax, rows));
  }
  if (!syntax.over && !hasAggregateModifiers(syntax)) return callDefined(routine, definition, syntax, scope);
  const problem = `${routine.name} takes no OVER, DISTINCT, ORDER BY or the like`;
  return invalid(scope.context, syntax, problem, resolveLooseArguments(syntax, scope));
}
