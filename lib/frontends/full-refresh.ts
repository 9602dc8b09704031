// Which jobs a full refresh takes, and what a person should know of those whose tables it does not build anew.
import type { Job, Manifest } from '../compiler/manifest.ts';
import { UserError } from '../user-error.ts';

export interface RefreshSelection {
  /** Undefined for all jobs. */
  only: string[] | undefined;
  notes: string[];
}

/** A script that makes its table when there is none, and otherwise changes it. */
export const isIncrementalScript = ({ action }: Job): boolean =>
  action.kind === 'script' && action.sql.some((piece) => typeof piece !== 'string' && piece.hole === 'incremental');

export const noteOnScript = ({ id }: Job): string =>
  `${id} is a script, and builds its table anew only if you drop that first.`;

/** The `selected` jobs, or else all, less those that say `full_refresh: false`. */
export function selectForRefresh({ jobs }: Manifest, selected: string[] | undefined): RefreshSelection {
  const asked = jobs.filter(({ id }) => selected?.includes(id) ?? true);
  const [spared, taken] = [asked.filter((job) => job.noRefresh), asked.filter((job) => !job.noRefresh)];
  const scripts = taken.filter(isIncrementalScript).map(noteOnScript);
  if (spared.length === 0) return { only: selected, notes: scripts };
  const names = spared.map(({ id }) => id).join(', ');
  if (taken.length === 0) {
    throw new UserError(
      `\`full_refresh: false\` keeps the rows of ${names}, so there is nothing to refresh. If those rows may go, take that line out.`,
    );
  }
  return { only: taken.map(({ id }) => id), notes: [`\`full_refresh: false\` leaves out ${names}.`, ...scripts] };
}
