// The clients' own retries are off. They pause for seconds, some stop for good after one unconditional write, and they
// hide from a conditional write that the one who beat it was its own first try.
import timers from 'node:timers/promises';
import { ServiceError } from '../service-error.ts';
import { UserError } from '../user-error.ts';

export const REQUEST_TIMEOUT_MS = 60_000;
const PAUSES_MS = [50, 250, 1000, 3000];
/** BigQuery takes 100 requests a second from an account, and a wide run or a check of many jobs can stay above that. */
const PAUSES_WHEN_BUSY_MS = [...PAUSES_MS, 3000, 3000, 3000];

export const GRPC = { notFound: 5, alreadyExists: 6, exhausted: 8, failedPrecondition: 9, aborted: 10 } as const;

/** Turned away before anything was done. */
const BUSY = new Set<unknown>([GRPC.exhausted, GRPC.aborted, 429]);
/** gRPC's cancelled, unknown, deadline, internal and unavailable, and HTTP's like. The request may have been done. */
const BROKEN = new Set<unknown>([1, 2, 4, 13, 14, 408, 500, 502, 503, 504]);
const BROKEN_CONNECTION = /^(ECONN|EPIPE|ETIMEDOUT|EAI_AGAIN|ERR_STREAM_PREMATURE_CLOSE)/;

/** An HTTP status, a gRPC code or a system error's name. */
export function codeOf(error: unknown): unknown {
  return (error as { code?: unknown } | undefined)?.code;
}

function isBusy(error: unknown): boolean {
  return BUSY.has(codeOf(error)) || /rateLimitExceeded$/i.test((error as ServiceError).reason ?? '');
}

export function isPassing(error: unknown): boolean {
  return isBusy(error) || BROKEN.has(codeOf(error)) || BROKEN_CONNECTION.test(String(codeOf(error)));
}

/** Repeats a request after passing errors, for some seconds. `doubt` is the error of a try that may have worked. */
export async function withRetries<T>(request: (doubt: unknown) => Promise<T>): Promise<T> {
  let doubt: unknown;
  for (let tries = 0; ; tries++) {
    try {
      return await request(doubt);
    } catch (caught) {
      const error = explained(caught);
      const pauseMs = (isBusy(error) ? PAUSES_WHEN_BUSY_MS : PAUSES_MS)[tries];
      if (pauseMs === undefined || !isPassing(error)) throw error;
      if (!isBusy(error)) doubt = error;
      await timers.setTimeout(pauseMs * (1 + Math.random() / 2));
    }
  }
}

/**
 * Retries a write that resolves to undefined when its precondition fails. After a try whose reply was lost, that says
 * nothing: `findOwn` then looks for the write, and if it is not there it may still have been overwritten since.
 */
export function writeWithRetries(
  write: () => Promise<string | undefined>,
  findOwn: () => Promise<string | undefined>,
): Promise<string | undefined> {
  return withRetries(async (doubt) => {
    const version = await write();
    if (version !== undefined || doubt === undefined) return version;
    const own = await findOwn();
    if (own === undefined) throw new Error('A write lost its reply, and may or may not have landed.', { cause: doubt });
    return own;
  });
}

/** The HTTP clients can wait for ever on a silent connection. */
export function withTimeout<T>(reply: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const giveUp = (): void =>
      reject(new ServiceError(`Google sent no reply in ${REQUEST_TIMEOUT_MS} ms.`, 'ETIMEDOUT'));
    const timer = setTimeout(giveUp, REQUEST_TIMEOUT_MS);
    void reply.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** Resolves to undefined where Google answers with one of `statuses`. */
export function unlessStatus<T>(statuses: number[], reply: Promise<T>): Promise<T | undefined> {
  return reply.catch((error: unknown) => {
    if (statuses.includes(codeOf(error) as number)) return undefined;
    throw error;
  });
}

/** A client's own error holds the request, with its access token, and Node would print all of it. */
export function explained(error: unknown): unknown {
  if (!(error instanceof Error) || error instanceof ServiceError) return error;
  if (/Could not load the default credentials|invalid_grant/.test(error.message)) {
    return new UserError(
      'Google credentials are missing or have expired. Run `gcloud auth application-default login`.',
    );
  }
  const { status, code = status, errors } = error as { status?: number; code?: number; errors?: { reason?: string }[] };
  return code === undefined ? error : new ServiceError(error.message, code, errors?.[0]?.reason);
}
