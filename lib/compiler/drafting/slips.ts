import { unquoted } from '../../sql/paths.ts';
import { enclosing } from '../../sql/scanner/statements.ts';
import type { Token } from '../../sql/scanner/tokens.ts';
import { UserError } from '../../user-error.ts';
import type { Findings } from '../problems.ts';
import type { Edit, PlacedScript } from '../sql-text.ts';

/** `{{ ds }}` or `${session_date}`. It starts with a name, which nested JSON does not. */
const PLACEHOLDER = /(?:\{\{ *|\$\{)[a-z_][^{}\n]{0,80}\}\}?/i;

/** The scanner ends an unclosed quote with its line or, if it is a triple one, with the file. */
function isUnclosed({ text }: Token): boolean {
  const [opening = '', quote = ''] = /^[a-z]*('''|"""|['"`])/i.exec(text) ?? [];
  return !text.slice(opening.length).replace(/\\[^]/g, '_').endsWith(quote);
}

/** What hides within quotes. A placeholder there is valid SQL, and would quietly match no rows. */
export function noteQuotedSlips({ sql, tokens, placeAt }: PlacedScript, findings: Findings): void {
  if (!/['"`]/.test(sql)) return;
  const quoted = tokens.filter(({ kind }) => kind === 'string' || kind === 'quoted');
  const unclosed = quoted.find(isUnclosed);
  if (unclosed) {
    const message = 'This quote is never closed, so the job will fail, and tables named after it are not seen.';
    findings.note('unclosed', message, placeAt(unclosed.start));
  }
  // A function's body in triple quotes is another language.
  const template = quoted.find(({ text }) => PLACEHOLDER.test(text) && !/^[a-z]*('''|""")/i.test(text));
  if (template) {
    const message = `${PLACEHOLDER.exec(template.text)![0]} is sent as it is, since files are not templates. For a value, use @run_date or \`vars:\`, outside the quotes.`;
    findings.note('template', message, placeAt(template.start));
  }
}

/** Where CURRENT_DATE is not what it seems. `edits` are those that pin it. */
export function noteCurrentDate({ tokens, placeAt }: PlacedScript, edits: Edit[], findings: Findings): void {
  const isNamed = (token: Token | undefined): boolean =>
    token?.key === '' && unquoted(token).toUpperCase() === 'CURRENT_DATE';
  const bare = tokens.find(
    ({ key }, at) =>
      key === 'CURRENT_DATE' && tokens[at + 1]?.key !== '(' && !isNamed(tokens[at + 1]) && !isNamed(tokens[at + 2]),
  );
  if (bare && tokens.some(isNamed)) {
    const message = `${bare.text} here is the function, even though something has that name. For a column or a variable, write it in backticks.`;
    findings.note('clock', message, placeAt(bare.start));
  }
  const strings = tokens.some(({ key }) => key === 'IMMEDIATE') ? tokens.filter(({ kind }) => kind === 'string') : [];
  const pinned = new Set(edits.map(({ start }) => start));
  const live = strings
    .flatMap(({ text, start }) => Array.from(text.matchAll(/CURRENT_DATE\b/gi), ({ index }) => start + index))
    .find((offset) => !pinned.has(offset));
  if (live !== undefined) {
    const message =
      "CURRENT_DATE in this string is not pinned, so as dynamic SQL it gives the day on which it runs. For the run's, pass @run_date with USING.";
    findings.note('clock', message, placeAt(live));
  }
}

/** An EXCEPTION handler with no RAISE lets a failed script succeed. */
export function noteSwallowedErrors({ tokens, statements, placeAt }: PlacedScript, findings: Findings): void {
  const silent = new Map<number, number>();
  statements.forEach(({ from, control, scope }, index) => {
    const { key, start } = tokens[from]!;
    if (control && key === 'EXCEPTION') silent.set(statements[index + 1]?.scope.opener ?? -1, start);
    if (key === 'RAISE' || tokens[from + 1]?.key === 'ERROR') silent.delete(enclosing(scope, 'handler')?.opener ?? -2);
  });
  const message = 'This EXCEPTION handler has no RAISE, so the job succeeds after an error.';
  for (const offset of silent.values()) findings.note('swallowed-error', message, placeAt(offset));
}

const FIRST_WORDS = /^(?:DECLARE|SET|ASSERT|RAISE|RETURN|BREAK|LEAVE|CONTINUE|ITERATE)$/;

/** Mistakes that would otherwise turn a SELECT into a script that writes nothing, or hide the rest of the file. */
export function refuseNonSql({ sql, tokens, statements, placeAt }: PlacedScript): void {
  if (statements.length === 0)
    throw new UserError(
      'This file holds no SQL. Write a statement, delete the file or list it under `exclude:`.',
      placeAt(0),
    );
  const template =
    sql.includes('{') &&
    tokens.find(({ key, end }) => (key === '{' && /[{%]/.test(sql.charAt(end))) || (key === '$' && sql[end] === '{'));
  if (template) {
    const problem =
      'This is a template, and files are plain GoogleSQL. Name tables as they are, and use @run_date or `vars:` for values.';
    throw new UserError(problem, placeAt(template.start));
  }
  const [first] = statements;
  const { text, key, start } = tokens[first!.from]!;
  if (statements.length === 1 && first!.head.kind === 'other' && !first!.control && !FIRST_WORDS.test(key)) {
    throw new UserError(
      `No statement starts with \`${text}\`. Mend it, or list the file under \`exclude:\`.`,
      placeAt(start),
    );
  }
}
