// Writes a script's dynamic SQL out in its place, with the expressions that give its values. The usual analysis can
// then tell which rows it changes.
import type { Span } from '../syntax/ast.ts';
import { tokenize } from '../syntax/tokens.ts';
import { dynamicSqlWithValues } from './dynamic.ts';
import { readScript, type Script, type Step } from './script.ts';

/** The statement's SQL, with the values of its USING in place of their parameters. */
function withArguments(sql: string, { statement }: Step, source: string): string {
  const using = statement.kind === 'execute' ? statement.using : [];
  let [written, copied, position] = ['', 0, 0];
  for (const { kind, key, text, start, end } of tokenize(sql)) {
    if (kind !== 'parameter' && key !== '?') continue;
    const given =
      key === '?' ? using[position++] : using.find(({ alias }) => alias?.name.toLowerCase() === text.toLowerCase());
    if (!given) continue;
    written += `${sql.slice(copied, start)}(${source.slice(given.value.start, given.value.end)})`;
    copied = end;
  }
  return written + sql.slice(copied);
}

export interface Inlined {
  /** Undefined if none of it could be read. */
  script: Script | undefined;
  /** Whether all of the dynamic SQL could be read. The rest is left as it was. */
  isWhole: boolean;
  /** Whether some of the rest seems to change rows that are there. */
  hidesChanges: boolean;
}

export function inlineDynamicSql(script: Script): Inlined {
  const steps = script.steps.filter(({ statement }) => statement.kind === 'execute');
  const texts = dynamicSqlWithValues(script, steps);
  const edits = steps.flatMap((step, at): (Span & { sql: string })[] => {
    const sql = withArguments(texts[at]!, step, script.sql).replace(/[\s;]+$/, '');
    const { errors, statements } = readScript(sql);
    const isRead = errors.length === 0 && statements.length > 0 && statements.every(({ kind }) => kind !== 'opaque');
    return isRead ? [{ start: step.statement.start, end: step.statement.end, sql }] : [];
  });
  const read = new Set(edits.map(({ start }) => start));
  const hidesChanges = steps.some(
    ({ statement }, at) => !read.has(statement.start) && /\b(?:DELETE|UPDATE|MERGE)\s/i.test(texts[at]!),
  );
  const pieces = edits.map(({ start, sql }, at) => `${script.sql.slice(edits[at - 1]?.end ?? 0, start)}${sql}\n`);
  const sql = pieces.join('') + script.sql.slice(edits.at(-1)?.end ?? 0);
  return {
    script: edits.length > 0 ? readScript(sql) : undefined,
    isWhole: edits.length === steps.length,
    hidesChanges,
  };
}
