import { UserError, type Place } from '../../user-error.ts';

/** Names that people use and the Encoding Standard does not. */
const ALIASES: Record<string, string> = { cp932: 'shift_jis', cp936: 'gbk', cp949: 'euc-kr', 'latin-1': 'latin1' };

/** The encoding's name as `TextDecoder` gives it. */
export function encodingOf(label: string, place?: Place): string {
  try {
    return new TextDecoder(ALIASES[label.toLowerCase()] ?? label).encoding;
  } catch {
    throw new UserError(`unknown encoding ${label}; try utf-8, shift_jis, euc-jp, windows-1252 or utf-16le`, place);
  }
}
