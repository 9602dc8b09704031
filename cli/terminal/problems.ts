import { readFileSync } from 'node:fs';
import { eastAsianWidth } from 'get-east-asian-width';
import { MAX_SHOWN } from '../../lib/compiler/problems.ts';
import type { Place, UserError } from '../../lib/user-error.ts';
import { printable, warn } from './output.ts';

/** How many characters of a long line are shown on each side of the mistake. */
const CONTEXT = 60;

const shown = (characters: string[]): string => printable(characters.join('').replaceAll('\t', '    '));

function widthOf(text: string): number {
  let width = 0;
  for (const character of text) width += /\p{M}/u.test(character) ? 0 : eastAsianWidth(character.codePointAt(0)!);
  return width;
}

function lineOf({ file, line }: Place): string | undefined {
  try {
    const text = readFileSync(file, 'utf8').replace(/^\uFEFF/, '');
    return text.split(/\r\n?|\n/)[line! - 1];
  } catch {
    // The message still says where it was.
    return undefined;
  }
}

/** The line of a mistake, with carets under it. */
function excerptOf(place: Place): string[] {
  const text = lineOf(place);
  if (!text?.trim()) return [];
  const characters = Array.from(text.trimEnd());
  const start = place.column! - 1;
  const end = start + Math.min(place.length!, 2 * CONTEXT);
  const before = (start > CONTEXT ? '…' : '') + shown(characters.slice(Math.max(0, start - CONTEXT), start));
  const marked = shown(characters.slice(start, end));
  const after = shown(characters.slice(end, end + CONTEXT)) + (characters.length > end + CONTEXT ? '…' : '');
  const number = String(place.line);
  const carets = ' '.repeat(widthOf(before)) + '^'.repeat(Math.max(1, widthOf(marked)));
  return [`  ${number} | ${before}${marked}${after}`, `  ${' '.repeat(number.length)} | ${carets}`];
}

/** Prints the first mistakes, each with its place and its line underlined, and counts the rest. */
export function printProblems(problems: UserError[]): void {
  for (const { place, problem, message } of problems.slice(0, MAX_SHOWN)) {
    if (place?.length === undefined) warn(`error: ${message}`);
    else warn([`error: ${place.file}:${place.line}:${place.column}: ${problem}`, ...excerptOf(place)].join('\n'));
  }
  if (problems.length > MAX_SHOWN) warn(`error: and ${problems.length - MAX_SHOWN} more`);
}
