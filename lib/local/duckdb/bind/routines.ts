import { displayName, type StoredEntry } from '../catalog.ts';
import { fail, refuse, within } from '../../../sql/error.ts';
import type { Call, Parameter, Statement, StatementOf } from '../tree.ts';
import { parseScript } from '../lower/statements.ts';
import { sameName, type Field } from '../../../sql/types.ts';
import { cast } from '../emit/cast.ts';
import { coerce } from './coerce.ts';
import {
  bindExpr,
  newColumn,
  selectSql,
  withNames,
  type Binder,
  type Found,
  type Relation,
  type Scope,
} from './scope.ts';
import { hasSubquery, isRepeatable, isVolatile, share, type Typed } from '../emit/fragment.ts';

const parsed = new WeakMap<object, Statement>();

export function definitionOf<Kind extends Statement['kind']>({ key, entry }: Found, kind: Kind): StatementOf<Kind> {
  const statement = parsed.get(entry) ?? parseScript((entry as StoredEntry).source)[0]!;
  parsed.set(entry, statement);
  return statement.kind === kind
    ? (statement as StatementOf<Kind>)
    : fail(`${displayName(key)} is a ${entry.kind}, which cannot be used here`);
}

/** Sees no variable, parameter or column: only the warehouse. */
export const emptyScope = (binder: Binder): Scope => ({ binder, resolve: () => undefined, tables: new Map() });

function expand<T>(found: Found, binder: Binder, bind: (scope: Scope) => T): T {
  if (binder.expanding.includes(found.key)) fail(`${displayName(found.key)} refers to itself`);
  binder.expanding.push(found.key);
  try {
    return within(displayName(found.key), () => bind(emptyScope(binder)));
  } finally {
    binder.expanding.pop();
  }
}

function arrange<T>(found: Found, parameters: Parameter[], args: T[], named = new Map<string, T>()): T[] {
  const all = parameters.map(({ name }, i) => args[i] ?? named.get(name.toLowerCase()));
  if (all.includes(undefined) || args.length + named.size !== parameters.length) {
    fail(
      `${displayName(found.key)} takes ${parameters.length} arguments: ${parameters.map(({ name }) => name).join(', ')}`,
    );
  }
  return all as T[];
}

const fit = (arg: Typed, { name, type }: Parameter): Typed =>
  type ? coerce(arg, type, `Argument ${name}`) : cast(arg, arg.type);

/** Binds an expression that names its arguments, so that each is evaluated once. */
export function withValues(names: string[], args: Typed[], scope: Scope, body: (scope: Scope) => Typed): Typed {
  const bind = (values: Typed[]): Typed =>
    body(withNames(scope, new Map(values.map((value, i) => [names[i]!.toLowerCase(), value]))));
  if (args.every(isRepeatable)) return bind(args);
  const columns = args.map((arg) => (isRepeatable(arg) ? arg : newColumn(scope.binder, arg.type)));
  const { sql, type } = bind(columns);
  const places = columns.flatMap((column, i) => (column === args[i] ? [] : [[column.sql, args[i]!] as const]));
  const substitute = (...values: Typed[]): string =>
    places.reduce((text, [name], i) => text.split(name).join(values[i]!.sql), sql);
  // A lambda cannot hold a subquery.
  if (!hasSubquery(sql))
    return {
      sql: share(
        places.map(([, arg]) => arg),
        substitute,
      ),
      type,
    };
  if (args.some((arg) => isVolatile(arg.sql))) refuse('A random argument to a function whose body has a subquery');
  return {
    sql: `(SELECT ${sql} FROM (SELECT ${places.map(([name, arg]) => `${arg.sql} AS ${name}`).join(', ')}))`,
    type,
  };
}

export function callRoutine(
  found: Found,
  given: Typed[],
  named: Map<string, Typed> | undefined,
  { binder }: Scope,
): Typed {
  const { parameters, returns, body } = definitionOf(found, 'create function');
  if (body === 'foreign') refuse(`The function ${displayName(found.key)}, which is not written in SQL,`);
  const args = arrange(found, parameters, given, named).map((arg, i) => fit(arg, parameters[i]!));
  return expand(found, binder, (empty) =>
    withValues(
      parameters.map(({ name }) => name),
      args,
      empty,
      (scope) => {
        const result = bindExpr(body, scope);
        return coerce(result, returns ?? result.type, 'The body of the function');
      },
    ),
  );
}

function project(binder: Binder, relation: Relation, fields: Field[]): Relation {
  const columns = fields.map(({ name, type }) => ({ name, value: newColumn(binder, type) }));
  const list = columns.map(({ name, value }) => {
    const column =
      relation.columns.find((candidate) => sameName(candidate.name, name)) ?? fail(`Required column ${name} not found`);
    return `${coerce({ ...column.origin, ...column.value, parts: undefined }, value.type, `Column ${name}`).sql} AS ${value.sql}`;
  });
  return { sql: selectSql(list, relation), columns, order: [] };
}

export function callTableFunction(call: Call, scope: Scope): Relation {
  const { binder } = scope;
  const found = binder.environment.routine(call.name.split('.')) ?? refuse(`The table function ${call.name}`);
  const { parameters, returns, query } = definitionOf(found, 'create table function');
  const given = arrange(found, parameters, call.args, new Map(call.named?.map(({ alias, value }) => [alias!, value])));
  const values = new Map<string, Typed>();
  const tables = new Map<string, Relation>();
  parameters.forEach((parameter, i) => {
    const [arg, name] = [given[i]!, parameter.name.toLowerCase()];
    if (!parameter.table) return void values.set(name, fit(bindExpr(arg, scope), parameter));
    if (arg.kind !== 'table' && arg.kind !== 'subquery') fail(`Argument ${parameter.name} must be a table`);
    const { line } = arg;
    const items = [{ except: [], replace: [], line }];
    const input = binder.query(
      arg.kind === 'subquery' ? arg.query : { kind: 'query', line, body: { kind: 'select', items, from: arg, line } },
      scope,
    );
    return void tables.set(name, parameter.table === 'ANY' ? input : project(binder, input, parameter.table));
  });
  const relation = expand(found, binder, (empty) => binder.query(query, { ...withNames(empty, values), tables }));
  return returns ? project(binder, relation, returns) : relation;
}

export function openView(found: Found, binder: Binder): Relation {
  const { query, columns } = definitionOf(found, 'create view');
  const relation = expand(found, binder, (scope) => binder.query(query, scope));
  return {
    ...relation,
    columns: relation.columns.map((column, i) => ({ ...column, name: columns?.[i] ?? column.name })),
  };
}
