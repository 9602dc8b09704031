// Breaks a query as people do: one name, one type or one grouping at a time. What comes out still parses, mostly.
import type * as ast from '../../lib/sql/syntax/ast.ts';
import type { Random } from '../simulator/random.ts';

export interface Mutation {
  kind: 'name' | 'type' | 'grouping';
  sql: string;
  /** Such as `amount => 'x'`. */
  change: string;
}

type Edit = [span: ast.Span, text: string] | undefined;

const VALUES = [
  '1',
  '1.5',
  "'x'",
  'TRUE',
  'NULL',
  "DATE '2027-01-01'",
  'CURRENT_TIMESTAMP()',
  '[1]',
  'STRUCT(1 AS x)',
  "b'x'",
];
const TYPES = ['STRING', 'INT64', 'FLOAT64', 'NUMERIC', 'DATE', 'TIMESTAMP', 'BOOL'];
const AGGREGATE = /^(SUM|COUNT|COUNTIF|AVG|MIN|MAX|ANY_VALUE|ARRAY_AGG|STRING_AGG|LOGICAL_\w+)$/i;

function nodesIn(root: unknown, found: any[] = []) {
  if (typeof root !== 'object' || root === null) return found;
  if ('start' in root) found.push(root);
  for (const child of Object.values(root)) nodesIn(child, found);
  return found;
}

/** Gives a function that makes one mutation of `statement`, or undefined if its choice does not apply. */
export function mutatorOf(sql: string, statement: ast.Span, random: Random) {
  const nodes = nodesIn(statement);
  const pick = <T>(list: T[]): T | undefined => random.pick(list);
  const textOf = ({ start, end }: ast.Span) => sql.slice(start, end);
  const ofKind = (...kinds: string[]) => nodes.filter(({ kind }) => kinds.includes(kind));
  const names: (ast.Span & { name: string })[] = [
    ...nodes.filter((node) => typeof node.name === 'string' && (!node.kind || node.kind === 'name') && !node.value),
    ...ofKind('field').map(({ name, nameStart, end }) => ({ name, start: nameStart, end })),
  ];
  const values = ofKind('name', 'field', 'literal', 'call', 'case', 'cast');
  const calls: ast.Call[] = ofKind('call').filter(({ args }) => args.length > 0);
  const selects: ast.Select[] = ofKind('select');
  const edit =
    <T>(list: T[], make: (node: T) => Edit) =>
    (): Edit =>
      list.length > 0 ? make(pick(list)!) : undefined;
  const dropOne = (list: ast.Span[]): Edit => {
    const at = random.between(1, list.length - 1);
    return list[at] && [{ start: list[at - 1]!.end, end: list[at].end }, ''];
  };
  const edits: Record<Mutation['kind'], (() => Edit)[]> = {
    name: [
      edit(names, (name) => [name, `${name.name}x`]),
      edit(names, (name) => [name, textOf(pick(names)!)]),
      edit(ofKind('field'), (field) => [field, sql.slice(field.nameStart, field.end)]),
      edit(selects, ({ items }) => dropOne(items)),
    ],
    type: [
      edit(values, (value) => [value, pick(VALUES)!]),
      edit(values, (value) => [value, `CAST(${textOf(value)} AS ${pick(TYPES)})`]),
      edit(calls, ({ path }) => [path, textOf(pick(calls)!.path)]),
      edit(calls, ({ args }) => dropOne(args)),
    ],
    grouping: [
      edit(selects, ({ groupBy }) => groupBy && dropOne(groupBy.keys)),
      edit(selects, ({ groupBy }) => groupBy && [groupBy, '']),
      edit(
        calls.filter(({ name }) => AGGREGATE.test(name)),
        (call) => [call, `(${textOf(call.args[0]!)})`],
      ),
      edit(values, (value) => [value, `MAX(${textOf(value)})${pick(['', '', ' OVER ()'])}`]),
    ],
  };
  return (): Mutation | undefined => {
    const kind = pick(['name', 'type', 'grouping'] as const)!;
    const [span, text] = pick(edits[kind])!() ?? [];
    if (!span || text === textOf(span)) return undefined;
    const changed = sql.slice(statement.start, span.start) + text + sql.slice(span.end, statement.end);
    return { kind, sql: changed, change: `${textOf(span)} => ${text}`.replace(/\s+/g, ' ') };
  };
}
