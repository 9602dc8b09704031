// What a person should know of the jobs whose tables a full refresh does not build anew.
import type { Job } from '../compiler/manifest.ts';

/** A script that makes its table when there is none, and otherwise changes it. */
export const isIncrementalScript = ({ action }: Job): boolean =>
  action.kind === 'script' && action.sql.some((piece) => typeof piece !== 'string' && piece.hole === 'incremental');

export const noteOnScript = ({ id }: Job): string =>
  `${id} is a script, and builds its table anew only if you drop that first.`;

export const noteOnSpared = ({ id }: Job): string => `${id} says \`full_refresh: false\`, so it keeps its old rows.`;

export const notesOnRefresh = (selected: Job[]): string[] => [
  ...selected.filter(({ noRefresh }) => noRefresh).map(noteOnSpared),
  ...selected.filter(isIncrementalScript).map(noteOnScript),
];
