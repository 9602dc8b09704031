import { isName } from '../paths.ts';
import type { ScannedStatement, Script } from './script.ts';
import { surelyPrecedes } from './statements.ts';
import { contentsOf, findKey, type Token } from './tokens.ts';

/** Where the contents of one string stand: `at` in the dynamic SQL, and `start` in the script. */
interface Fragment {
  at: number;
  start: number;
  length: number;
}

/** As much of the SQL of an EXECUTE IMMEDIATE as strings show. A name stands in for whatever else goes into it. */
interface DynamicSql {
  sql: string;
  fragments: Fragment[];
}

const BLANKS: Record<string, string> = { n: ' \n', r: ' \n', t: '  ' };

/** Each escape, and each `%s` of FORMAT, keeps its length, so that offsets hold. */
function sqlIn(token: Token): string {
  const contents = contentsOf(token).replace(/%[sdt]/gi, '_x');
  return /^b?r/i.test(token.text)
    ? contents
    : contents.replace(/\\([^])/g, (_, char: string) => BLANKS[char] ?? ` ${char}`);
}

/** The DECLARE and SET statements of each variable, in order. */
function assignmentsOf({ tokens, statements }: Script): Map<string, ScannedStatement[]> {
  const assignments = new Map<string, ScannedStatement[]>();
  for (const statement of statements) {
    const [verb, name] = tokens.slice(statement.from, statement.from + 2);
    if ((verb!.key !== 'DECLARE' && verb!.key !== 'SET') || name?.kind !== 'word') continue;
    if (!assignments.get(name.key)?.push(statement)) assignments.set(name.key, [statement]);
  }
  return assignments;
}

/** Those that may have a part in a variable's value when `user` runs. */
function reaching(tokens: Token[], assignments: ScannedStatement[], user: ScannedStatement): ScannedStatement[] {
  const earlier = assignments.filter(({ from }) => from < user.from);
  const startsAnew = ({ from, to, scope }: ScannedStatement): boolean =>
    surelyPrecedes(scope, user.scope) && !tokens.slice(from + 2, to).some(({ key }) => key === tokens[from + 1]!.key);
  return earlier.slice(Math.max(0, earlier.findLastIndex(startsAnew)));
}

function dynamicSqlAt(
  tokens: Token[],
  execute: ScannedStatement,
  variables: Map<string, ScannedStatement[]>,
): DynamicSql {
  const dynamic: DynamicSql = { sql: '', fragments: [] };
  const spelledOut = new Set<ScannedStatement>();
  const spellOut = (statement: ScannedStatement, from: number, to: number, own?: string): void => {
    spelledOut.add(statement);
    for (let at = from; at < to; at++) {
      const token = tokens[at]!;
      if (token.kind === 'string') {
        const sql = sqlIn(token);
        const start = token.start + /^[a-z]*(?:'{3}|"{3}|.)/i.exec(token.text)![0].length;
        dynamic.fragments.push({ at: dynamic.sql.length, start, length: sql.length });
        dynamic.sql += `${sql} `;
      } else if (token.key !== own && (token.kind === 'system' || (isName(token) && tokens[at + 1]?.key !== '('))) {
        const before = dynamic.fragments.length;
        for (const one of reaching(tokens, variables.get(token.key) ?? [], statement))
          if (!spelledOut.has(one))
            spellOut(one, findKey(tokens, one.from, one.to, ['DEFAULT', '=']), one.to, token.key);
        if (dynamic.fragments.length === before) dynamic.sql += 'x ';
      }
    }
  };
  spellOut(execute, execute.from + 2, findKey(tokens, execute.from, execute.to, ['INTO', 'USING']));
  return dynamic;
}

/** That of each of these statements that is an EXECUTE IMMEDIATE. */
export function dynamicSqlOf(script: Script, statements: ScannedStatement[]): DynamicSql[] {
  const { tokens } = script;
  const variables = assignmentsOf(script);
  return statements.flatMap((one) => (tokens[one.from]!.key === 'EXECUTE' ? dynamicSqlAt(tokens, one, variables) : []));
}

/** Where [start, end) of the dynamic SQL starts in the script, if one string holds all of it. */
export function offsetInScript({ fragments }: DynamicSql, start: number, end: number): number | undefined {
  const fragment = fragments.find(({ at, length }) => at <= start && end <= at + length);
  return fragment && fragment.start + start - fragment.at;
}
