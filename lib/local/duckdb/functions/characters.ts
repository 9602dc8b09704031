import { fail } from '../../../sql/error.ts';
import { STRING } from '../../../sql/types.ts';
import { computationOf, compute } from '../fragments/computed.ts';
import { share, type Fragment } from '../fragments/fragment.ts';
import { foldNormalized } from '../values/case-folding.ts';
import { computed, custom, folding, on, type FunctionTable, type Implementations } from './definition.ts';
import { onUnits, unitsOf, type Units } from './units.ts';

// The string functions that depend on Unicode: code points, case and normal forms.

function initcap(text: string, delimiters = ' \t\n\v\f\r[](){}/|\\<>!?@"^#$&~_,.:;*%+-'): string {
  const characters = Array.from(text);
  return characters
    .map((character, i) => {
      const changed =
        i === 0 || delimiters.includes(characters[i - 1]!)
          ? character.toUpperCase()
          : character.replace('İ', 'I').toLowerCase();
      return delimiters.includes(character) || changed.length !== character.length ? character : changed;
    })
    .join('');
}

function fromCodePoints(points: (bigint | null)[]): string | null {
  const check = (point: bigint): number =>
    point < 0n || point > 0x10ffffn || (point >= 0xd800n && point <= 0xdfffn)
      ? fail(`Invalid codepoint ${point}`)
      : Number(point);
  return points.includes(null) ? null : points.map((point) => String.fromCodePoint(check(point!))).join('');
}

/** DuckDB maps each character to one; ICU, which BigQuery uses, turns ß into SS. */
function casing(name: 'upper' | 'lower'): Implementations {
  const change = (text: string): string => (name === 'upper' ? text.toUpperCase() : text.toLowerCase());
  const exact = computationOf(change);
  const render = (text: Fragment): string =>
    `CASE WHEN strlen(${text.sql}) = length(${text.sql}) THEN ${name}(${text.sql}) ELSE ${compute(exact, [text], STRING).sql} END`;
  return [
    folding(
      on(
        'STRING',
        custom(({ args }) => share([args[0]!], render)),
      ),
      change,
    ),
    on(
      'BYTES',
      onUnits((text: Units) => text.join('').replace(/[a-z]+/gi, change)),
    ),
  ];
}

export const CHARACTERS: FunctionTable = {
  ASCII: [
    on(
      'STRING',
      computed((text: string) =>
        text.charCodeAt(0) > 127
          ? fail('Argument to ASCII is not a structurally valid ASCII string')
          : BigInt(text.charCodeAt(0) || 0),
      ),
    ),
    on(
      'BYTES',
      computed((bytes: Uint8Array) => BigInt(bytes[0] ?? 0)),
    ),
  ],
  CHR: computed((point: bigint) => fromCodePoints([point])),
  CODE_POINTS_TO_BYTES: computed((points: (bigint | null)[]) =>
    points.includes(null)
      ? null
      : Uint8Array.from(points, (point) =>
          point! < 0n || point! > 255n ? fail(`Invalid ASCII value ${point}`) : Number(point),
        ),
  ),
  CODE_POINTS_TO_STRING: computed(fromCodePoints),
  INITCAP: computed(initcap),
  LOWER: casing('lower'),
  NORMALIZE: computed((text: string, form: string) => text.normalize(form)),
  NORMALIZE_AND_CASEFOLD: computed(foldNormalized),
  TO_CODE_POINTS: computed((text: string | Uint8Array) => unitsOf(text).map((unit) => BigInt(unit.codePointAt(0)!))),
  UNICODE: computed((text: string) => BigInt(text.codePointAt(0) ?? 0)),
  UPPER: casing('upper'),
};
