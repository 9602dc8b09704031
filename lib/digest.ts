import { createHash } from 'node:crypto';

/** A hash that stored keys and names are made from, so it must never change. */
export function digest(...parts: (string | number)[]): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 32);
}
