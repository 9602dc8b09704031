import type { Type } from '../types.ts';

/** One way to call a built-in function. */
export interface Signature {
  /** Such as `STRING, INT64, INT64? -> STRING`. */
  text: string;
  parameters: { name: string | undefined; type: Type }[];
}
