import { fail, refuse } from '../../../sql/error.ts';
import { JsonObject, type Json } from '../../../sql/values/json.ts';
import { boundedCache } from '../../../time/bounded-cache.ts';

export type Step = string | number;

function pathParser(step: RegExp): (path: string) => Step[] {
  return boundedCache(1000, (path: string): Step[] => {
    if (/^\s*(lax|strict)\b/i.test(path)) refuse('A JSONPath mode');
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

export const follow = (json: Json | undefined, steps: Step[]): Json | undefined => steps.reduce(child, json);
