// SQL that stands in a job's settings, as its checks and its `reset` do.
import { UserError, type Place } from '../../user-error.ts';
import { shownPath, textOf } from '../files.ts';
import { prepare } from '../pinning.ts';
import { placesIn } from '../problems.ts';
import type { Header } from '../schemas.ts';
import type { PlacedScript, SqlText } from '../sql-text.ts';
import { withVars } from '../vars.ts';
import { isPinned, type Context, type ParsedJob } from './parsed-job.ts';
import { circumstancesOf } from './partition-column.ts';
import { type Use, usesOf } from './uses.ts';

export interface Setting {
  script: PlacedScript;
  uses: Use[];
  text: SqlText;
}

/**
 * Finds the SQL's lines in the YAML file. YAML may have folded or unescaped a line, and then its place is that of the
 * key.
 */
export function placesInSetting(sql: string, key: () => Place, readFile: () => string): PlacedScript['placeOf'] {
  return (span) => {
    const place = key();
    const { line, column, length } = placesIn('', sql)(span);
    const sought = sql.split('\n')[line! - 1]!;
    const lines = readFile().split('\n');
    const found = lines.findIndex((text, index) => index >= place.line! + line! - 2 && text.includes(sought));
    if (sought === '' || found === -1 || found > place.line! + line!) return place;
    const before = Array.from(lines[found]!.slice(0, lines[found]!.lastIndexOf(sought))).length;
    return { file: place.file, line: found + 1, column: before + column!, length };
  };
}

/**
 * Parses the SQL of the setting at `path`. `before` and `after` wrap a condition to make it a statement. `ownFile` is
 * the file that the SQL came from, if the setting only names one.
 */
export function readSetting(
  sql: string,
  job: ParsedJob,
  context: Context,
  path: (string | number)[],
  [before, after] = ['', ''],
  ownFile?: string,
): Setting {
  const { file, placeOf } = job.origin;
  const place = (): Place => placeOf(...path);
  const placeWritten = ownFile
    ? placesIn(shownPath(context.files, ownFile), sql)
    : placesInSetting(sql, place, () => textOf(context.files, file) ?? '');
  const inWritten = (offset: number): number => Math.min(Math.max(0, offset - before.length), sql.length);
  const script = withVars(
    before + sql + after,
    context.vars,
    ({ start, end }) => placeWritten({ start: inWritten(start), end: inWritten(end) }),
    context.structs,
  );
  // The job's own SQL fills what a `reset` deletes.
  const keepsPeriods = (job.origin.settings as Header).write === 'partition';
  const circumstances = { ...circumstancesOf(context.calendar.period), isPart: true, keepsPeriods };
  const { uses, hidden, strings } = usesOf(script, circumstances);
  job.hidden.push(...hidden);
  job.strings.push(...strings);
  const last = script.statements.at(-1);
  if (!last) throw new UserError('This holds no SQL. Write some, or take the key out.', place());
  const text = prepare(script, { pinned: isPinned(job.origin, context) });
  return {
    script,
    uses: uses.map((use) => ({ ...use, scope: undefined, incidental: true })),
    text: { ...text, sql: text.sql.slice(0, last.end) },
  };
}

/** Like `readSetting`, and also adds the SQL and its uses to the job. */
export function settingSql(sql: string, job: ParsedJob, context: Context, path: string[]): SqlText {
  const { script, uses, text } = readSetting(sql, job, context, path);
  job.settingScripts.push(script);
  job.uses.push(...uses);
  return text;
}
