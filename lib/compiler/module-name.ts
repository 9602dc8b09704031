import { hashOf } from './hash.ts';

/** A built module is named by its contents, so a run's revision fixes its code too. */
export function moduleName(code: string | Uint8Array): string {
  return hashOf(code, 32);
}
