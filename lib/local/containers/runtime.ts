import type { Readable } from 'node:stream';
import type { Launch } from '../../ports/containers.ts';

/** As on Cloud Run, between SIGTERM and SIGKILL. */
export const STOP_GRACE_SECONDS = 10;

export interface Running {
  output: Readable[];
  /** Undefined if nobody can tell any more. */
  exit: Promise<number | undefined>;
  stop: () => Promise<void>;
}

/** A way to run a container's command on this machine. */
export interface Engine {
  /** Throws a `UserError` if it certainly did not start. `secrets` holds their values. */
  start(launch: Launch, secrets: Record<string, string>): Promise<Running>;
  adopt(launch: Launch): Promise<Running | undefined>;
  remove(launch: Launch): Promise<void>;
}
