import type { ColumnType } from '../../../compiler/ingest/spec.ts';
import { BadRow } from '../values/bad-row.ts';
import { isLikelySerial } from '../values/calendars.ts';
import { contentOf } from '../values/cells.ts';
import { isRoundedByExcel } from '../values/numbers.ts';
import { LIKELY_NULL, valueReader, type Style } from '../values/read.ts';
import { shown } from './problems.ts';

export interface Sampled {
  header: string;
  /** Distinct, and none empty. */
  values: string[];
  /** What the file itself says of the type. */
  literal?: 'text' | 'nested';
}

interface Typed {
  type: ColumnType;
  note?: string;
  hasSerials?: true;
}

const NAMES_DATES = /(?<![a-z])(?:date|day|datum|fecha|time|timestamp|month)(?![a-z])|[_ ](?:at|on)$|日付?$|日時|年月/i;

/** A whole number with more than the 17 digits in which any FLOAT64 can be written, as a long id has. */
const LONGER_THAN_A_FLOAT = /^[1-9]\d{16,}[1-9]0*$/;

/** A year and its month, either way round, with a point or a comma between them. */
const DOTTED_MONTHS = [/^(?:1[6-9]|2[01])\d\d[.,](0?[1-9]|1[0-2])$/, /^(0?[1-9]|1[0-2])[.,](?:1[6-9]|2[01])\d\d$/];

/** Years with tenths, such as 1999.5, look like months too. So one month must have two digits, unless the header says. */
function areDottedMonths(values: string[], isDated: boolean): boolean {
  return DOTTED_MONTHS.some((pattern) => {
    const months = values.map((value) => pattern.exec(value.normalize('NFKC'))?.[1]);
    return months.every(Boolean) && (isDated || months.some((month) => month!.length === 2));
  });
}

/** The first value that the type does not take, with the reason. */
function misfit(values: string[], type: ColumnType, style: Style): { note: string; isAmbiguous: boolean } | undefined {
  const read = valueReader(type, style, 'UTC');
  for (const value of values) {
    try {
      read(value);
    } catch (error) {
      if (!(error instanceof BadRow)) throw error;
      return { note: `${shown(value)} ${error.message}`, isAmbiguous: /; set (decimal|timezone)/.test(error.message) };
    }
  }
  return undefined;
}

/**
 * Suggests a column's type. If a value is ambiguous, it gives either a type that makes the ingest ask for a setting, or
 * STRING with a note.
 */
export function typeOf({ header, values: all, literal }: Sampled, style: Style): Typed {
  if (literal === 'nested') return { type: 'JSON' };
  const values = all.filter((value) => !LIKELY_NULL.test(value));
  if (values.length === 0) return { type: 'STRING', note: 'the sample has no value' };
  if (values.some((value) => /^(0|\+)\d+$/.test(value)))
    return { type: 'STRING', note: 'as a number it would lose its leading 0 or +' };
  if (
    values.every((value) => /^\d+$|^\dE\+\d\d$/.test(value) || isRoundedByExcel(value)) &&
    values.some((value) => value.includes('E'))
  )
    return {
      type: 'STRING',
      note: 'Excel has rounded it to an exponent, so its last digits are lost; export it again',
    };
  const serials = values.filter(isLikelySerial).length;
  const isDated = NAMES_DATES.test(header.replace(/([a-z])([A-Z])/g, '$1 $2'));
  if (areDottedMonths(values, isDated))
    return { type: 'STRING', note: `${values[0]} looks like a month, and as a number it could lose a last 0` };
  if (serials > 0 && (isDated || serials < values.length)) {
    const others = values.filter((value) => !isLikelySerial(value));
    const type = (['DATE', 'TIMESTAMP'] as const).find(
      (kind) => !misfit(values, kind, { ...style, serialDates: 1900 }),
    );
    if (type && others.every((value) => contentOf(value) === 'date'))
      return { type, hasSerials: true, note: "its numbers look like Excel's serial dates" };
  }
  return (
    (literal === 'text' ? undefined : numberType(values, style)) ??
    timeType(values, style) ??
    textType(values, literal, style)
  );
}

function numberType(values: string[], style: Style): Typed | undefined {
  const problem = misfit(values, 'NUMERIC', style);
  if (problem?.isAmbiguous && !misfit(values, 'NUMERIC', { decimal: style.decimal }))
    return { type: 'NUMERIC', note: problem.note };
  const hasFractions = values.some((value) => /[.,](?:\d\d?|\d{4,})(?!\d)/.test(value));
  if (!hasFractions && !misfit(values, 'INT64', style)) return { type: 'INT64' };
  if (values.every((value) => /^\d{19,}$/.test(value))) return { type: 'STRING' };
  if (!problem) return { type: 'NUMERIC' };
  if (!misfit(values, 'FLOAT64', style)) {
    const isLossy = values.some((value) => LONGER_THAN_A_FLOAT.test(value));
    return isLossy ? { type: 'STRING', note: 'as a number it would lose its last digits' } : { type: 'FLOAT64' };
  }
  return values.every((value) => /^(true|false|yes|no)$/i.test(value)) ? { type: 'BOOL' } : undefined;
}

function timeType(values: string[], style: Style): Typed | undefined {
  if (values.some((value) => /^\d+$/.test(value))) return undefined;
  const kinds = values.some((value) => /[:時]/.test(value)) ? (['TIME', 'TIMESTAMP'] as const) : (['DATE'] as const);
  for (const type of kinds) {
    const problem = misfit(values, type, style);
    if (!problem || problem.isAmbiguous) return { type, note: problem?.note };
  }
  const unordered = kinds.find((kind) =>
    (['dmy', 'mdy', 'ymd'] as const).some((dateOrder) => !misfit(values, kind, { ...style, dateOrder })),
  );
  return unordered && { type: 'STRING', note: `${unordered} once date_order says how to read ${values[0]}` };
}

/** A column that is mostly numbers says what keeps it from being one. */
function textType(values: string[], literal: Sampled['literal'], style: Style): Typed {
  const isMostlyNumbers =
    !literal && values.filter((value) => contentOf(value) === 'number').length * 2 > values.length;
  return { type: 'STRING', note: isMostlyNumbers ? misfit(values, 'FLOAT64', style)?.note : undefined };
}
