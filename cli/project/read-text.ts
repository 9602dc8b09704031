import { isUtf8 } from 'node:buffer';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { lineAt } from '../../lib/sql/syntax/position.ts';
import { UserError } from '../../lib/user-error.ts';

/** A user's file, or undefined if there is none. */
export function readText(file: string): string | undefined {
  let text: string;
  try {
    text = readFileSync(file, { encoding: 'utf8' });
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT') return undefined;
    throw new UserError(`This file can't be read (${code}). Check that it is a file, and its permissions.`, {
      file: join(file),
    });
  }
  // Bytes that are not UTF-8 come out as U+FFFD, and UTF-16 is full of NULs.
  const suspect = text.includes('\0') ? text.indexOf('\0') : text.indexOf('\uFFFD');
  if (suspect === -1 || (text[suspect] !== '\0' && isUtf8(readFileSync(file)))) return text;
  throw new UserError('This file is not UTF-8 text. Save it as UTF-8.', {
    file: join(file),
    line: lineAt(text, suspect),
  });
}
