import type { Backend } from '../../lib/frontends/backend.ts';
import type { CommandContext } from '../../lib/frontends/remedies.ts';

/** Where a console acts, and as whom. */
export interface Site {
  backend: Backend;
  by: string;
  commands: CommandContext;
  /** Only in a Google environment. */
  google?: { project: string; location: string; dollarsPerTib: number };
  /** Only on a laptop: makes a pipeline's files its current revision. */
  publish?: (pipeline: string) => Promise<unknown>;
  /** How many actions still have this process running jobs. */
  working?: number;
  /** What went wrong outside any request. Every page shows it, until an action succeeds. */
  notice?: string;
}
