import { type DayDefault, dayDefaultsOf } from '../../sql/effects/clock-defaults.ts';
import { MENTIONS_CLOCK } from '../../sql/effects/clock.ts';
import { readScript } from '../../sql/effects/script.ts';
import type { Context } from '../jobs/parsed-job.ts';
import { type Definition, usesOf } from '../jobs/uses.ts';
import { placesIn } from '../problems.ts';
import { sourceFileReader } from './source-files.ts';

const MAY_DEFINE = /\b(?:VIEW|FUNCTION|PROCEDURE|DEFAULT)\b/i;

export interface DeclaredClocks {
  definitions: Definition[];
  defaults: DayDefault[];
}

/**
 * Returns a reader of the views, routines and defaults under a pipeline's `sources:`, by their names as written. They are needed
 * only to find live clocks, so if no file mentions a clock it parses nothing and gives none.
 */
export function declaredClocksReader(): (context: Context) => DeclaredClocks {
  const read = sourceFileReader();
  const known = new Map<string, DeclaredClocks>();
  return (context) => {
    const { name, texts } = read(context);
    if (!known.has(name)) {
      const files = [...texts].filter(([, text]) => MAY_DEFINE.test(text));
      const wanted = files.some(([, text]) => MENTIONS_CLOCK.test(text)) ? files : [];
      const scripts = wanted.map(([file, text]) => ({ ...readScript(text), placeOf: placesIn(file, text) }));
      const definitions = scripts.flatMap((script) => usesOf(script).definitions);
      known.set(name, { definitions, defaults: scripts.flatMap(dayDefaultsOf) });
    }
    return known.get(name)!;
  };
}
