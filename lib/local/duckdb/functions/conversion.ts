import { cast } from '../emit/cast.ts';
import { compute, type Computation } from '../emit/computed.ts';
import { constant, type Typed } from '../emit/fragment.ts';
import { fail, refuse } from '../../../sql/error.ts';
import { BYTES, STRING, typeName } from '../../../sql/types.ts';
import { dayOf, startOf, timeOf } from '../../../sql/values/calendar.ts';
import { castFromFormatted, castToFormatted } from '../values/cast-format.ts';
import { parseDecimal, type DecimalKind } from '../../../sql/values/decimal.ts';
import { format } from '../values/format.ts';
import { formatNumber } from '../values/number-format.ts';
import { exactOf } from '../../../sql/values/printf.ts';
import type { MomentKind } from '../values/time-format.ts';
import { computed, custom, type FunctionTable, type Invocation, type Overload } from './definition.ts';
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

function castBytes(call: Invocation, value: Typed, { value: name }: Typed): Typed {
  const to = value.type.kind === 'BYTES' ? STRING : BYTES;
  if (typeof name === 'string' && /^UTF-?8$/i.test(name)) return cast(value, to, call.safe);
  const pair = (typeof name === 'string' && ENCODINGS[name.toUpperCase()]) || refuse('CAST of BYTES with this FORMAT');
  const result = ENCODING[pair[to === STRING ? 0 : 1]]![0]!.render({ ...call, args: [value], returns: to });
  return typeof result === 'string' ? { sql: result, type: to } : result;
}

/** The first argument is a NULL of the type to cast to. */
const castWithFormat: Overload = {
  signature: 'ANY, ANY, STRING, STRING? -> ANY',
  isSafe: true,
  render(call) {
    const [target, ...args] = call.args;
    const kinds = [args[0]!.type.kind, target!.type.kind];
    const pair = kinds.join(' to ');
    if (/^(BYTES to STRING|STRING to BYTES)$/.test(pair)) return castBytes(call, args[0]!, args[1]!);
    if (/(INT64|FLOAT64|NUMERIC) to STRING/.test(pair)) return compute(NUMBER_FORMAT, args, STRING, call.safe);
    if (!kinds.includes('STRING') || !/DATE|TIME/.test(pair)) fail(`CAST with FORMAT is not allowed from ${pair}`);
    return compute(CAST_FORMAT, args, target!.type, call.safe);
  },
};

/** Unlike a cast, it takes commas, spaces after the sign, and a sign at the end. */
function parsing(kind: DecimalKind): Overload[] {
  const run = (text: string): bigint => {
    const [, before, whole, rest, after] =
      /^\s*([+-]?)\s*([\d,]*)((?:\.\d*)?(?:e[+-]?\d+)?)\s*([+-]?)\s*$/i.exec(text) ?? [];
    if (whole === undefined || (before && after)) fail(`Invalid input to PARSE_${kind}: "${text}"`);
    return parseDecimal(`${before}${after}${whole.replaceAll(',', '')}${rest}`, kind);
  };
  return [computed(`STRING -> ${kind}`, run)];
}

export const CONVERSION: FunctionTable = {
  'CAST FORMAT': [castWithFormat],
  FORMAT: ['STRING -> STRING', 'STRING, ANY... -> STRING'].map((signature) =>
    computed(signature, { run: format, takesNulls: true }),
  ),
  PARSE_BIGNUMERIC: parsing('BIGNUMERIC'),
  PARSE_NUMERIC: parsing('NUMERIC'),
  TYPEOF: [custom('ANY -> STRING', ({ args }) => constant(typeName(args[0]!.type), STRING))],
};
