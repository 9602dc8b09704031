// How a request fails, whichever client made it.
import { ServiceError } from '../../service-error.ts';
import { UserError } from '../../user-error.ts';

export const REQUEST_TIMEOUT_MS = 60_000;

/** A request can wait for ever, for its token or on a connection that only trickles. */
export function withTimeout<T>(reply: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const giveUp = (): void =>
      reject(new ServiceError(`Google sent no reply in ${REQUEST_TIMEOUT_MS} ms.`, 'ETIMEDOUT'));
    const timer = setTimeout(giveUp, REQUEST_TIMEOUT_MS);
    void reply.then(resolve, reject).finally(() => clearTimeout(timer));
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
