// What all commands have in common: the options that they are given, and the codes that they exit with.
import type { Where } from '../../lib/frontends/backend.ts';

export interface SharedOptions extends Where {
  dataset?: string;
  format: 'text' | 'json';
  for?: string;
}

export const EXIT = {
  done: 0,
  /** A job, a query or a test failed. */
  failed: 1,
  /** Bad usage, or a pipeline that does not compile. */
  usage: 2,
  /** For a flag, a file or a person. */
  waiting: 3,
} as const;

export type ExitCode = (typeof EXIT)[keyof typeof EXIT];
