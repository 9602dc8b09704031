import { fieldsFrom } from '../builtins/signature.ts';
import { TABLE_FUNCTIONS } from '../builtins/table-functions.ts';
import type * as ast from '../syntax/ast.ts';
import { sameName, typeName, UNKNOWN, withoutLimits, type Field } from '../types.ts';
import { resolveLooseArguments } from './arguments.ts';
import type { Routine } from './catalog.ts';
import {
  copyOf,
  invalid,
  newColumn,
  newParameter,
  newRest,
  report,
  reporting,
  suggestion,
  unknownRows,
  unknownValue,
  type Context,
  type Relation,
} from './context.ts';
import { declaredFields } from './declared-types.ts';
import { fitRelation, spread } from './fitting.ts';
import { arrangeArguments, expand, fitArgument, parameterType, reportWrongKind } from './functions.ts';
import { GAP_FILL_PARAMETERS, gapFillColumns } from './gap-fill.ts';
import { checkModelArguments } from './model-arguments.ts';
import { AMBIGUOUS, columnNames, findColumn } from './names.ts';
import { computedAs, project } from './scans.ts';
import { rootScope, type QueryName, type Scope } from './scope.ts';
import type { Body, Column, Expr, NamedQuery, Scan } from './tree.ts';

type Definition = ast.StatementOf<'create table function'>;
type Argument = Expr | Relation;

/** Reads `TABLE name`, which may be a name from WITH. */
export type TableReader = (path: ast.Path, scope: Scope) => Relation;

const isRelation = (arg: Argument): arg is Relation => 'scan' in arg;
const nodeOf = (arg: Argument): Expr | Scan => (isRelation(arg) ? arg.scan : arg);

const fieldsOf = (declared: ast.FieldDeclaration[]): Field[] =>
  declaredFields(declared).map(({ name, type }) => ({ name, type: withoutLimits(type) }));

/** Picks the columns that a declaration names, and coerces them. */
function pickColumns(relation: Relation, fields: Field[], span: ast.Span, context: Context): Scan {
  const { scan, selected } = spread(relation);
  const names = columnNames(scan.columns);
  const computed = fields.map(({ name = '' }) => {
    const found = findColumn(names, name, span);
    if (found && found !== AMBIGUOUS) return computedAs(name, found);
    return computedAs(name, invalid(context, span, `Required column ${name} ${found ? 'is ambiguous' : 'not found'}`));
  });
  const literals = fields.map(
    ({ name }) => selected?.[scan.columns.findIndex((column) => sameName(column.name, name))],
  );
  const picked = { scan: project(scan, computed, span), isValueTable: false, selected: literals };
  const types = fields.map(({ type }) => type);
  return fitRelation(picked, types, (i) => `Column ${fields[i]!.name}`, context);
}

/** For each parameter, its column if it is a value, or the columns of the table that it stands for. */
export type Inputs = (Column | Column[])[];

export function declaredInputs({ parameters }: Definition): Inputs {
  return parameters.map((parameter) => {
    const { name, table } = parameter;
    if (!table) return newParameter(name.name, parameterType(parameter) ?? UNKNOWN);
    return table === 'ANY' ? [newRest()] : fieldsOf(table).map((field) => newColumn(field.name, field.type));
  });
}

export function resolveTableFunctionBody(definition: Definition, inputs: Inputs, context: Context): Body<Scan> {
  const own = new Map<string, QueryName>();
  const parameters = inputs.map((input, i): Column | NamedQuery => {
    if (!Array.isArray(input)) return input;
    const { name } = definition.parameters[i]!.name;
    const source = { name, columns: input, query: undefined, isRecursive: false };
    own.set(name.toLowerCase(), { name, open: () => ({ source, isValueTable: false }) });
    return source;
  });
  const values = inputs.filter((input): input is Column => !Array.isArray(input));
  const scope = rootScope(context, 'the body of a function', columnNames(values), true);
  scope.queries = { own, outer: undefined };
  const relation = context.query(definition.query, scope);
  const { returns, query } = definition;
  return {
    parameters,
    value: returns ? pickColumns(relation, fieldsOf(returns), query, context) : spread(relation).scan,
  };
}

function fitTableArgument(arg: Argument, parameter: ast.Parameter, span: ast.Span, context: Context): Expr | Scan {
  const { table, name } = parameter;
  if (!table && !isRelation(arg)) return fitArgument(arg, parameter, context);
  if (table && isRelation(arg))
    return table === 'ANY' ? spread(arg).scan : pickColumns(arg, fieldsOf(table), span, context);
  report(context, nodeOf(arg).span, `Argument ${name.name} ${table ? 'must' : 'cannot'} be a table`);
  return table ? unknownRows(span, 'An argument', [nodeOf(arg)]).scan : unknownValue(span);
}

function describeInput(input: Column | Column[]): string {
  const columns = Array.isArray(input) ? input : [input];
  return columns.map(({ name, type }) => `${name} ${typeName(type)}`).join();
}

function callDefined(
  routine: Routine,
  definition: Definition,
  call: ast.Call,
  given: Argument[],
  context: Context,
): Scan {
  const { parameters, returns } = definition;
  const args = given.map((arg, i) => fitTableArgument(arg, parameters[i]!, call, context));
  const inputs = args.map((arg, i) =>
    'columns' in arg
      ? arg.columns.map(copyOf)
      : newParameter(parameters[i]!.name.name, parameterType(parameters[i]!) ?? arg.type),
  );
  const variant = inputs.map(describeInput).join(';');
  const body = expand({ name: routine.name, isQuiet: context.broken.has(routine), variant }, call, context, () =>
    resolveTableFunctionBody(definition, inputs, context),
  );
  const columns = returns
    ? fieldsOf(returns).map(({ name, type }) => newColumn(name, type))
    : body?.value.columns.map(copyOf);
  return {
    kind: 'table function',
    span: call,
    columns: columns ?? [newRest()],
    path: call.path.parts,
    routine,
    args,
    body,
  };
}

function builtInColumns(name: string, args: Argument[]): Column[] | undefined {
  const known = TABLE_FUNCTIONS.get(name);
  const input = known?.keepsInput ? args.find(isRelation) : undefined;
  if (!known || !input) return known && [newRest()];
  const own = spread(input).scan.columns.map(copyOf);
  // A session has the type of the column that the next argument names.
  const [, next] = args;
  const rangeName = name === 'RANGE_SESSIONIZE' && next && 'value' in next ? next.value : undefined;
  const range = typeof rangeName === 'string' ? own.find((column) => sameName(column.name, rangeName)) : undefined;
  return own.concat(fieldsFrom(known.adds ?? '').map((field) => newColumn(field.name, range?.type ?? field.type)));
}

/** Its `args` are the table and then one for each parameter. Undefined if its columns cannot be told. */
function resolveGapFill(
  call: ast.Call,
  [table, ...given]: Argument[],
  named: { name: string; value: Argument }[],
): Scan | undefined {
  const omitted: Expr = { kind: 'default', span: call, type: UNKNOWN };
  const args = GAP_FILL_PARAMETERS.map(
    (name, i) => given[i] ?? named.find((arg) => arg.name === name)?.value ?? omitted,
  );
  const isArranged = args.filter((arg) => arg !== omitted).length === given.length + named.length;
  if (!table || !isRelation(table) || !isArranged || args.some(isRelation)) return undefined;

  const input = spread(table).scan;
  const layout = gapFillColumns(input.columns, args as Expr[]);
  if (!layout) return undefined;
  const columns = [layout.time, ...layout.partitioning, ...layout.values.map(({ at }) => at)].map((at) =>
    copyOf(input.columns[at]!),
  );
  const { parts: path } = call.path;
  return {
    kind: 'table function',
    span: call,
    columns,
    path,
    routine: undefined,
    args: [input, ...(args as Expr[])],
    body: undefined,
  };
}

function reportUnknown({ name, path }: ast.Call, context: Context): void {
  const isQualified = path.parts.length > 1;
  const advice = !isQualified || /^(ML|AI)\./.test(name) ? suggestion(context, name, [...TABLE_FUNCTIONS.keys()]) : '';
  if (advice || !(isQualified || context.mayHaveUnseenTables))
    report(context, path, `Table function not found: ${name}${advice}`);
  else context.unknown.add(context.catalog.nameOf(path.parts));
}

/** `piped` is the input of `|> CALL`, which stands for the first table parameter. */
function resolveTableArguments(
  call: ast.Call,
  parameters: ast.Parameter[],
  scope: Scope,
  readTable: TableReader,
  piped: Relation | undefined,
): { args: Argument[]; named: { name: string; value: Argument }[] } {
  const resolve = (arg: ast.Expr, parameter: ast.Parameter | undefined): Argument => {
    if (arg.kind === 'table') return readTable(arg.path, scope);
    const isTable = arg.kind === 'subquery' && arg.as === 'scalar' && (!parameter || parameter.table);
    return isTable ? scope.context.query(arg.query, scope) : resolveLooseArguments({ args: [arg] }, scope)[0]!;
  };
  const firstTable = parameters.findIndex(({ table }) => table);
  const pipedAt = piped ? Math.max(0, firstTable) : Infinity;
  const args = call.args.map((arg, i) => resolve(arg, parameters[i < pipedAt ? i : i + 1]));
  if (piped) args.splice(pipedAt, 0, piped);
  const named = (call.named ?? []).map(({ name, value }) => {
    const parameter = parameters.find((candidate) => sameName(candidate.name.name, name));
    return { name, value: resolve(value, parameter) };
  });
  return { args, named };
}

export function callTableFunction(call: ast.Call, scope: Scope, readTable: TableReader, piped?: Relation): Relation {
  const { context } = scope;
  const upper = call.name.toUpperCase();
  const routine = TABLE_FUNCTIONS.has(upper)
    ? undefined
    : reporting(context, call.path, () => context.catalog.routine(call.path.parts));
  const definition = routine?.definition.kind === 'create table function' ? routine.definition : undefined;
  const { args, named } = resolveTableArguments(call, definition?.parameters ?? [], scope, readTable, piped);
  const arranged = routine && definition && arrangeArguments(routine, args, named, call, context);
  if (arranged) return { scan: callDefined(routine, definition, call, arranged, context), isValueTable: false };

  const filled = upper === 'GAP_FILL' ? resolveGapFill(call, args, named) : undefined;
  if (filled) return { scan: filled, isValueTable: false };

  const all = args.concat(named.map(({ value }) => value));
  const columns = builtInColumns(upper, all);
  const input = all.find(isRelation);
  if (columns) checkModelArguments(call, input && spread(input).scan.columns, context);
  if (routine && !definition) reportWrongKind(routine, call.path, context);
  if (routine === undefined && !columns) reportUnknown(call, context);
  const scan: Scan = {
    kind: 'table function',
    span: call,
    columns: columns ?? [newRest()],
    path: call.path.parts,
    routine: routine ?? undefined,
    args: all.map(nodeOf),
    body: undefined,
  };
  return { scan, isValueTable: false };
}
