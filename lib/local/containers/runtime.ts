import type { Readable } from 'node:stream';
import type { Launch } from '../../ports/containers.ts';

/** As on Cloud Run, between SIGTERM and SIGKILL. */
export const STOP_GRACE_SECONDS = 10;

export interface Running {
  output: Readable[];
  /** The exit code, or undefined if the container is gone and its code with it. */
  exit: Promise<number | undefined>;
  stop: () => Promise<void>;
}

/** A way to run a container's command on this machine. */
export interface Runtime {
  /** Throws a `UserError` if it certainly did not start. `secrets` holds their values. */
  start(launch: Launch, secrets: Record<string, string>): Promise<Running>;
  /** Finds a container that an earlier process started. */
  adopt(launch: Launch): Promise<Running | undefined>;
  remove(launch: Launch): Promise<void>;
}
