// The clients' own retries are off, for three reasons. They pause for seconds. Some stop retrying for good after one
// unconditional write. And a conditional write that they repeat can fail because of its own first try, unknown to us.
import timers from 'node:timers/promises';
import { ServiceError } from '../service-error.ts';
import { UserError } from '../user-error.ts';

export const REQUEST_TIMEOUT_MS = 60_000;
const PAUSES_MS = [50, 250, 1000, 3000];
/** BigQuery takes 100 requests a second from an account, and a wide run or a check of many jobs can stay above that. */
const PAUSES_WHEN_BUSY_MS = [...PAUSES_MS, 3000, 3000, 3000];

export const GRPC = { notFound: 5, alreadyExists: 6, exhausted: 8, failedPrecondition: 9, aborted: 10 } as const;

/** The service was too busy, and did nothing. */
const BUSY = new Set<unknown>([GRPC.exhausted, GRPC.aborted, 429]);
/**
 * The request may have worked. These are gRPC's cancelled, unknown, deadline, internal and unavailable, and their HTTP
 * statuses.
 */
const OUTCOME_UNKNOWN = new Set<unknown>([1, 2, 4, 13, 14, 408, 500, 502, 503, 504]);
const BROKEN_CONNECTION = /^(ECONN|EPIPE|ETIMEDOUT|EAI_AGAIN|ERR_STREAM_PREMATURE_CLOSE)/;

/** An HTTP status, a gRPC code or a system error's name. */
export function codeOf(error: unknown): unknown {
  return (error as { code?: unknown } | undefined)?.code;
}

export const hasStatus = (error: unknown, statuses: number[]): boolean => statuses.includes(codeOf(error) as number);

function isBusy(error: unknown): boolean {
  return BUSY.has(codeOf(error)) || /rateLimitExceeded$/i.test((error as ServiceError).reason ?? '');
}

export function isTransient(error: unknown): boolean {
  return isBusy(error) || OUTCOME_UNKNOWN.has(codeOf(error)) || BROKEN_CONNECTION.test(String(codeOf(error)));
}

/**
 * Repeats a request after transient errors, for some seconds. `request` is given the error of any earlier try that may
 * have taken effect all the same.
 */
export async function withRetries<T>(request: (uncertainError: unknown) => Promise<T>): Promise<T> {
  let uncertainError: unknown;
  for (let tries = 0; ; tries++) {
    try {
      return await request(uncertainError);
    } catch (caught) {
      const error = withoutRequest(caught);
      const pauseMs = (isBusy(error) ? PAUSES_WHEN_BUSY_MS : PAUSES_MS)[tries];
      if (pauseMs === undefined || !isTransient(error)) throw error;
      if (!isBusy(error)) uncertainError = error;
      await timers.setTimeout(pauseMs * (1 + Math.random() / 2));
    }
  }
}

/**
 * Retries a conditional write, which resolves to undefined when its precondition fails. If an earlier try lost its
 * reply, that very try may be why it fails, so `findOwn` looks for our write. If it is not found it may still have
 * landed and been overwritten since, so the outcome is unknown and an error is thrown.
 */
export function writeWithRetries(
  write: () => Promise<string | undefined>,
  findOwn: () => Promise<string | undefined>,
): Promise<string | undefined> {
  return withRetries(async (uncertainError) => {
    const version = await write();
    if (version !== undefined || uncertainError === undefined) return version;
    const own = await findOwn();
    if (own === undefined)
      throw new Error('A write lost its reply, and may or may not have landed.', { cause: uncertainError });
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
    if (hasStatus(error, statuses)) return undefined;
    throw error;
  });
}

/**
 * Replaces a client's error with one of ours. The client's holds the request's access token, which Node would print.
 */
export function withoutRequest(error: unknown): unknown {
  if (!(error instanceof Error) || error instanceof ServiceError) return error;
  if (/Could not load the default credentials|invalid_grant/.test(error.message)) {
    return new UserError(
      'Google credentials are missing or have expired. Run `gcloud auth application-default login`.',
    );
  }
  const { status, code = status, errors } = error as { status?: number; code?: number; errors?: { reason?: string }[] };
  return code === undefined ? error : new ServiceError(error.message, code, errors?.[0]?.reason);
}
