import { latin1Of, type Datum } from '../../../sql/values/datum.ts';
import { computed, type Implementation } from './definition.ts';

/** The characters of a STRING, or the bytes of BYTES as one character each. */
export type Units = string[];

export const unitsOf = (value: string | Uint8Array): Units =>
  Array.from(typeof value === 'string' ? value : latin1Of(value));

/** One implementation for STRING and BYTES. It gets text as units, and gives text as a string. */
export function onUnits(run: (...args: never[]) => string | string[] | bigint | boolean): Implementation {
  return computed({
    run(values, types): Datum {
      const isText = (value: Datum): value is string | Uint8Array =>
        typeof value === 'string' || value instanceof Uint8Array;
      const result = run(...(values.map((value) => (isText(value) ? unitsOf(value) : value)) as never[]));
      const pack = (text: string): Datum => (types[0]!.kind === 'BYTES' ? Buffer.from(text, 'latin1') : text);
      return Array.isArray(result) ? result.map(pack) : typeof result === 'string' ? pack(result) : result;
    },
  });
}
