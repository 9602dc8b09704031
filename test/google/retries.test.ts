import timers from 'node:timers/promises';
import { inspect } from 'node:util';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { withRetries } from '../../lib/google/retries.ts';

beforeEach(() => void vi.spyOn(timers, 'setTimeout').mockResolvedValue(undefined));
afterEach(() => void vi.restoreAllMocks());

const clientError = (code: number, reason: string) =>
  Object.assign(new Error('No.'), { code, errors: [{ reason }], response: { authorization: 'Bearer s3cret' } });

test.each([
  [403, 'accessDenied', 1],
  [503, 'backendError', 5],
  [403, 'rateLimitExceeded', 8],
])('%i %s is tried %i times, and passed on without the request', async (code, reason, tries) => {
  const request = vi.fn(() => Promise.reject(clientError(code, reason)));
  const error = await withRetries(request).catch((thrown: unknown) => thrown);
  expect(request).toHaveBeenCalledTimes(tries);
  expect(error).toMatchObject({ message: 'No.', code, reason });
  expect(inspect(error, { depth: Infinity })).not.toContain('s3cret');
});
