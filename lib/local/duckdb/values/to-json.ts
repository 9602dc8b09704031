import { fail } from '../../../sql/error.ts';
import type { Type } from '../../../sql/types.ts';
import { convert, formatFloat, toValue } from '../../../sql/values/convert.ts';
import type { Datum } from '../../../sql/values/datum.ts';
import { formatIsoInterval, type Interval } from '../../../sql/values/interval.ts';
import { jsonFloat, JsonNumber, JsonObject, readJson, type Json } from '../../../sql/values/json.ts';

export const SAFE_INTEGER = 2n ** 53n;

/** `quotesWide` keeps as strings the numbers that a double cannot hold, as TO_JSON_STRING does. */
export function toJson(value: Datum, type: Type, quotesWide: 'always' | 'if inexact' | 'never'): Json {
  if (value === null) return null;
  switch (type.kind) {
    case 'ARRAY':
      return (value as Datum[]).map((item) => toJson(item, type.element, quotesWide));
    case 'STRUCT':
      return new JsonObject(
        type.fields.map((field, i) => [field.name ?? '', toJson((value as Datum[])[i]!, field.type, quotesWide)]),
      );
    case 'RANGE':
      return new JsonObject(
        ['start', 'end'].map((key, i) => [key, toJson((value as Datum[])[i]!, type.element, quotesWide)]),
      );
    case 'JSON':
      return readJson(value as string) ?? (value === 'null' ? null : fail('JSON is nested too deeply'));
    case 'INTERVAL':
      return formatIsoInterval(value as Interval);
    case 'FLOAT64':
      if (!Number.isFinite(value)) return `${value as number}`;
      return quotesWide === 'always' ? new JsonNumber(formatFloat(value as number)) : jsonFloat(value as number);
    case 'INT64':
    case 'NUMERIC':
    case 'BIGNUMERIC': {
      const text = convert(value, type.kind, 'STRING') as string;
      const isWide = text.includes('.')
        ? quotesWide === 'always' || formatFloat(Number(text)) !== text
        : BigInt(text) > SAFE_INTEGER || BigInt(text) < -SAFE_INTEGER;
      return isWide && quotesWide !== 'never' ? text : new JsonNumber(text);
    }
    default:
      return toValue(value, type) as string | boolean;
  }
}
