import { fail, refuse } from '../../../sql/error.ts';
import { arrayOf, INT64, STRING } from '../../../sql/types.ts';
import { latin1Of } from '../../../sql/values/datum.ts';
import { computationOf, compute } from '../fragments/computed.ts';
import { derive, share, type Fragment } from '../fragments/fragment.ts';
import { computed, custom, fill, type FunctionTable, type Implementations, type Invocation } from './definition.ts';

// Both BigQuery and DuckDB use RE2, so patterns pass through unchanged.

const PIECE = /\\Q[^]*?(?:\\E|$)|\\[^]|\[\^?\]?(?:\[:\^?\w+:\]|\\[^]|[^\]])*\]|\((?:\?P?<\w+>|\?)?|[^]/gu;

const countGroups = (pattern: string): number =>
  pattern.match(PIECE)?.filter((piece) => piece[0] === '(' && piece !== '(?').length ?? 0;

function extractedGroup(pattern: string): bigint {
  const count = countGroups(pattern);
  return count > 1
    ? fail('Regular expressions passed into extraction functions must not have more than 1 capturing group')
    : BigInt(count);
}

const GROUP = computationOf(extractedGroup);

const REWRITE = computationOf((pattern: string, replacement: string) => {
  for (const [, next] of replacement.matchAll(/\\([^]?)/g)) {
    if (next !== '\\' && !(/\d/.test(next!) && Number(next) <= countGroups(pattern))) {
      fail("Invalid REGEXP_REPLACE pattern: '\\' must be followed by the number of a group or by '\\'");
    }
  }
  return replacement;
});

const TO_LATIN1 = computationOf(latin1Of);
const FROM_LATIN1 = computationOf((text: string | string[]) =>
  Array.isArray(text) ? text.map((item) => Buffer.from(item, 'latin1')) : Buffer.from(text, 'latin1'),
);

/** Plainly valid in RE2: no lookaround, back reference or unusual escape, and brackets that pair up. */
function isSurelyValid(pattern: string): boolean {
  const body = pattern.replace(/^\(\?[ims]+\)/, '');
  if (/\(\?[^:]|\\[^dDwWsSbBnrt\W]|\{\d{4}/.test(body)) return false;
  try {
    return Boolean(new RegExp(body));
  } catch {
    return false;
  }
}

/** BYTES are matched as text of one character to a byte. */
function onText(template: (args: Fragment[], safe: boolean) => string): Implementations {
  const render = ({ args, returns, safe }: Invocation): string | Fragment => {
    // DuckDB compiles a constant pattern while it plans, where SAFE. cannot catch an error.
    const isInline = ({ value }: Fragment, i: number): boolean =>
      !safe || i !== 1 || typeof value !== 'string' || isSurelyValid(value);
    if (args[0]!.type.kind === 'STRING') return share(args, (...shared) => template(shared, safe), isInline);
    const sql = template(
      args.map((arg) => (arg.type.kind === 'BYTES' ? compute(TO_LATIN1, [arg], STRING) : arg)),
      safe,
    );
    return returns.kind === 'BOOL'
      ? sql
      : compute(FROM_LATIN1, [derive(`(${sql})`, returns.kind === 'ARRAY' ? arrayOf(STRING) : STRING, args)], returns);
  };
  return custom(render);
}

/** DuckDB also finds the empty match after the last character. */
const MATCHES = `CASE WHEN regexp_full_match('', $2) AND $1 <> '' AND regexp_extract_all($1, $2)[2:][-1] = ''
  THEN regexp_extract_all($1, $2, $3::INTEGER)[:-2] ELSE regexp_extract_all($1, $2, $3::INTEGER) END`;

const matches = (text: Fragment, pattern: Fragment, safe: boolean): string =>
  fill(MATCHES, [text, pattern, compute(GROUP, [pattern], INT64, safe)]);

const EXTRACT = onText(([text, pattern, position, occurrence], safe) => {
  if (!position)
    return fill('regexp_extract_all($1, $2, $3::INTEGER)[1]', [
      text!,
      pattern!,
      compute(GROUP, [pattern!], INT64, safe),
    ]);
  const positive = (value: Fragment): Fragment =>
    derive(
      fill('(CASE WHEN $1 < 1 THEN FAIL(A position or occurrence must be positive) ELSE $1 END)', [value], safe),
      INT64,
      [value],
    );
  const rest = derive(
    fill('(CASE WHEN $2 <= greatest(length($1), 1) THEN substring($1, $2) END)', [text!, positive(position)]),
    STRING,
    [text!, position],
  );
  return `(${matches(rest, pattern!, safe)})[${occurrence ? positive(occurrence).sql : 1}]`;
});

/** DuckDB gives no positions, so REGEXP_INSTR takes the patterns that mean the same in JavaScript. */
function portable(pattern: string): RegExp {
  const [, flags = '', body = ''] = /^(?:\(\?([is]+)\))?([^]*)$/.exec(pattern)!;
  const unportable = (): never => refuse(`REGEXP_INSTR with the pattern ${pattern}`);
  if (/\\[^dDwWsbBnrt\W]|\[:|\[\^?\]|\(\?[^:]/.test(body)) unportable();
  const escape = (piece: string): string =>
    piece.replace(/\\(\W)/g, (_, character: string) => `\\u{${character.codePointAt(0)!.toString(16)}}`);
  const source = body.replace(PIECE, (piece) => {
    if (piece === '.' && !flags.includes('s')) return '[^\\n]';
    return escape(piece).replaceAll('\\s', piece.startsWith('[') ? '\\t\\n\\f\\r ' : '[\\t\\n\\f\\r ]');
  });
  try {
    return new RegExp(source, `dgu${flags}`);
  } catch {
    return unportable();
  }
}

function regexpInstr(
  given: string | Uint8Array,
  expression: string | Uint8Array,
  position: bigint,
  occurrence: bigint,
  after: bigint,
): bigint {
  const [text, pattern] = [given, expression].map((value) => (typeof value === 'string' ? value : latin1Of(value)));
  if (position < 1n || occurrence < 1n || (after !== 0n && after !== 1n))
    fail('Invalid position, occurrence or occurrence_position in REGEXP_INSTR');
  const rest = Array.from(text!)
    .slice(Number(position) - 1)
    .join('');
  const found = rest && pattern ? [...rest.matchAll(portable(pattern))] : [];
  if (found.some(([whole]) => whole === '')) refuse('REGEXP_INSTR with a pattern that matches the empty string');
  const match = found[Number(occurrence) - 1];
  const at = match?.indices![Number(extractedGroup(pattern!))]?.[Number(after)];
  return at === undefined ? 0n : position + BigInt(Array.from(rest.slice(0, at)).length);
}

export const REGEXP: FunctionTable = {
  REGEXP_CONTAINS: onText((args) => fill('regexp_matches($1, $2)', args)),
  REGEXP_EXTRACT: EXTRACT,
  REGEXP_EXTRACT_ALL: onText(
    ([text, pattern], safe) => `list_transform(${matches(text!, pattern!, safe)}, lambda m: coalesce(m, ''))`,
  ),
  REGEXP_INSTR: computed(regexpInstr),
  REGEXP_REPLACE: onText(([text, pattern, replacement], safe) =>
    fill("regexp_replace($1, $2, $3, 'g')", [
      text!,
      pattern!,
      compute(REWRITE, [pattern!, replacement!], STRING, safe),
    ]),
  ),
  REGEXP_SUBSTR: EXTRACT,
};
