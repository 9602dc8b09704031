import { relative, resolve, sep } from 'node:path';
import type { Place } from '../../lib/user-error.ts';
import { printable } from './output.ts';

const escapeMessage = (text: string): string => printable(text).replace(/[%\n]/g, encodeURIComponent);
const escapeProperty = (text: string): string => escapeMessage(text).replace(/[:,]/g, encodeURIComponent);

/** A workflow command, which GitHub Actions shows beside that line of a pull request. */
export function annotation(level: 'error' | 'notice', message: string, place: Place | undefined): string {
  if (!place) return `::${level}::${escapeMessage(message)}`;
  const { line, column, length = 0 } = place;
  // GitHub takes paths from the repository's root, wherever the step runs.
  const file = relative(process.env.GITHUB_WORKSPACE ?? '.', resolve(place.file)).replaceAll(sep, '/');
  const properties = { file, line, col: column, endColumn: column && column + Math.max(0, length - 1) };
  const listed = Object.entries(properties).flatMap(([name, value]) =>
    value === undefined ? [] : `${name}=${escapeProperty(String(value))}`,
  );
  return `::${level} ${listed.join(',')}::${escapeMessage(message)}`;
}
