import { counted } from '../../lib/counted.ts';
import type { Calendar, RunTime } from '../../lib/time/calendar.ts';
import { DAY } from '../../lib/time/duration.ts';
import { dueBetween } from '../../lib/time/runs.ts';
import { firstInstantFrom, floorTo, formatInstant, parseWall, wallAt, zoneNamed } from '../../lib/time/zone.ts';
import { UserError } from '../../lib/user-error.ts';
import { readPipelines } from '../project/read-pipelines.ts';
import type { SharedOptions } from '../terminal/conventions.ts';
import { print, printJson, warn } from '../terminal/output.ts';
import { formatTable } from '../terminal/table.ts';

const MAX_RUNS = 100_000;
const DEFAULT_DAYS = 7;

function readDay(flag: string, text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  const wall = /^[12]\d{3}-\d\d-\d\d$/.test(text) ? parseWall(`${text}T00:00`) : undefined;
  if (wall === undefined) throw new UserError(`${flag} "${text}" is not a day. Write one like 2027-01-02.`);
  return wall;
}

/** The runs due on the calendar's own days `from` to `to`, which are wall times at midnight. */
function dueOnDays(calendar: Calendar, from: number | undefined, to: number | undefined): Iterable<RunTime> {
  const zone = zoneNamed(calendar.timezone);
  const first = from ?? floorTo(wallAt(zone, Date.now()), DAY);
  const last = to ?? first + (DEFAULT_DAYS - 1) * DAY;
  if (last < first) throw new UserError(`--to is before ${from === undefined ? 'today. Give --from too' : '--from'}.`);
  return dueBetween(calendar, firstInstantFrom(zone, first) - 1, firstInstantFrom(zone, last + DAY) - 1);
}

export const endsWithOutput = true;

export default function schedule(path: string, options: SharedOptions & { from?: string; to?: string }): void {
  const [from, to] = [readDay('--from', options.from), readDay('--to', options.to)];
  const found: { pipeline: string; run: RunTime; timezone: string }[] = [];
  for (const { pipeline, calendar } of readPipelines(path, { dataset: options.dataset }).manifests) {
    if (calendar.schedule === undefined) warn(`${pipeline} has no schedule: people and files open its runs.`);
    for (const run of dueOnDays(calendar, from, to)) {
      if (found.push({ pipeline, run, timezone: calendar.timezone }) > MAX_RUNS) {
        throw new UserError(`More than ${counted(MAX_RUNS, 'run')} are due on those days. Ask for fewer days.`);
      }
    }
  }
  const runs = found
    .sort((a, b) => a.run.due - b.run.due)
    .map(({ pipeline, run, timezone }) => ({ pipeline, run: run.id, due: formatInstant(timezone, run.due) }));
  if (options.format === 'json') return printJson({ runs });
  const rows = runs.map(({ pipeline, run, due }) => [due, pipeline, run]);
  print(rows.length > 0 ? formatTable(['due', 'pipeline', 'run'], rows) : 'No run is due on those days.');
}
