import { didYouMean } from '../../near-miss.ts';
import { anchored, plus, withStep } from '../../sql/windows/bounds.ts';
import { parametersOf } from '../../sql/windows/parameters.ts';
import type { Range } from '../../sql/windows/ranges.ts';
import { reach } from '../graph.ts';
import { allUses, type JobNode } from '../linking/node.ts';
import { offsetsOf } from '../linking/stated-waits.ts';
import { lookbackOf } from './lookback.ts';
import { EVERYTHING } from './reach.ts';

/** `present` leaves the window to be inferred. Like any other, it has the table read as it stands, later periods and all. */
export type StatedWindow = Range[] | 'present';

function rangesOf(written: string | number, node: JobNode): StatedWindow | undefined {
  if (written === 'present') return written;
  const lookback = lookbackOf(node);
  if (written === 'own' && lookback === 0) return [];
  if (written === 'all') return EVERYTHING;
  const offsets = offsetsOf(written === 'own' ? 0 : written);
  if (!offsets || offsets.to > 0) return undefined;
  const first = parametersOf(node.pipeline.calendar, lookback).get('period_start')!.ranges[0]!.low;
  const low = first && withStep(first, { periods: offsets.from });
  return [{ low, high: plus(withStep(plus(anchored('end'), -1), { periods: offsets.to + 1 }), -1) }];
}

/** The tables whose rows may reach the job through its inputs that hold one period. */
function readThroughInputs(node: JobNode): Set<string> {
  const inputs = reach(node.periodInputs, ({ periodInputs }) => periodInputs);
  return new Set([...inputs].flatMap((input) => allUses(input).map(({ name }) => name)));
}

/** What a job's `windows:` says, by the name that it reads each table by. Mistakes go to the pipeline's findings. */
export function statedWindows(node: JobNode, identify: (name: string) => string): Map<string, StatedWindow> {
  const { settings, placeOf } = node.parsed!.origin;
  const stated = new Map<string, StatedWindow>();
  if (!settings.windows || node.parsed!.kind === 'broken') return stated;
  const { findings } = node.pipeline;
  if (node.parsed!.kind === 'view') {
    findings.refuse(
      'A view reads nothing until it is read. Put `windows:` in the jobs that read it.',
      placeOf('windows'),
    );
    return stated;
  }
  const read = allUses(node)
    .filter(({ kind }) => kind === 'table')
    .map(({ name }) => name);
  for (const [table, written] of Object.entries(settings.windows)) {
    const name = identify(table.replaceAll('`', ''));
    const ranges = rangesOf(written, node);
    const refuse = (problem: string): void => findings.refuse(problem, placeOf('windows', table));
    if (!read.includes(name) && !(ranges === 'present' && readThroughInputs(node).has(name))) {
      const advice = didYouMean(name, read) || ' Take it out, or list the table under `reads:` too.';
      refuse(`\`windows\` names ${table}, which this job does not read.${advice}`);
    } else if (ranges) stated.set(name, ranges);
    else
      refuse(
        `The window on ${table} is ${written}. It takes own, all, present, or rising offsets up to 0, such as -6..0.`,
      );
  }
  return stated;
}
