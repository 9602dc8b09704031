import { fail } from '../../../sql/error.ts';
import { JsonObject, type Json } from '../../../sql/values/json.ts';
import { boundedCache } from '../../../time/bounded-cache.ts';

export type Step = string | number;

function pathParser(step: RegExp): (path: string) => Step[] {
  return boundedCache(1000, (path: string): Step[] => {
    if (!path.startsWith('$')) fail("JSONPath must start with '$'");
    const steps: Step[] = [];
    for (step.lastIndex = 1; step.lastIndex < path.length && path.slice(step.lastIndex) !== '.';) {
      const rest = path.slice(step.lastIndex);
      const { index, quoted, name } = step.exec(path)?.groups ?? fail(`Invalid token in JSONPath at: ${rest}`);
      steps.push(index === undefined ? (name ?? quoted!.replace(/\\(['"])/g, '$1')) : Number(index));
    }
    return steps;
  });
}

/** JSON_QUERY and its kin quote a key as `$."a.b"`. */
export const standardPath = pathParser(
  /\[\s*(?<index>\d+)\s*\]|\."(?<quoted>(?:[^"\\]|\\.)*)"|\.(?<name>[\p{L}\p{N}_\-:\s$]+)/uy,
);

/** JSON_EXTRACT and its kin quote one as `$['a.b']`. */
export const legacyPath = pathParser(
  /\[\s*(?<index>\d+)\s*\]|\[\s*'(?<quoted>(?:[^'\\]|\\.)*)'\s*\]|[.[](?<name>[\p{L}\p{N}_\-:\s$]+)\]?/uy,
);

export function child(json: Json | undefined, step: Step): Json | undefined {
  if (typeof step === 'number') return Array.isArray(json) ? json[step] : undefined;
  return json instanceof JsonObject ? json.get(step) : undefined;
}

/** Splits `lax recursive $.a` into how deep it looks into arrays, which is 0 without a mode, and the path itself. */
export function splitMode(path: string): { depth: number; rest: string } {
  const [prefix, mode] = /^\s*(lax|lax\s+recursive|recursive\s+lax)\s+(?=\$)/i.exec(path) ?? [];
  if (!prefix) return { depth: 0, rest: path };
  return { depth: /recursive/i.test(mode!) ? Infinity : 1, rest: path.slice(prefix.length) };
}

/** All that a lax path leads to. A key looks `depth` levels into arrays, and a position takes anything else for an array of one. */
export function followLax(json: Json, [step, ...rest]: Step[], depth: number): Json[] {
  if (step === undefined) return [json];
  const asArray = Array.isArray(json) ? json : [json];
  const parents = typeof step === 'number' ? [asArray] : ((asArray as unknown[]).flat(depth - 1) as Json[]);
  return parents.flatMap((parent) => {
    const found = child(parent, step);
    return found === undefined ? [] : followLax(found, rest, depth);
  });
}

export const follow = (json: Json | undefined, steps: Step[]): Json | undefined => steps.reduce(child, json);
