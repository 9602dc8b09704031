import { fail, refuse } from '../../../sql/error.ts';
import { isDecimal, STRING, typeName, type Type } from '../../../sql/types.ts';
import { dayOf, startOf, timeOf } from '../../../sql/values/calendar.ts';
import { parseDecimal, type DecimalKind } from '../../../sql/values/decimal.ts';
import { exactOf } from '../../../sql/values/printf.ts';
import { cast } from '../fragments/cast.ts';
import { compute, type Computation } from '../fragments/computed.ts';
import { constant, fragmentOf, type Fragment } from '../fragments/fragment.ts';
import { castFromFormatted, castToFormatted } from '../values/cast-format.ts';
import { format } from '../values/format.ts';
import { formatNumber } from '../values/number-format.ts';
import type { MomentKind } from '../values/time-format.ts';
import { computed, custom, implementationFor, type FunctionTable, type Implementations } from './definition.ts';
import { ENCODING } from './encoding.ts';

const CAST_FORMAT: Computation = {
  run([value, pattern, zone], [from], to) {
    const args = [
      pattern as string,
      (to.kind === 'STRING' ? from!.kind : to.kind) as MomentKind,
      zone as string | undefined,
    ] as const;
    if (to.kind === 'STRING')
      return castToFormatted(typeof value === 'number' ? startOf(value) : (value as bigint), ...args);
    const moment = castFromFormatted(value as string, ...args);
    return to.kind === 'DATE' ? dayOf(moment) : to.kind === 'TIME' ? timeOf(moment) : moment;
  },
};

const NUMBER_FORMAT: Computation = {
  run: ([value, pattern], [type]) =>
    Number.isFinite(Number(value))
      ? formatNumber(exactOf(value as number, type!), pattern as string)
      : refuse('CAST with FORMAT of NaN or infinity'),
};

/** Each encoding's functions to text and back. */
const ENCODINGS: Record<string, [string, string]> = {
  HEX: ['TO_HEX', 'FROM_HEX'],
  BASE16: ['TO_HEX', 'FROM_HEX'],
  BASE32: ['TO_BASE32', 'FROM_BASE32'],
  BASE64: ['TO_BASE64', 'FROM_BASE64'],
};

function castBytes(value: Fragment, to: Type, { value: name }: Fragment, safe: boolean): Fragment {
  if (typeof name === 'string' && /^UTF-?8$/i.test(name)) return cast(value, to, safe);
  const pair = (typeof name === 'string' && ENCODINGS[name.toUpperCase()]) || refuse('CAST of BYTES with this FORMAT');
  const called = pair[to.kind === 'STRING' ? 0 : 1];
  const call = { args: [value], returns: to, safe, now: 0n };
  return fragmentOf(implementationFor(called, ENCODING[called], call.args).render(call), to, call.args);
}

export function castWithFormat(
  value: Fragment,
  to: Type,
  pattern: Fragment,
  zone: Fragment | undefined,
  safe: boolean,
): Fragment {
  const args = zone ? [value, pattern, zone] : [value, pattern];
  const other = to.kind === 'STRING' ? value.type : to;
  if (other.kind === 'BYTES') return castBytes(value, to, pattern, safe);
  if (other.kind === 'INT64' || other.kind === 'FLOAT64' || isDecimal(other))
    return compute(NUMBER_FORMAT, args, to, safe);
  if (!/^(DATE|TIME)/.test(other.kind))
    fail(`CAST with FORMAT is not allowed from ${typeName(value.type)} to ${typeName(to)}`);
  return compute(CAST_FORMAT, args, to, safe);
}

/** Unlike a cast, it takes commas, spaces after the sign, and a sign at the end. */
function parsing(kind: DecimalKind): Implementations {
  const run = (text: string): bigint => {
    const [, before, whole, rest, after] =
      /^\s*([+-]?)\s*([\d,]*)((?:\.\d*)?(?:e[+-]?\d+)?)\s*([+-]?)\s*$/i.exec(text) ?? [];
    if (whole === undefined || (before && after)) fail(`Invalid input to PARSE_${kind}: "${text}"`);
    return parseDecimal(`${before}${after}${whole.replaceAll(',', '')}${rest}`, kind);
  };
  return computed(run);
}

export const CONVERSION: FunctionTable = {
  FORMAT: computed({ run: format, takesNulls: true }),
  PARSE_BIGNUMERIC: parsing('BIGNUMERIC'),
  PARSE_NUMERIC: parsing('NUMERIC'),
  TYPEOF: custom(({ args }) => constant(typeName(args[0]!.type), STRING)),
};
