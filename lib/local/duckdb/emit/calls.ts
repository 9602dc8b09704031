import type { Call } from '../../../sql/analysis/tree.ts';
import { refuse } from '../../../sql/error.ts';
import type { Type } from '../../../sql/types.ts';
import { cannotFail, COSTLY, derive, effectsOf, fragmentOf, share, type Fragment } from '../fragments/fragment.ts';
import { implementationFor, type Invocation } from '../functions/definition.ts';
import { SCALARS } from '../functions/index.ts';
import type { Emitter } from './emitter.ts';

/** Arguments are evaluated outside the TRY, since SAFE. does not hide their errors. Of an INTERVAL, that is its amount. */
function orNull(args: Fragment[], type: Type, render: (args: Fragment[]) => Fragment): Fragment {
  const tried = (...shared: Fragment[]): string => {
    const inner = args.map(({ interval }, i) =>
      interval ? { ...args[i]!, interval: { ...interval, amount: shared[i]! } } : shared[i]!,
    );
    return `TRY(${render(inner).sql})`;
  };
  const operands = args.map((arg) => arg.interval?.amount ?? arg);
  return derive(share(operands, tried, cannotFail), type, args, COSTLY);
}

/** Applies a built-in scalar function or operator to arguments that have the types of one of its signatures. */
export function apply(name: string, call: Invocation): Fragment {
  const implementation = implementationFor(name, SCALARS.get(name), call.args);
  const render = (args: Fragment[]): Fragment =>
    fragmentOf(implementation.render({ ...call, args }), call.returns, args);
  const result = call.safe && !implementation.isSafe ? orNull(call.args, call.returns, render) : render(call.args);
  return result.value === undefined ? { ...result, effects: result.effects | effectsOf(call.args) } : result;
}

const RANDOM = new Set(['RAND', 'GENERATE_UUID']);

export function emitCall({ name, args, type, safe }: Call, emitter: Emitter): Fragment {
  if (!SCALARS.has(name)) refuse(`The function ${name}`);
  if (RANDOM.has(name)) emitter.volatileCount++;
  return apply(name, { args: args.map((arg) => emitter.expr(arg)), returns: type, safe, now: emitter.bindings.now });
}
