import { boundedCache } from '../../../time/bounded-cache.ts';
import { fail } from '../../../sql/error.ts';
import type { Overload } from '../functions/definition.ts';
import { parseExprText, parseTypeText } from '../lower/statements.ts';
import { arrayOf, INT64, isDecimal, STRING, typeName, type Type } from '../../../sql/types.ts';
import { coerce, coercionCost, supertype } from './coerce.ts';
import { constant, NULL, type Typed } from '../emit/fragment.ts';

type Shape = Type | 'T' | 'ARRAY<T>' | 'ANY' | 'WORD';

interface Parameter {
  name?: string;
  shape: Shape;
  optional: boolean;
  repeats: boolean;
  fallback?: Typed;
}

interface Signature {
  parameters: Parameter[];
  returns: Shape;
}

export const bareWord = (word: string): Typed => ({ ...constant(word, STRING), word });

const shapeOf = (text: string): Shape => (/^(T|ARRAY<T>|ANY|WORD)$/.test(text) ? (text as Shape) : parseTypeText(text));

function parseParameter(text: string): Parameter {
  const [, name, shapeText, mark, given] = /^(?:(\w+):)?([\w<>]+)(\?|\.\.\.|=(.+))?$/.exec(text)!;
  const parameter = { name, shape: shapeOf(shapeText!), optional: !!mark && mark !== '...', repeats: mark === '...' };
  const expr = given ? parseExprText(given) : undefined;
  if (!expr) return parameter;
  return { ...parameter, fallback: expr.kind === 'literal' ? constant(expr.value, expr.type) : bareWord(given!) };
}

const signaturesOf = boundedCache(10_000, (text: string): Signature[] => {
  const [choices] = /\w+(\|\w+)+/.exec(text) ?? ['SAME'];
  return choices.split('|').map((choice) => {
    const [parameters = '', returns] = text.replace(choices, choice).replaceAll('SAME', choice).split(/ ?-> /);
    return { parameters: parameters ? parameters.split(', ').map(parseParameter) : [], returns: shapeOf(returns!) };
  });
});

export function takesWordAt(overloads: Overload<never>[], index: number): boolean {
  const takes = ({ parameters }: Signature): boolean => parameters[index]?.shape === 'WORD';
  return overloads.some(({ signature }) => signature.includes('WORD') && signaturesOf(signature).some(takes));
}

function lineUp({ parameters }: Signature, args: Typed[], named: Map<string, Typed>): [Typed, Shape][] | undefined {
  const repeated = parameters.findIndex(({ repeats }) => repeats);
  const last = repeated < 0 ? parameters.length - 1 : repeated;
  if (args.length > parameters.length && repeated < 0) return undefined;
  const pairs = args.map((arg, i): [Typed, Shape] => [arg, parameters[Math.min(i, last)]!.shape]);
  let used = 0;
  for (const { name, shape, optional, fallback } of parameters.slice(Math.min(args.length, last + 1))) {
    const given = name === undefined ? undefined : named.get(name);
    if (given) used++;
    if (given ?? fallback) pairs.push([(given ?? fallback)!, shape]);
    else if (!optional) return undefined;
  }
  return used === named.size ? pairs : undefined;
}

function genericType(pairs: [Typed, Shape][]): Type | undefined {
  const members = pairs.flatMap(([arg, shape]): Typed[] => {
    if (shape !== 'ARRAY<T>') return shape === 'T' ? [arg] : [];
    if (arg.untyped || arg.type.kind !== 'ARRAY') return [NULL];
    return arg.literal && arg.parts ? arg.parts : [{ sql: '', type: arg.type.element }];
  });
  return members.length > 0 ? supertype(members) : INT64;
}

interface Match<Call> {
  overload: Overload<Call>;
  args: Typed[];
  returns: Type;
}

/** Picks the signature that needs the least coercion, and the first of those. */
export function chooseOverload<Call>(
  name: string,
  overloads: Overload<Call>[],
  args: Typed[],
  named = new Map<string, Typed>(),
): Match<Call> {
  const hasDecimal = args.some((arg) => isDecimal(arg.type));
  let best: { cost: number; finish: () => Match<Call> } | undefined;
  for (const overload of overloads) {
    for (const signature of signaturesOf(overload.signature)) {
      if (best?.cost === 0) return best.finish();
      const pairs = lineUp(signature, args, named);
      const generic = pairs && genericType(pairs);
      if (!generic) continue;
      const typeFor = (shape: Shape): Type =>
        typeof shape === 'object' ? shape : shape === 'ARRAY<T>' ? arrayOf(generic) : generic;
      const costOf = ([arg, shape]: [Typed, Shape]): number => {
        if ((shape === 'WORD') !== (arg.word !== undefined)) return Infinity;
        if (shape === 'WORD' || shape === 'ANY') return 0;
        // An integer goes to FLOAT64 rather than NUMERIC, unless a NUMERIC is there already.
        return typeof shape === 'object' && isDecimal(shape) && !hasDecimal
          ? Infinity
          : coercionCost(arg, typeFor(shape));
      };
      const cost = pairs.reduce((sum, pair) => sum + costOf(pair), overload.isFallback ? 1e6 : 0);
      if (cost >= (best?.cost ?? Infinity)) continue;
      const fit = ([arg, shape]: [Typed, Shape]): Typed =>
        shape === 'WORD' || shape === 'ANY' || arg.interval ? arg : coerce(arg, typeFor(shape));
      best = { cost, finish: () => ({ overload, args: pairs.map(fit), returns: typeFor(signature.returns) }) };
    }
  }
  if (best) return best.finish();
  const types = [...args, ...named.values()].map((arg) => arg.word ?? typeName(arg.type)).join(', ');
  return fail(`No matching signature for ${name} for argument types: ${types || 'none'}`);
}
