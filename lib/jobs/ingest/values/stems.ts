// Tells from its bytes that a text is no label, far more quickly than the patterns can from a string.
import { STEMS } from './cells.ts';

const MASK = 0xffff;
/** The first byte of a character of three or more, as those of Chinese, Japanese and Korean are. */
const WIDE = 0xe0;

const isLetter = (byte: number): boolean => ((byte | 32) - 97) >>> 0 < 26;
/** By byte, what it adds to the hash of a word, and how much it keeps of the hash so far. */
const ADDED = Uint8Array.from({ length: 256 }, (_, byte) => (isLetter(byte) ? byte | 32 : byte < 128 ? 0 : byte));
const KEPT = Uint16Array.from(ADDED, (added) => (added === 0 || added >= WIDE ? 0 : MASK));

/** Adds a byte to the hash of the word that it is in. */
export const nextHash = (hash: number, byte: number): number => ((hash & KEPT[byte]!) * 33 + ADDED[byte]!) & MASK;

/** By hash. */
export const IS_STEM = new Uint8Array(MASK + 1);
for (const stem of [...STEMS, '\u3000']) {
  const word = stem.split(/[ -]/).reduce((longest, one) => (one.length >= longest.length ? one : longest));
  for (const spelling of [word, word.toUpperCase(), word[0]!.toUpperCase() + word.slice(1)])
    IS_STEM[Buffer.from(spelling).reduce(nextHash, 0)] = 1;
}

/** Whether the bytes [start, end) may have one of `STEMS`, or a full-width space. */
export function hasStem(bytes: Buffer, start: number, end: number): boolean {
  let found = 0;
  for (let at = start, hash = 0; at < end; at++) found |= IS_STEM[(hash = nextHash(hash, bytes[at]!))]!;
  return found === 1;
}
