import { fail } from '../error.ts';
import type {
  Aliased,
  Expr,
  GroupBy,
  Query,
  QueryBody,
  Select,
  SetOperation,
  Star,
  Window,
} from '../../local/duckdb/tree.ts';
import { parseOrderBy, parseWindow } from './calls.ts';
import type { Cursor } from './cursor.ts';
import { parseAliased, parseExpr } from './expressions.ts';
import { parseFrom } from './from.ts';
import { inputOf, parsePipes, type PipeGrammar } from './pipes.ts';

const MAX_CUBE_ITEMS = 12;

function parseItem(c: Cursor): Aliased | Star {
  const { line } = c;
  const of = c.take('*') ? undefined : parseExpr(c);
  if (of && !c.take('.', '*')) return { value: of, alias: c.alias() };
  const except = c.is('EXCEPT', '(') && c.next() ? c.names() : [];
  const replace = c.is('REPLACE', '(') && c.next() ? c.group(() => parseAliased(c)) : [];
  return { of, except, replace, line };
}

/** The grouping sets that one item of GROUP BY stands for. */
function parseSets(c: Cursor): Expr[][] {
  const { line } = c;
  const unit = (): Expr[] => {
    if (c.take('(', ')')) return [];
    const value = parseExpr(c);
    return value.kind === 'struct' && value.bare ? value.fields.map((field) => field.value) : [value];
  };
  if (c.take('GROUPING', 'SETS')) return c.group(() => parseSets(c)).flat();
  const form = c.takeAny('ROLLUP', 'CUBE');
  if (!form) return [unit()];
  const units = c.group(unit);
  if (form === 'ROLLUP') return [...units.map((_, i) => units.slice(0, units.length - i).flat()), []];
  if (units.length > MAX_CUBE_ITEMS) fail(`CUBE takes at most ${MAX_CUBE_ITEMS} items`, line);
  return units.reduce<Expr[][]>((sets, next) => sets.flatMap((set) => [[...set, ...next], set]), [[]]);
}

function parseGroupBy(c: Cursor): GroupBy {
  if (c.take('ALL')) return 'ALL';
  const items = c.list(() => parseSets(c));
  return { sets: items.reduce((sets, next) => sets.flatMap((set) => next.map((more) => [...set, ...more]))) };
}

function parseWindows(c: Cursor): Map<string, Window> {
  return new Map(
    c.list(() => {
      const name = c.name().toLowerCase();
      c.expect('AS');
      return [name, parseWindow(c, () => parseExpr(c))];
    }),
  );
}

const endsItems = (c: Cursor): boolean =>
  c.peek().kind === 'end' ||
  ['FROM', '|>', ')', ';', 'UNION', 'INTERSECT', 'EXCEPT', 'ORDER', 'LIMIT'].includes(c.peek().key);

function parseItems(c: Cursor): Select {
  const select: Select = { kind: 'select', items: [], line: c.line };

  c.expect('SELECT');
  c.refuseAny('WITH DIFFERENTIAL_PRIVACY', 'WITH AGGREGATION_THRESHOLD');
  select.distinct = c.takeAny('ALL', 'DISTINCT') === 'DISTINCT';
  if (c.take('AS')) select.as = c.expectAny('STRUCT', 'VALUE');
  do select.items.push(parseItem(c));
  while (c.take(',') && !endsItems(c));
  return select;
}

function parseSelect(c: Cursor): Select {
  const select = parseItems(c);
  if (c.take('FROM')) select.from = parseFrom(c);
  if (c.take('WHERE')) select.where = parseExpr(c);
  if (c.take('GROUP', 'BY')) select.groupBy = parseGroupBy(c);
  if (c.take('HAVING')) select.having = parseExpr(c);
  if (c.take('QUALIFY')) select.qualify = parseExpr(c);
  if (c.take('WINDOW')) select.windows = parseWindows(c);
  return select;
}

function parseSetOperator(c: Cursor): Pick<SetOperation, 'operator' | 'byName'> | undefined {
  const { line } = c;
  const prefix = c.takeAny('FULL OUTER', 'LEFT OUTER', 'FULL', 'LEFT', 'OUTER', 'INNER');
  const word = c.takeAny('UNION', 'INTERSECT', 'EXCEPT');
  if (!word) return prefix ? c.unexpected('JOIN or a set operator') : undefined;
  const operator = word === 'UNION' && c.take('ALL') ? 'UNION ALL' : (`${word} ${c.expectAny('DISTINCT')}` as const);
  const matching = c.takeAny('BY NAME', 'STRICT CORRESPONDING', 'CORRESPONDING');
  if (!matching) return prefix ? fail(`${prefix} ${word} needs BY NAME or CORRESPONDING`, line) : { operator };
  const columns = c.take(matching === 'BY NAME' ? 'ON' : 'BY') ? c.names() : undefined;
  const implied = matching === 'CORRESPONDING' ? 'INNER' : 'STRICT';
  const mode = !prefix ? implied : prefix === 'INNER' ? prefix : prefix.startsWith('LEFT') ? 'LEFT' : 'FULL';
  return { operator, byName: { mode, columns } };
}

function parseBody(c: Cursor): QueryBody {
  const operand = (): QueryBody => (c.is('(') ? c.parenthesized(c.query) : parseSelect(c));
  const inputs = [operand()];
  const { line } = c;
  const first = parseSetOperator(c);
  for (let next = first; next; next = parseSetOperator(c)) {
    if (JSON.stringify(next) !== JSON.stringify(first)) {
      fail('Syntax error: Different set operations cannot be used in the same query without parentheses', c.line);
    }
    inputs.push(operand());
  }
  return first ? { kind: 'set', ...first, inputs, line } : inputs[0]!;
}

function parseWith(c: Cursor): Query['with'] {
  const recursive = c.take('RECURSIVE');
  const tables = c.list(() => {
    const name = c.name();
    c.expect('AS');
    return { name, query: c.parenthesized(c.query) };
  });
  return { recursive, tables };
}

function parseLimit(c: Cursor): Pick<Query, 'limit' | 'offset'> {
  return c.take('LIMIT') ? { limit: parseExpr(c), offset: c.take('OFFSET') ? parseExpr(c) : undefined } : {};
}

const GRAMMAR: PipeGrammar = { items: parseItems, setOperator: parseSetOperator, limit: parseLimit };

export function parseQuery(c: Cursor): Query {
  const head = { kind: 'query', line: c.line, with: c.take('WITH') ? parseWith(c) : undefined } as const;
  if (c.take('FROM')) return { ...head, body: parsePipes(c, { from: parseFrom(c) }, GRAMMAR) };
  const query = { ...head, body: parseBody(c), orderBy: parseOrderBy(c, () => parseExpr(c)), ...parseLimit(c) };
  return c.is('|>') ? { ...head, body: parsePipes(c, inputOf({ ...query, with: undefined }), GRAMMAR) } : query;
}
