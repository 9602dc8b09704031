import { describe, expect, it } from 'vitest';
import { FORMATS } from './fixtures.ts';
import { casesOf, itEndsAsOnTheRelease } from './handlers.ts';

describe.each(FORMATS)('snapshots in %s', async (format) => {
  const { few, missing } = await casesOf(format);

  it('hold every kind of record, field and state', () => expect(missing).toEqual([]));

  // The long suite tries every snapshot, both ways.
  for (const [at, stored] of few.entries()) itEndsAsOnTheRelease(stored, at % 2 === 0 ? 'lost' : 'delivered');
});
