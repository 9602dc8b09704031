import type { Backend } from '../../lib/frontends/backend.ts';
import type { CommandContext } from '../../lib/frontends/remedies.ts';

/** The backend that a running console acts on, who acts, and what it is doing at present. */
export interface ConsoleSession {
  backend: Backend;
  /** The operator, as records name them. */
  by: string;
  /** For writing the terminal commands that pages suggest. */
  commands: CommandContext;
  /** Only in a Google environment. */
  google?: { project: string; location: string; dollarsPerTib: number };
  /** Only on a laptop: makes a pipeline's files its current revision. */
  publish?: (pipeline: string) => Promise<unknown>;
  /** How many actions have started jobs that this process is still running. */
  working?: number;
  /** What went wrong outside any request. Every page shows it, until an action succeeds. */
  notice?: string;
}
