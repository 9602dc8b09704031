import { splitName } from '../../lib/sql/paths.ts';
import { quoteTable } from '../../lib/sql/quote.ts';
import { type ScannedStatement, scanScript } from '../../lib/sql/scanner/script.ts';
import { lineAt, type Token } from '../../lib/sql/scanner/tokens.ts';
import { UserError } from '../../lib/user-error.ts';

/** Only statements whose every name is known to be found are let through. */
const PLAIN_STATEMENT = new RegExp(
  `^(${[
    String.raw`SELECT|WITH|FROM|\(|INSERT|UPDATE|DELETE|MERGE|TRUNCATE|CALL`,
    'DECLARE|SET|ASSERT|RAISE|RETURN|BREAK|LEAVE|CONTINUE|ITERATE|BEGIN|COMMIT|ROLLBACK',
    '(CREATE( OR REPLACE)?( TEMP| TEMPORARY)?|DROP|ALTER) (TABLE|VIEW|MATERIALIZED VIEW|FUNCTION|PROCEDURE)',
  ].join('|')}) `,
);

/** Words that reach what has no table's name, or name a table in a string. */
const REACHING = /^(EXTERNAL_QUERY|INFORMATION_SCHEMA|__TABLES__|__TABLES_SUMMARY__)$|^@@dataset_/i;

function obstacleIn(tokens: Token[], { from, to, control, head, references }: ScannedStatement): string | undefined {
  const own = tokens.slice(from, to);
  const words = `${own.map(({ key }) => key).join(' ')} `;
  const opening = words.split(' ', 2).join(' ').trim();
  if (!control && !PLAIN_STATEMENT.test(words)) return opening;
  if (['dml', 'ddl', 'call'].includes(head.kind) && head.named.length === 0) return `this ${opening}`;
  // Later uses of a temporary name are left alone, so it must not be one that a real table could have.
  if (head.temporary && /^(?!_SESSION\.).*\./i.test(head.named[0]!.name)) return `a temporary ${head.named[0]!.name}`;
  const phrase = /\b(WITH CONNECTION|RENAME TO|LANGUAGE PYTHON)\b/.exec(words)?.[0];
  const word = own
    .flatMap(({ kind, text }) => (kind === 'string' ? [] : text.split(/[`.]/)))
    .find((part) => REACHING.test(part));
  const stray = references.find(({ kind, name }) => kind === 'model' || splitName(name).dataset === undefined);
  return phrase ?? word ?? (stray && (stray.kind === 'model' ? 'a model' : `${stray.name}, which has no dataset,`));
}

/** `sql` with every table and routine renamed by `moved`. Refuses what could still reach a real one. */
export function redirect(sql: string, moved: (name: string) => string, file?: string): string {
  const { tokens, statements } = scanScript(sql);
  for (const statement of statements) {
    const obstacle = obstacleIn(tokens, statement);
    if (obstacle === undefined) continue;
    throw new UserError(
      `${obstacle} can't be kept inside a throwaway dataset, so this test is not run with --env. Run it without.`,
      file === undefined ? undefined : { file, line: lineAt(sql, tokens[statement.from]!.start) },
    );
  }
  let [result, copied] = ['', 0];
  for (const { name, first, next } of statements
    .flatMap(({ references }) => references)
    .sort((a, b) => a.first - b.first)) {
    const { start } = tokens[first]!;
    if (start < copied) continue;
    const { end } = tokens[next - 1]!;
    // Lines keep their numbers, even where a name was broken over two.
    result += sql.slice(copied, start) + quoteTable(moved(name)) + sql.slice(start, end).replace(/[^\n]/g, '');
    copied = end;
  }
  return result + sql.slice(copied);
}
