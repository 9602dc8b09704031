import { fail } from '../../../sql/error.ts';
import { CHARACTERS } from './characters.ts';
import { computed, custom, native, on, type FunctionTable, type Implementations } from './definition.ts';
import { onUnits, type Units } from './units.ts';

const MAX_OUTPUT_BYTES = 1_048_576;

function checkSize(size: number): void {
  if (size < 0) fail('A length or a count cannot be negative');
  if (size > MAX_OUTPUT_BYTES) fail('Output exceeds max allowed output size of 1MB');
}

function padding(isLeft: boolean): Implementations {
  return onUnits((text: Units, size: bigint, pattern: Units = [' ']) => {
    checkSize(Number(size));
    if (pattern.length === 0) fail('The pattern to pad with cannot be empty');
    const filler = Array.from(
      { length: Math.max(0, Number(size) - text.length) },
      (_, i) => pattern[i % pattern.length],
    );
    return (isLeft ? [...filler, ...text] : [...text, ...filler]).slice(0, Number(size)).join('');
  });
}

const WHITESPACE =
  "'\t\n\v\f\r \u0085\u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u2028\u2029\u202f\u205f\u3000'";

function trimming(name: 'trim' | 'ltrim' | 'rtrim'): Implementations {
  const onBytes = (text: Units, set: Units): string => {
    const isKept = (unit: string): boolean => !set.includes(unit);
    const [start, end] = [
      name === 'rtrim' ? 0 : text.findIndex(isKept),
      name === 'ltrim' ? text.length : text.findLastIndex(isKept) + 1,
    ];
    return start < 0 ? '' : text.slice(start, end).join('');
  };
  return [
    // DuckDB reads the whole set for each row, so text with plain ends is spared it.
    on(
      'STRING',
      native(
        `CASE WHEN unicode($1) BETWEEN 33 AND 126 AND unicode(right($1, 1)) BETWEEN 33 AND 126 THEN $1 ELSE ${name}($1, ${WHITESPACE}) END`,
      ),
    ),
    on('STRING, STRING', native(`${name}($1, $2)`)),
    on('BYTES, BYTES', onUnits(onBytes)),
  ];
}

function instr(text: Units, part: Units, position: bigint, occurrence: bigint): bigint {
  if (position === 0n || occurrence < 1n) fail('INSTR needs a position that is not 0 and an occurrence of at least 1');
  const step = position > 0n ? 1 : -1;
  let at =
    position > 0n
      ? Number(position) - 1
      : Math.min(text.length + Number(position) + (part.length === 0 ? 1 : 0), text.length - part.length);
  for (let left = Number(occurrence); at >= 0 && at + part.length <= text.length; at += step) {
    if (part.every((unit, i) => text[at + i] === unit) && --left === 0) return BigInt(at + 1);
  }
  return 0n;
}

function substring(text: Units, position: bigint, length?: bigint): string {
  if (length !== undefined && length < 0n) fail('Third argument in SUBSTR() cannot be negative');
  const start = Math.max(0, position < 0n ? text.length + Number(position) : Number(position) - 1);
  return text.slice(start, length === undefined ? undefined : start + Number(length)).join('');
}

const START = 'least(greatest(CASE WHEN $2 < 0 THEN length($1) + $2 + 1 ELSE $2 END, 1), 2147483647)';
const SUBSTRING = [
  on('STRING, INT64', native(`CASE WHEN $2 IS NOT NULL THEN substring($1, ${START}) END`)),
  on(
    'STRING, INT64, INT64',
    native(
      `CASE WHEN $3 < 0 THEN FAIL(The length in SUBSTR cannot be negative) WHEN $2 IS NOT NULL AND $3 IS NOT NULL THEN substring($1, ${START}, least($3, 2147483647)) END`,
    ),
  ),
  on('BYTES, INT64', onUnits(substring)),
];

function end(name: 'left' | 'right'): Implementations {
  const problem = `The length in ${name.toUpperCase()} cannot be negative`;
  return [
    on(
      'STRING, INT64',
      native(`CASE WHEN $2 < 0 THEN FAIL(${problem}) WHEN $2 >= length($1) THEN $1 ELSE ${name}($1, $2) END`),
    ),
    on(
      'BYTES, INT64',
      onUnits((text: Units, size: bigint) =>
        size < 0n ? fail(problem) : substring(text, name === 'left' ? 1n : -size, size),
      ),
    ),
  ];
}

function translate(text: Units, from: Units, to: Units): string {
  if (new Set(from).size < from.length) fail('Duplicate character in TRANSLATE source characters');
  return text.map((unit) => (from.includes(unit) ? (to[from.indexOf(unit)] ?? '') : unit)).join('');
}

function soundex(text: string): string {
  const letters = text.replace(/[^a-z]/gi, '');
  const codes = letters
    .toUpperCase()
    .replace(/./g, (letter) => '01230120022455012623010202'[letter.charCodeAt(0) - 65]!);
  const digits = (codes.slice(0, 1) + codes.slice(1).replaceAll('0', '')).replace(/(.)\1+/g, '$1').slice(1);
  return letters && (letters[0] + digits).padEnd(4, '0').slice(0, 4);
}

function editDistance(a: Units, b: Units, most?: bigint): bigint {
  if (most !== undefined && most < 0n) fail('max_distance must be non-negative');
  let row = Array.from({ length: b.length + 1 }, (_, j) => j);
  for (const [i, unit] of a.entries()) {
    const next = [i + 1];
    for (const [j, other] of b.entries())
      next.push(Math.min(next[j]! + 1, row[j + 1]! + 1, row[j]! + (unit === other ? 0 : 1)));
    row = next;
  }
  return BigInt(Math.min(row.at(-1)!, Number(most ?? Infinity)));
}

export const CONCAT = on(
  'STRING|BYTES',
  custom(({ args }) => args.map(({ sql }) => sql).join(' || ')),
);

const CHARACTER_LENGTH = on('STRING', native('length($1)'));
const BYTE_LENGTH = [on('STRING', native('strlen($1)')), on('BYTES', native('octet_length($1)'))];

export const STRINGS: FunctionTable = {
  ...CHARACTERS,
  BYTE_LENGTH,
  CHAR_LENGTH: [CHARACTER_LENGTH],
  CHARACTER_LENGTH: [CHARACTER_LENGTH],
  CONCAT,
  EDIT_DISTANCE: onUnits(editDistance),
  ENDS_WITH: [on('STRING, STRING', native('suffix($1, $2)')), on('BYTES, BYTES', native('suffix(hex($1), hex($2))'))],
  INSTR: onUnits(instr),
  LEFT: end('left'),
  LENGTH: [CHARACTER_LENGTH, BYTE_LENGTH[1]!],
  LPAD: padding(true),
  LTRIM: trimming('ltrim'),
  OCTET_LENGTH: BYTE_LENGTH,
  REPEAT: onUnits((text: Units, count: bigint) => {
    checkSize(count < 0n ? -1 : text.length * Number(count));
    return text.length === 0 ? '' : text.join('').repeat(Number(count));
  }),
  REPLACE: [
    on('STRING, STRING, STRING', native('replace($1, $2, $3)')),
    on(
      'BYTES, BYTES, BYTES',
      onUnits((text: Units, from: Units, to: Units) =>
        text
          .join('')
          .split(from.join(''))
          .join(from.length > 0 ? to.join('') : ''),
      ),
    ),
  ],
  REVERSE: onUnits((text: Units) => text.toReversed().join('')),
  RIGHT: end('right'),
  RPAD: padding(false),
  RTRIM: trimming('rtrim'),
  SOUNDEX: computed(soundex),
  SPLIT: [
    on('STRING', native('CASE WHEN $2 IS NOT NULL THEN string_split($1, $2) END')),
    on(
      'BYTES, BYTES',
      onUnits((text: Units, separator: Units) => (text.length === 0 ? [''] : text.join('').split(separator.join('')))),
    ),
  ],
  STARTS_WITH: [on('STRING, STRING', native('prefix($1, $2)')), on('BYTES, BYTES', native('prefix(hex($1), hex($2))'))],
  STRPOS: [
    on('STRING, STRING', native('strpos($1, $2)')),
    on(
      'BYTES, BYTES',
      onUnits((text: Units, part: Units) => instr(text, part, 1n, 1n)),
    ),
  ],
  SUBSTR: SUBSTRING,
  SUBSTRING,
  TRANSLATE: onUnits(translate),
  TRIM: trimming('trim'),
};
