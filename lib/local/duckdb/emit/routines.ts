import type { Column, NamedQuery, RoutineCall, TableFunctionScan } from '../../../sql/analysis/tree.ts';
import { parameterType } from '../../../sql/analysis/functions.ts';
import { isScan } from '../../../sql/analysis/walk.ts';
import { fail, refuse } from '../../../sql/error.ts';
import { isRandom, javaScriptFunction } from '../javascript/function.ts';
import { compute } from '../fragments/computed.ts';
import { elsewhere, emitRelation, evaluateOnce, setColumns, type Emitter, type Rows } from './emitter.ts';
import { isVolatile, type Fragment } from '../fragments/fragment.ts';

// Calls of user-defined functions. The body of one that is written in SQL is copied into its caller.

/** The body of a SQL function, given the values of its parameters. */
export function emitBody({ routine, body }: RoutineCall, args: Fragment[], emitter: Emitter): Fragment {
  setColumns(emitter, body!.parameters as Column[], args);
  return elsewhere(routine!.name, emitter, () => emitter.expr(body!.value));
}

export function emitRoutineCall(call: RoutineCall, emitter: Emitter): Fragment {
  const { routine, path, type, safe } = call;
  if (routine?.definition.kind !== 'create function') fail(`Function not found: ${path.join('.')}`);
  const { name, definition } = routine;
  const args = call.args.map((arg) => emitter.expr(arg));
  if (call.body) {
    if (safe) refuse('SAFE. before a function that is written in SQL');
    return { ...evaluateOnce(args, emitter, (values) => emitBody(call, values, emitter)), type };
  }

  if (definition.language !== 'JS') refuse(`The function ${name}, which is written in neither SQL nor JavaScript,`);
  emitter.usesJavaScript = true;
  if (isRandom(definition)) emitter.volatileCount++;
  // The code sees fields under the names that its parameters give them.
  const named = args.map((arg, i) => ({ ...arg, type: parameterType(definition.parameters[i]!) ?? arg.type }));
  return compute(javaScriptFunction(name, definition, [type, ...named.map((arg) => arg.type)]), named, type, safe);
}

export function emitTableFunction({ routine, path, args, body, columns }: TableFunctionScan, emitter: Emitter): Rows {
  if (!routine || !body) refuse(`The table function ${path.join('.')}`);
  // An argument may call the same function, so no parameter is set until all have been emitted.
  const given = args.map((arg) => (isScan(arg) ? emitRelation(arg, emitter) : emitter.expr(arg)));
  for (const [i, arg] of given.entries()) {
    if ('values' in arg) emitter.queries.set(body.parameters[i] as NamedQuery, arg);
    else if (isVolatile(arg)) refuse('A random argument to a table function');
    else emitter.columns.set(body.parameters[i] as Column, arg);
  }

  const relation = elsewhere(routine.name, emitter, () => emitRelation(body.value, emitter));
  setColumns(emitter, columns, relation.values);
  return relation;
}
