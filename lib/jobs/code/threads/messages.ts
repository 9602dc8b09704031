// What passes between `node-threads.ts` and the thread that runs `step-thread.ts`.
import type { Invocation, ThreadResult } from '../../../ports/threads.ts';

/** The step has called a function of its context, such as `query`. */
export interface Call {
  id: number;
  method: string;
  inputs: unknown[];
}

export interface Reply {
  id: number;
  value?: unknown;
  error?: { message: string; kind: string | undefined };
}

export type ToThread = { invocation: Invocation } | { reply: Reply };
export type FromThread = { print: string } | { call: Call } | { result: ThreadResult };
