import { refuse } from '../error.ts';
import type {
  Aliased,
  Expr,
  From,
  Ordering,
  Query,
  QueryBody,
  Select,
  SetOperation,
  Star,
} from '../../local/duckdb/tree.ts';
import { parseOrderBy } from './calls.ts';
import type { Cursor } from './cursor.ts';
import { operator, parseAliased, parseExpr } from './expressions.ts';
import { parseJoin, parsePivots } from './from.ts';
import { INT64 } from '../types.ts';

// Pipe operators are rewritten as ordinary queries. Table aliases last through WHERE, JOIN and one more operator.

/** What the parser of ordinary queries lends. */
export interface PipeGrammar {
  items(c: Cursor): Select;
  setOperator(c: Cursor): Pick<SetOperation, 'operator' | 'byName'> | undefined;
  limit(c: Cursor): Pick<Query, 'limit' | 'offset'>;
}

/** The rows so far. */
interface Input {
  from: From;
  where?: Expr;
}

const star = (line: number, changes: Partial<Star> = {}): Star => ({ except: [], replace: [], line, ...changes });
const queryOf = (body: QueryBody, rest: Partial<Query> = {}): Query => ({
  kind: 'query',
  line: body.line,
  body,
  ...rest,
});
const select = (input: Input, rest: Partial<Select> = {}): Select => ({
  kind: 'select',
  line: input.from.line,
  items: [star(input.from.line)],
  ...input,
  ...rest,
});

export const inputOf = (query: Query, alias?: string): Input => ({
  from: { kind: 'subquery', query, alias, line: query.line },
});

function parseAggregate(c: Cursor, input: Input): Query {
  const { line } = c;
  const aggregates = c.is('GROUP') ? [] : c.list(() => parseAliased(c));
  const grouping = c.takeAny('GROUP BY', 'GROUP AND ORDER BY');
  const orderBy: Ordering[] = [];
  const ordinal = (n: number): Expr => ({ kind: 'literal', type: INT64, value: BigInt(n), line });
  const keys: Aliased[] = [];
  while (grouping && (keys.length === 0 || c.take(','))) {
    c.refuseAny('ROLLUP', 'CUBE', 'GROUPING SETS');
    const position = keys.push(parseAliased(c));
    const direction = c.takeAny('ASC', 'DESC');
    if (direction ?? grouping !== 'GROUP BY')
      orderBy.push({ value: ordinal(position), descending: direction === 'DESC' });
  }
  return queryOf(
    select(input, { items: [...keys, ...aggregates], groupBy: { sets: [keys.map((_, i) => ordinal(i + 1))] } }),
    { orderBy },
  );
}

function parseStep(c: Cursor, input: Input, grammar: PipeGrammar): Input | Query {
  const { line, key } = c.peek();
  const withItems = (...items: Select['items']): Query => queryOf(select(input, { items }));
  const whole = input.where ? inputOf(queryOf(select(input))).from : input.from;
  const joined = key === ',' ? undefined : parseJoin(c, whole);
  if (joined) return { from: joined };
  if (key === 'PIVOT' || key === 'UNPIVOT') return { from: parsePivots(c, whole) };
  if (key === 'SELECT') return queryOf({ ...grammar.items(c), ...input });
  if (key === 'ORDER') return queryOf(select(input), { orderBy: parseOrderBy(c, () => parseExpr(c)) });
  if (key === 'LIMIT') return queryOf(select(input), grammar.limit(c));
  if (c.take('WHERE'))
    return { ...input, where: input.where ? operator('AND', line, input.where, parseExpr(c)) : parseExpr(c) };
  if (c.take('EXTEND')) return withItems(star(line), ...c.list(() => parseAliased(c)));
  if (c.take('SET'))
    return withItems(
      star(line, { replace: c.list(() => ({ alias: c.name(), value: c.expectAny('=') && parseExpr(c) })) }),
    );
  if (c.take('DROP')) return withItems(star(line, { except: c.list(() => c.name()) }));
  if (c.take('RENAME'))
    return withItems(star(line, { rename: c.list(() => [c.name(), c.alias() ?? c.unexpected('a name')]) }));
  if (c.take('DISTINCT')) return queryOf(select(input, { distinct: true }));
  if (c.take('AS')) return inputOf(queryOf(select(input)), c.name());
  if (c.take('AGGREGATE')) return parseAggregate(c, input);
  const operation =
    grammar.setOperator(c) ?? (c.peek().kind === 'word' ? refuse(`The pipe operator ${key}`, line) : c.unexpected());
  return queryOf({
    kind: 'set',
    ...operation,
    inputs: [select(input), ...c.list(() => c.parenthesized(c.query))],
    line,
  });
}

export function parsePipes(c: Cursor, first: Input, grammar: PipeGrammar): Query {
  let input = first;
  while (c.take('|>')) {
    const output = parseStep(c, input, grammar);
    input = 'kind' in output ? inputOf(output) : output;
  }
  return input.from.kind === 'subquery' && !input.where ? input.from.query : queryOf(select(input));
}
