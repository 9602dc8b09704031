import { splitName } from '../sql/paths.ts';
import { quoteName, quoteTable } from '../sql/quote.ts';
import { scanScript, type Script } from '../sql/scanner/script.ts';
import type { Named } from '../sql/scanner/targets.ts';
import { lineAt } from '../sql/scanner/tokens.ts';
import type { Place } from '../user-error.ts';
import type { SqlTemplate } from './manifest.ts';
import { type Preparation, timeEdits } from './time-edits.ts';
import { expandVars, type Vars } from './vars.ts';

export interface Edit {
  start: number;
  end: number;
  pieces: SqlTemplate;
}

interface NameSpan extends Pick<Named, 'name' | 'kind'> {
  start: number;
  end: number;
}

/** SQL with its vars in place, waiting only to learn what its tables are called. It holds no tokens. */
export interface SqlText {
  sql: string;
  edits: Edit[];
  names: NameSpan[];
  usesTime: boolean;
}

/** Gives the name to send for one that is written. */
export type Respeller = (name: string, kind: Named['kind']) => string;

export function namesIn({ tokens, statements }: Script): NameSpan[] {
  return statements
    .flatMap(({ references }) => references.filter(({ bare }) => !bare))
    .map(({ name, kind, first, next }) => ({ name, kind, start: tokens[first]!.start, end: tokens[next - 1]!.end }));
}

/** A user's SQL, with its vars in place. */
export interface PlacedScript extends Script {
  placeAt: (offset: number) => Place;
}

/** Apart from its caller, so that the closure keeps no tokens alive. */
function placesIn(sql: string, placeOfLine: (line: number) => Place): PlacedScript['placeAt'] {
  return (offset) => placeOfLine(lineAt(sql, offset));
}

export function withVars(written: string, vars: Vars, placeOfLine: (line: number) => Place): PlacedScript {
  const script = scanScript(written);
  const sql = written.includes('@') ? expandVars(script, vars, placesIn(written, placeOfLine)) : written;
  const { tokens, statements, hasCurrentDate } = sql === written ? script : scanScript(sql);
  return { sql, tokens, statements, hasCurrentDate, placeAt: placesIn(sql, placeOfLine) };
}

export function prepare(script: PlacedScript, preparation: Preparation): SqlText {
  const edits = timeEdits(script, preparation);
  return { sql: script.sql, edits, names: namesIn(script), usesTime: edits.length > 0 };
}

function renaming(sql: string, { name, kind, start, end }: NameSpan, respell: Respeller): Edit | undefined {
  const wanted = respell(name, kind);
  if (wanted === name) return undefined;
  const written = sql.slice(start, end);
  // A last part that stands alone stays so: it is the table's implicit alias, or the function that is called.
  const { rest } = splitName(wanted);
  const apart = kind !== 'dataset' && /^\w+$/.test(rest) && rest !== wanted && !/^`[^`]*`$/.test(written);
  const text = apart ? `${quoteTable(wanted.slice(0, -rest.length - 1))}.${quoteName(rest)}` : quoteTable(wanted);
  return { start, end, pieces: [text + written.replace(/[^\n]/g, '')] };
}

/** The text in [from, to), with every line where it was. */
export function templateOf(text: SqlText, respell: Respeller, from = 0, to = text.sql.length): SqlTemplate {
  const { sql } = text;
  const edits = text.edits.slice();
  for (const span of text.names) {
    const edit = renaming(sql, span, respell);
    if (edit) edits.push(edit);
  }
  if (edits.length > 1) edits.sort((a, b) => a.start - b.start || a.end - b.end);
  const template: SqlTemplate = [];
  let pending = '';
  let copied = from;
  for (const { start, end, pieces } of edits) {
    if (start < copied || end > to) continue;
    pending += sql.slice(copied, start);
    for (const piece of pieces) {
      if (typeof piece === 'string') pending += piece;
      else {
        template.push(pending, piece);
        pending = '';
      }
    }
    copied = end;
  }
  pending += sql.slice(copied, to);
  if (pending !== '') template.push(pending);
  return template;
}
