import type { Expr, Opaque, Path } from './ast.ts';
import { type Cursor, ParseError, pathOf } from './cursor.ts';
import { CLOCKS } from './expressions.ts';
import { wordSet } from './tokens.ts';

// Text that the parser can't read still has to be ordered among the jobs, and to have its names and times put in place.
// Here tables are told by the word before them, and only those with a dataset count.

const QUERY_WORDS = wordSet('SELECT WITH FROM (');
/** A dotted name after one of these is read. */
const BEFORE_READ = wordSet('FROM JOIN USING TABLE MODEL LIKE COPY CLONE REFERENCES GRAPH');
/** In a statement that is no query, a dotted name after one of these is written. */
const BEFORE_WRITE = wordSet('INSERT INTO UPDATE DELETE MERGE TRUNCATE OVERWRITE');
const ENDS_FROM = wordSet('WHERE GROUP HAVING QUALIFY WINDOW ORDER LIMIT SELECT SET UNION INTERSECT EXCEPT |> WHEN ;');
const CONTROL_WORDS = wordSet('DECLARE SET IF CASE WHILE FOR BEGIN LOOP REPEAT ASSERT RAISE CALL EXECUTE EXPORT GRAPH');

type Findings = Pick<Opaque, 'reads' | 'writes' | 'expressions'>;

/** One level of brackets. */
interface Level {
  /** The key before its opening bracket. */
  lead: string;
  /** Whether a comma here comes before a table. */
  listsTables: boolean;
}

/** Undefined where the text is broken within the name. Either way the cursor moves on. */
function attempt<T>(c: Cursor, parse: () => T): T | undefined {
  const { at, depth } = c;
  try {
    return parse();
  } catch (error) {
    if (!(error instanceof ParseError)) throw error;
    c.depth = depth;
    c.seek(Math.max(c.at, at + 1));
    return undefined;
  }
}

function skimClock(c: Cursor): Expr {
  const { text, start, end } = c.next();
  const call: Expr = { kind: 'call', name: text, path: pathOf([text], start, end), args: [], start, end };
  if (!c.is('(')) return { ...call, bare: true };
  if (c.takeAll('(', ')')) return { ...call, end: c.end };
  // Its time zone is left in the text, where parameters are still found.
  const zone = c.peek(1);
  return { ...call, args: [{ kind: 'null', start: zone.start, end: zone.start }], end: zone.start };
}

function roleOf(c: Cursor, level: Level, awaitsTarget: boolean): 'reads' | 'writes' | undefined {
  const before = c.peek(-1).key;
  const earlier = c.at > 1 ? c.peek(-2).key : '';
  if (awaitsTarget || BEFORE_WRITE.has(before) || (before === 'FROM' && earlier === 'DELETE')) return 'writes';
  if (before === 'FROM' && (level.lead === 'EXTRACT' || earlier === 'DISTINCT')) return undefined;
  return BEFORE_READ.has(before) || (level.listsTables && (before === ',' || before === '(')) ? 'reads' : undefined;
}

/** Reads up to the token at `to`. With `hasTarget`, the first dotted name outside brackets is what it writes. */
function skim(c: Cursor, to: number, hasTarget: boolean): Findings {
  const found: Findings = { reads: [], writes: [], expressions: [] };
  const levels: Level[] = [{ lead: '', listsTables: false }];
  const aliases = new Set<string>();
  const isTable = (path: Path): boolean => path.parts.length > 1 && !aliases.has(path.identifiers[0]!.toLowerCase());
  while (c.at < to) {
    const { kind, key, text, start, end } = c.token;
    const level = levels.at(-1)!;
    if (CLOCKS.has(key) && c.peek(-1).key !== 'AS') {
      found.expressions.push(skimClock(c));
    } else if (c.at > 0 && c.startsPath()) {
      const role = roleOf(c, level, hasTarget && levels.length === 1 && found.writes.length === 0);
      const path = attempt(c, () => c.path());
      if (!path) continue;
      if (c.is('(') && role !== 'writes' && path.parts.length > 1) {
        found.expressions.push({ kind: 'call', name: path.parts.join('.'), path, args: [], start, end: path.end });
      } else if (role && isTable(path)) found[role].push(path);
      const alias = c.is('AS') ? c.peek(1) : c.token;
      if (role && path.parts.length > 1)
        aliases.add((alias.isName ? alias.text : path.identifiers.at(-1)!).toLowerCase());
    } else {
      const lead = c.at > 0 ? c.peek(-1).key : '';
      if (kind === 'parameter') found.expressions.push({ kind, name: text.toLowerCase(), start, end });
      else if (key === '(' || key === '[') levels.push({ lead, listsTables: /^(?:FROM|JOIN|TABLES)$/.test(lead) });
      else if ((key === ')' || key === ']') && levels.length > 1) levels.pop();
      else if (key === 'FROM') level.listsTables = level.lead !== 'EXTRACT' && lead !== 'DISTINCT';
      else if (ENDS_FROM.has(key)) level.listsTables = false;
      c.next();
    }
  }
  return found;
}

function verbOf(c: Cursor): string {
  if (QUERY_WORDS.has(c.token.key)) return 'SELECT';
  const words = [c.token.key];
  for (let i = 1; i < 6 && c.peek(i).kind === 'word' && c.peek(i).key !== 'IF'; i++) {
    const after = c.peek(i + 1);
    if (after.kind !== 'word' && after.kind !== 'quoted') break;
    if (c.peek(i).key !== 'OR' && c.peek(i).key !== 'REPLACE') words.push(c.peek(i).key);
  }
  return words.join(' ');
}

/** Takes the tokens [from, to) as one statement, and leaves the cursor at `to`. */
export function skimStatement(c: Cursor, from: number, to: number, invalid: boolean): Opaque {
  c.seek(from);
  const verb = verbOf(c);
  const found = skim(c, to, verb !== 'SELECT' && !CONTROL_WORDS.has(c.token.key));
  c.seek(to);
  return { kind: 'opaque', verb, invalid, ...found };
}

/** Reads up to and including the parenthesis that closes one which is already open. */
export function skimParenthesized(c: Cursor): Expr[] {
  const from = c.at;
  for (let open = 1; open > 0;) {
    if (c.is(';') || c.atEnd) c.expect(')');
    const { key } = c.next();
    if (key === '(') open++;
    if (key === ')') open--;
  }
  const to = c.at;
  c.seek(from);
  const { expressions } = skim(c, to - 1, false);
  c.seek(to);
  return expressions;
}
