import { MENTIONS_CLOCK } from '../../sql/effects/clock.ts';
import { readScript } from '../../sql/effects/script.ts';
import { textOfTemplate } from '../../sql/template.ts';
import type { Calendar } from '../../time/calendar.ts';
import type { Place } from '../../user-error.ts';
import { plainUse } from '../jobs/parsed-job.ts';
import { circumstancesOf } from '../jobs/partition-column.ts';
import { type Definition, usesOf, viewSource } from '../jobs/uses.ts';
import type { Job } from '../manifest.ts';

/**
 * The views and routines of a deployed job. The manifest has only their names, so the rest is parsed from its SQL. A
 * job that uses them then compiles just as it would beside their files.
 */
export function deployedDefinitions(
  { action, defines = [] }: Job,
  calendar: Calendar,
  place: () => Place,
): Definition[] {
  if (defines.length === 0 || (action.kind !== 'select' && action.kind !== 'script')) return [];
  const sql = textOfTemplate(action.kind === 'select' ? action.query : action.sql);
  const script = { ...readScript(sql), placeOf: place };
  const found = usesOf(script, circumstancesOf(calendar.period));
  return defines.map(({ name, kind, uses, dynamic = false }, index) => {
    const parsed = action.kind === 'select' ? undefined : found.definitions[index];
    const known = (parsed ?? found).uses.filter((use) => use.kind !== 'dataset');
    return {
      name,
      kind,
      dynamic,
      mentionsClock: MENTIONS_CLOCK.test(sql),
      source: parsed?.source ?? (() => viewSource(script)),
      uses: uses.map((use, at) => {
        const same = known[at];
        if (same?.effect === use.effect) return { ...same, name: use.name };
        return { ...plainUse(use.name, use.effect, place), scope: undefined };
      }),
    };
  });
}
