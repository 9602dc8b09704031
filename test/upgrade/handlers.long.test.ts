import { describe } from 'vitest';
import { FORMATS } from './fixtures.ts';
import { casesOf, itEndsAsOnTheRelease } from './handlers.ts';

describe.each(FORMATS)('every snapshot in %s', async (format) => {
  for (const stored of (await casesOf(format)).all) {
    itEndsAsOnTheRelease(stored, 'delivered');
    itEndsAsOnTheRelease(stored, 'lost');
  }
});
