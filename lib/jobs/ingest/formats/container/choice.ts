// Which members of a zip, or sheets of a workbook, hold the rows.
import { UserError } from '../../../../user-error.ts';
import { shown, shownList } from '../../reading/problems.ts';
import { matchesPieces } from '../../reading/wildcards.ts';

const fold = (name: string): string => name.normalize('NFKC').trim().toLowerCase();

/** `*` stands for any text. Case and full-width forms are ignored. */
export const matches = (pattern: string, name: string): boolean => matchesPieces(fold(pattern).split('*'), fold(name));

type Setting = 'sheet' | 'member';

const namesOf = (all: { name: string }[]): string => shownList(all.map(({ name }) => name));

export function noneMatches(file: string, setting: Setting, pattern: string, all: { name: string }[]): UserError {
  return new UserError(`it has no ${setting} ${shown(pattern)}; it has ${namesOf(all)}; fix ${setting}:`, { file });
}

export function severalMatch(file: string, setting: Setting, all: { name: string }[]): UserError {
  const advice = `say which to load with ${setting}:, where * stands for any text`;
  return new UserError(`the rows could be in any of the ${setting}s ${namesOf(all)}; ${advice}`, { file });
}

/** What archivers and operating systems add. */
const LITTER = /(?:^|\/)(?:__MACOSX\/|\.|~\$|(?:Thumbs\.db|desktop\.ini|_SUCCESS)$)/i;
const NOTES = /(?:^|\/)(?:read_?me|licen[cs]e)[^/]*$|\.(?:pdf|md|html?|docx?|rtf|png|jpe?g|gif|md5|sha\d+|sig|asc)$/i;

/** In the order of their names, so that `_row` does not depend on how they were packed. */
export function dataMembers<T extends { name: string }>(file: string, all: T[], pattern?: string): T[] {
  const files = all.filter(({ name }) => !LITTER.test(name)).toSorted((a, b) => (a.name < b.name ? -1 : 1));
  if (files.length === 0) throw new UserError('it is a zip with no file in it; send it again', { file });
  const chosen = files.filter(({ name }) =>
    pattern === undefined ? !NOTES.test(name) : matches(pattern, name) || matches(pattern, name.replace(/^.*\//, '')),
  );
  if (chosen.length > 0) return chosen;
  if (pattern === undefined) return files;
  throw noneMatches(file, 'member', pattern, files);
}
